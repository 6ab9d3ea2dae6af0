"""The record: all of a home's private bookkeeping, as one value. state/store.py reads and changes it.

The record and its lists and dicts are mutable. The values in them are frozen.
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
# The phase of a visitor, or of an owner that has left for another checkout.
# BACKGROUND is WORKING with a call that may outlast the turn. AWAITING is RESTING with a wake to come.
Phase = Literal["working", "background", "resting", "awaiting", "left"]
WORKING, BACKGROUND, RESTING, AWAITING, LEFT = values_of(Phase)
WakeKind = Literal["task", "note", "network", "watcher"]
TASK, NOTE, NETWORK, WATCHER = values_of(WakeKind)
RENEWAL = "renewal"  # the subject of a wake that only starts a new watcher
QUEUE = "queue"  # the subject of a wake that only starts the turn of a session that was queued
REPORT = "report"  # the subject of an outside watcher's news
# SENT and RESENT are handed to the harness, which has yet to show them. BRIEFED is in a start digest, which the next
# turn will read. SHOWN is in the input of a turn that has begun.
WakeState = Literal["queued", "sent", "resent", "briefed", "shown"]
QUEUED, SENT, RESENT, BRIEFED, SHOWN = values_of(WakeState)
Progress = Literal["running", "done", "ok", "skipped", "failed", "timeout", "needs a rerun"]  # of a report or a step


@frozen(slots=False)
class Arrival:
    """A hand-over whose save or report to the new owner is still pending: see lock/arrival.py."""

    cause: Cause = WAS_FREE
    previous: str = ""  # the key of the previous owner, if that was another session
    name: str = ""  # what to call the previous owner in messages
    displaced: bool = False  # the previous owner was alive
    started: str = ""  # the previous owner's conversation, if it was displaced after its startup
    secured: bool = False  # the save has been made or tried
    # The rest is filled in once the work is saved.
    returns: bool = False  # the new owner is a conversation that was displaced, and needs no second startup
    report: str = ""  # for the model
    summary: str = ""  # for the user


@frozen(slots=False)
class Delegate:
    """A process that acts for the owner."""

    process: ProcessRef
    session: str = ""  # an agent's session id, by which its commands are recognised in a sandbox
    is_runner: bool = False  # it is a task's runner, which lives on with any server that the task leaves running


@frozen(slots=False)
class TenureFacts:
    """The facts that belong to one tenure, and mean nothing to the next."""

    started: float = 0.0  # the time of its idle mark, if that was made as its session started
    delegates: tuple[Delegate, ...] = ()
    arrival: Arrival | None = None
    # These three are for a visit, or a session that has left.
    phase: Phase = WORKING
    commands: tuple[str, ...] = ()  # hashes of the latest commands let through, which may go to the background
    tasks_in: str = ""  # the session's own home, if a task that it started from there may write here
    blocks: int = 0  # how many of its turn ends in a row were unwatched
    outside_failed: bool = False  # the owner has been told that the `watcher` command keeps failing


@frozen(slots=False)
class Ticket:
    """A session's place in the queue for the home."""

    harness: str
    process: ProcessRef
    session: str
    shared: bool = False  # the process is a server of many sessions
    since: float = 0.0
    joins: int = 0  # how often the session has queued since its user's last prompt
    waiting: bool = True  # a ticket that is not waiting is kept only for `joins`

    @classmethod
    def of(cls, caller: Caller) -> "Ticket":
        assert caller.life
        return cls(caller.harness, caller.life, caller.session, shared=caller.shared)

    @property
    def name(self) -> str:
        """The session's name in the queue, which also names its watcher's pid file."""
        return f"{self.process.key}.{self.session}" if self.shared else self.process.key

    def is_of(self, process: ProcessRef | None, session: str) -> bool:
        """Is this the ticket of that session? The id counts only on a server of many sessions."""
        return self.process.is_same(process) and (not self.shared or self.session == session)


@frozen(slots=False)
class Author:
    """A session that left uncommitted files behind."""

    key: str
    name: str
    paths: tuple[str, ...]


def by_author(authors: Mapping[str, tuple[str, str]]) -> tuple[Author, ...]:
    """Group paths by author, given the key and the name of the session that left each."""
    return tuple(
        Author(key, name, tuple(path for path, author in authors.items() if author[0] == key))
        for key, name in dict(authors.values()).items()
    )


@frozen(slots=False)
class History:
    """Who left which uncommitted files at earlier hand-overs, and which tree each session left.

    Without it, all uncommitted work is attributed to the previous owner.
    """

    tree: str = ""
    authors: tuple[Author, ...] = ()
    left: tuple[tuple[str, str, str], ...] = ()  # a session's key, the tree that it left and `Arrival.started`


@frozen(slots=False)
class SessionMove:
    """Where a session that began in this home has gone."""

    process: ProcessRef
    to: str


@frozen(slots=False)
class Cursor:
    """How far a task's status file has been turned into wakes."""

    offset: int = 0
    checksum: int = 0  # of the bytes just before the offset, to notice a file that was rewritten
    serial: int = 0
    finished: bool = False
    status_size: int = 0  # -1 while its last line may be half written
    status_modified: float = 0.0
    meta_modified: float = 0.0
    is_own: bool = False  # fmlock started the task
    vanished: bool = False  # its .meta is gone. If that comes back, the old lines must not wake again


@frozen(slots=False)
class OwedRun:
    """A run of one of fmlock's own tasks, whose result has yet to be delivered."""

    name: str
    meta: str  # the text of its .meta file
    runner: ProcessRef | None = None
    starter: str = ""  # see `activity.starter_tag`
    is_orphan: bool = False  # the state was deleted while nobody owned the home, which may be a new one by now


@frozen(slots=False)
class Wake:
    """Something to tell the owner."""

    id: str
    kind: WakeKind
    subject: str
    headline: str  # fmlock's own words
    detail: str = ""  # other people's words, always quoted
    at: float = 0.0
    at_monotonic: float = 0.0
    starter: str = ""  # of its task, see `activity.starter_tag`
    run: str = ""  # of its task, if this is the result
    # How far the tenure `nonce` has delivered the wake, and when, in milliseconds. Wakes moved together share a stamp.
    state: WakeState = QUEUED
    nonce: str = ""
    stamp: int = 0

    def state_for(self, nonce: str) -> WakeState:
        """The wake's state for the tenure `nonce`. A wake that an earlier tenure left undelivered counts as queued."""
        return self.state if self.nonce == nonce else QUEUED

    @property
    def only_asks_for_a_turn(self) -> bool:
        """Does the wake only start a turn, with no news of any work?"""
        return self.kind == WATCHER and self.subject in (RENEWAL, QUEUE)

    @property
    def is_report(self) -> bool:
        """Is this news from an outside watcher?"""
        return (self.kind, self.subject) == (WATCHER, REPORT)


def unreadable(id: str) -> Wake:
    """A placeholder wake, which tells the owner that a queued event was lost."""
    return Wake(id, WATCHER, "", "A queued event could not be read; `fmlock tasks` shows how the tasks stand.")


@frozen(slots=False)
class Handoff:
    """An owner's note for its successor."""

    note: Wake
    nonce: str  # of the tenure that left it
    session: str  # a hash that identifies the session that left it


@frozen(slots=False)
class StepResult:
    """The outcome of one startup step."""

    name: str
    result: Progress
    summary: str
    seconds: float = 0.0
    output: str = ""


@frozen(slots=False)
class Report:
    """What a network worker has done so far."""

    tag: str  # the tenure or the reader's process that it is for
    state: Progress
    started: float
    steps: tuple[StepResult, ...] = ()
    delivered: bool = False  # for a reader; the owner's goes through the wake queue
    format: int = 1


@frozen(slots=False)
class InlineWaiter:
    """A waiting command that will itself print some news for the owner, so that no watcher needs to send it."""

    process: ProcessRef
    kind: WakeKind
    subjects: tuple[str, ...]


@frozen(slots=False)
class WakeStreak:
    """An outside watcher's wakes since a task last said something new or the user last prompted."""

    statuses: int  # a checksum of how the tasks stood
    reports: tuple[int, ...] = ()  # a checksum of each wake's words
    since: float = 0.0  # when the wake before the newest was due
    wait: float = 0.0  # the delay from `since` until the newest wake
    before: int = 0  # the wakes of earlier streaks since the user's last prompt


@define(slots=False)
class Record:
    """A home's bookkeeping, as stored in `.record`. docs/formats.md describes the keys."""

    format: int = FORMAT
    origins: list[str] = Factory(list)  # a nonce for each time that it, or one merged into it, was begun or restored
    # Where it was last changed: the home's real path, and the identity of the state directory.
    path: str = ""
    folder: str = ""
    tenures: dict[str, TenureFacts] = Factory(dict)  # by nonce
    startup_output: list[tuple[str, str]] = Factory(list)  # each step's heading and output, from the last run

    # Work, and news of it.
    cursors: dict[str, Cursor] = Factory(dict)  # by task
    runs: dict[str, OwedRun] = Factory(dict)  # by id
    wakes: list[Wake] = Factory(list)
    handoffs: list[Handoff] = Factory(list)
    network: dict[str, Report] = Factory(dict)  # by the key of its worker

    # Who waits, and who has left.
    queue: list[Ticket] = Factory(list)  # in order
    history: History = History()
    moves: list[SessionMove] = Factory(list)

    # How wakes are paced.
    sent_at: list[float] = Factory(list)  # when each of the last hour's wakes was sent
    ceiling_told_at: float = 0.0
    streak: WakeStreak | None = None
    waiters: list[InlineWaiter] = Factory(list)
    sees_wakes: list[str] = Factory(list)  # the keys of the agent processes whose prompt hook has seen a wake

    # What is not to be said or done twice.
    told: list[str] = Factory(list)  # a key for each notice, oldest first
    troubled: list[str] = Factory(list)  # hashes of the names of tasks whose files are known to be unusable
    claims: dict[str, tuple[str, float]] = Factory(dict)  # for a session's hook, the registration that took it and when

    def of(self, owner: Binding) -> TenureFacts:
        """The facts of the owner's tenure, or the defaults if none are stored."""
        return self.tenures.get(owner.tenure.nonce) or TenureFacts()

    def put(self, owner: Binding, facts: TenureFacts) -> None:
        """Replace the facts of the owner's tenure."""
        self.tenures[owner.tenure.nonce] = facts

    def enqueue(self, wake: Wake) -> None:
        """Add a wake at the end, in place of any wake with the same id."""
        self.wakes = [*(each for each in self.wakes if each.id != wake.id), wake]

    def copy(self) -> "Record":
        """A copy that can be changed without changing this record."""
        return Record(**{name: copy(value) for name, value in vars(self).items()})

    @property
    def must_be_synced(self) -> bool:
        """Does the record hold anything that still matters after a power failure, which ends every session?"""
        return bool(self.cursors or self.runs or self.wakes or self.handoffs)
