"""The record: all of a home's private bookkeeping, as one value. home/store.py reads and changes it.

The record and its lists and dicts can be changed. Everything in those is frozen.
"""

from collections.abc import Mapping
from copy import copy
from typing import Literal

from attrs import Factory, define, frozen

from fmlock.core.identity import Caller
from fmlock.core.literals import values_of
from fmlock.core.values import Binding, ProcessRef

FORMAT = 1

# How a tenure came about.
Cause = Literal["free", "queue", "turn", "takeover"]
WAS_FREE, BY_QUEUE, BY_TURN, BY_TAKEOVER = values_of(Cause)
# How a visitor stands, or an owner that has left.
# BACKGROUND is WORKING with a call that may outlast the turn. AWAITING is RESTING with a wake to come.
Phase = Literal["working", "background", "resting", "awaiting", "left"]
WORKING, BACKGROUND, RESTING, AWAITING, LEFT = values_of(Phase)


@frozen(slots=False)
class Arrival:
    """A hand-over, whose new owner has yet to have the work saved or to hear of it: see lock/arrival.py."""

    cause: Cause = WAS_FREE
    previous: str = ""  # the key of the last holder, if that was another
    name: str = ""  # what to call it
    displaced: bool = False  # it was alive
    started: str = ""  # its conversation, if it was displaced after its startup
    secured: bool = False
    # The rest is filled in once the work is saved.
    returns: bool = False  # the new owner is a conversation that was displaced, and needs no second startup
    report: str = ""  # for the model
    summary: str = ""  # for the user


@frozen(slots=False)
class Delegate:
    """A process that acts for the owner."""

    process: ProcessRef
    session: str = ""  # an agent's, by which its commands are known in a sandbox
    is_runner: bool = False  # a task's, which lives on with any server that the task leaves running


@frozen(slots=False)
class TenureFacts:
    """What is true of one tenure, and means nothing to the next."""

    movable: bool = False  # it may pass to another session unasked
    started: float = 0.0  # the time of its idle mark, if that was made as its session started
    jobs: tuple[str, ...] = ()  # sub-agents and background calls, which may outlast its turn
    delegates: tuple[Delegate, ...] = ()
    arrival: Arrival | None = None
    # These three are for a visit, or a session that has left.
    phase: Phase = WORKING
    commands: tuple[str, ...] = ()  # hashes of the latest that were let through, which may go to the background
    tasks_in: str = ""  # the session's own home, if a task that it started from there may write here
    blocks: int = 0  # how many of its turn ends in a row were unwatched
    outside_failed: bool = False  # it has been told that the `watcher` command keeps failing


@frozen(slots=False)
class Ticket:
    """A session's place in the queue for the home."""

    harness: str
    process: ProcessRef
    session: str
    shared: bool = False  # the process is a server of many sessions
    since: float = 0.0
    joins: int = 0
    waiting: bool = True  # one that is not is kept only for its count

    @classmethod
    def of(cls, caller: Caller) -> "Ticket":
        assert caller.life
        return cls(caller.harness, caller.life, caller.session, shared=caller.shared)

    @property
    def name(self) -> str:
        return self.process.key + f".{self.session}" * self.shared

    def is_of(self, process: ProcessRef | None, session: str) -> bool:
        return self.process.is_same(process) and (not self.shared or self.session == session)


@frozen(slots=False)
class Author:
    """A session that left uncommitted files behind."""

    key: str
    name: str
    paths: tuple[str, ...]


def by_author(authors: Mapping[str, tuple[str, str]]) -> tuple[Author, ...]:
    """Group paths, given the key and the name of who left each."""
    return tuple(
        Author(key, name, tuple(path for path, author in authors.items() if author[0] == key))
        for key, name in dict(authors.values()).items()
    )


@frozen(slots=False)
class History:
    """What earlier hand-overs found. Without it, all uncommitted work is put down to the last holder."""

    tree: str = ""
    authors: tuple[Author, ...] = ()
    left: tuple[tuple[str, str, str], ...] = ()  # a session's key, the tree that it left and `Arrival.started`


@frozen(slots=False)
class Move:
    """Where a session that began in this home has gone."""

    process: ProcessRef
    to: str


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
    startup_output: list[tuple[str, str]] = Factory(list)  # each step's heading and output, from the last run

    # Who waits, and who has left.
    queue: list[Ticket] = Factory(list)  # in order
    history: History = History()
    moves: list[Move] = Factory(list)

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
