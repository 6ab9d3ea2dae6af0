"""The record: all of a home's private bookkeeping, as one value. home/store.py reads and changes it.

The record and its lists and dicts can be changed. Everything in those is frozen.
"""

from copy import copy

from attrs import Factory, define, frozen

from fmlock.core.values import Binding, ProcessRef

FORMAT = 1


@frozen(slots=False)
class TenureFacts:
    """What is true of one tenure, and means nothing to the next."""

    blocks: int = 0  # how many of its turn ends in a row were unwatched
    outside_failed: bool = False  # it has been told that the `watcher` command keeps failing


@frozen(slots=False)
class Waiter:
    """A command that will print some news for the owner, so that no watcher sends it."""

    process: ProcessRef
    kind: str  # of the wakes
    subjects: tuple[str, ...]


@frozen(slots=False)
class Streak:
    """An outside watcher's wakes since a task last said something new or the user last prompted."""

    statuses: int  # a checksum of how the tasks stood
    reports: tuple[int, ...] = ()  # a checksum of each wake's words
    since: float = 0.0  # when the wake before the newest was due
    wait: float = 0.0  # after that, for the newest
    before: int = 0  # the wakes of earlier streaks since the user's last prompt


@define(slots=False)
class Record:
    format: int = FORMAT
    # Where it was last changed: the home's real path, and the identity of the state directory.
    path: str = ""
    folder: str = ""
    tenures: dict[str, TenureFacts] = Factory(dict)  # by nonce

    # How wakes are paced.
    sent_at: list[float] = Factory(list)  # the last hour's
    ceiling_told_at: float = 0.0
    streak: Streak | None = None
    waiters: list[Waiter] = Factory(list)
    sees_wakes: list[str] = Factory(list)  # the keys of the agent processes whose prompt hook has seen one

    # What is not to be said or done twice.
    told: list[str] = Factory(list)  # a key for each notice, oldest first
    troubled: list[str] = Factory(list)  # hashes of the names of tasks whose files are known to be unusable
    claims: dict[str, tuple[str, float]] = Factory(dict)  # for a session's hook, the registration that took it and when

    def of(self, owner: Binding) -> TenureFacts:
        return self.tenures.get(owner.tenure.nonce) or TenureFacts()

    def put(self, owner: Binding, facts: TenureFacts) -> None:
        self.tenures[owner.tenure.nonce] = facts

    def copy(self) -> "Record":
        """One that can be changed without changing this one."""
        return Record(**{name: copy(value) for name, value in vars(self).items()})

    @property
    def must_be_synced(self) -> bool:
        """Does it hold anything that matters after a power failure, which every session dies of?"""
        return False
