"""Finds out whether the owner is idle or working, and for how long. Doubt counts as working."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from typing import Literal

from attrs import frozen

from fmlock.agents import by_name
from fmlock.core import policy
from fmlock.core.literals import values_of
from fmlock.core.lockfiles import LockView
from fmlock.core.text import duration
from fmlock.core.values import DEAD, EXEC, UNKNOWN, Binding
from fmlock.errors import StateError
from fmlock.firstmate import crew
from fmlock.home import Home, LockedHome, index
from fmlock.lock import delegates, queue
from fmlock.lock.reading import read_lock
from fmlock.settings.values import WHEN_IDLE
from fmlock.state import activity, store, turns
from fmlock.state.record import AWAITING, RESTING, Delegate, Ticket
from fmlock.system.files import FileInfo

State = Literal["idle", "working"]
IDLE, WORKING = values_of(State)
# A prompt from the command line follows the start within this time.
FIRST_PROMPT_SECONDS = 10.0


@frozen(slots=False)
class Activity:
    """Whether an owner is idle or working, and for how long."""

    state: State
    seconds: float | None = None  # since its turn began or ended, if that is known
    why: str = ""  # for people: what makes it count as working, other than a turn

    def __str__(self) -> str:
        if self.seconds is None:
            return self.state
        return f"{self.state} for {duration(self.seconds).split()[0] if self.seconds >= 10 else f'{self.seconds:.0f}s'}"


def of(home: Home, view: LockView) -> Activity | None:
    """The owner's activity, or None without a live owner.

    It changes nothing, and may be out of date at once: to act on it, use `claimed`.
    """
    if view.liveness == DEAD:
        return None
    if (owner := view.tenured) is None:
        return Activity(WORKING, why="another program holds the lock, and reports no turns")
    now = home.system.now()
    try:
        marks = (home.state.turn(owner.key + each) for each in (turns.WORKING, turns.IDLE, turns.MOVING))
        in_turn, idle, claimed = map(home.files.info, marks)
        ended = idle or claimed
        since = max(0.0, now - (found.modified if (found := in_turn or ended) else owner.since))
        if in_turn or owner.harness == EXEC:
            return Activity(WORKING, since)
        if ended is None:
            return Activity(WORKING, since, "its turn is not known to have ended")
        why = "its first prompt may be on the way" if _is_starting(home, owner, ended) else _work(home, view, owner)
    except StateError as error:
        return Activity(WORKING, why=error.fact)
    return Activity(WORKING if why else IDLE, since, why)


def _is_starting(home: Home, owner: Binding, ended: FileInfo) -> bool:
    """Has the session only just started, so that its first prompt may be on the way? `ended` is its idle mark."""
    if not (ended.modified <= store.read(home).of(owner).started > home.system.now() - FIRST_PROMPT_SECONDS):
        return False
    return not by_name(owner.harness).is_idle(home.system, owner.life)


def _work(home: Home, view: LockView, owner: Binding) -> str:
    """Why the owner counts as working although its turn has ended. Empty if it is idle."""
    system = home.system
    if view.liveness == UNKNOWN:
        return "it cannot be seen from here"
    if owner.visitor:
        return "it is about to let go"
    others = [each.home(system) for each in index.held_by(system, owner.life, home) if _is_owners_entry(each, owner)]
    if any(map(activity.any_work, [home, *others])) or crew.has_work(home):
        return "it has a task or an undelivered result"
    if queue.ticket_of(home, owner.life, owner.session):
        return "it has yet to hear that the queue gave it the project"
    if turns.jobs(home, owner.key) or any(_is_live_non_runner(home, each) for each in delegates.every(home, owner)):
        return "it has a sub-agent or a background job"
    if by_name(owner.harness).is_busy(system, owner.life, owner.session):
        return "its agent is busy, or still runs a command"
    return ""


def _is_owners_entry(entry: index.IndexEntry, owner: Binding) -> bool:
    """Does this index entry of the owner's process belong to the owner's session?"""
    return owner.proven or entry.session == owner.session


def _is_live_non_runner(home: Home, delegate: Delegate) -> bool:
    """Is the delegate alive, and not a task's runner?

    A runner counts as work through its task, and an agent below it is recorded as a delegate of its own.
    """
    return not delegate.is_runner and home.system.processes.liveness(delegate.process) != DEAD


def is_between_turns(home: Home, visitor: Binding) -> bool:
    """Say whether a visitor's turn is over.

    An interrupted turn is over if the agent reports that it is idle. That does not hold for an ordinary owner.
    """
    has_ended = store.read(home).of(visitor).phase in (RESTING, AWAITING)
    return has_ended or by_name(visitor.harness).is_idle(home.system, visitor.life)


class OwnerFacts:
    """Facts about a home's owner: the `Owner` of core/facts.py. Each fact is found when it is first read."""

    def __init__(self, home: Home, view: LockView) -> None:
        self._home, self._view = home, view
        self.is_gone = view.liveness == DEAD
        self.is_visitor = view.tenured is not None and view.tenured.visitor

    @cached_property
    def takes_turns(self) -> bool:
        return self._home.settings.handover == WHEN_IDLE

    @cached_property
    def is_movable(self) -> bool:
        owner = self._view.tenured
        return owner is not None and turns.is_movable(self._home, owner) and not self._home.shares_state

    @cached_property
    def is_idle(self) -> bool:
        return (found := of(self._home, self._view)) is not None and found.state == IDLE

    @cached_property
    def first_in_queue(self) -> Ticket | None:
        return queue.first(self._home, self._view)

    @cached_property
    def has_queue(self) -> bool:
        return self.first_in_queue is not None


def next_owner(home: Home, view: LockView) -> Ticket | None:
    """Find the session in the queue that the home is due to pass to now."""
    owner = OwnerFacts(home, view)
    return owner.first_in_queue if owner.has_queue and policy.may_move(owner) else None


@contextmanager
def claimed(home: LockedHome, view: LockView, *, unasked: bool) -> Iterator[bool]:
    """Try to claim an idle owner's home, and yield whether that worked.

    If it did, the owner cannot resume until the block has ended. With `unasked`, the tenure must also be movable.
    """
    key = view.tenured.key if view.tenured else ""
    # A `moving` mark that exists already was left by a taker that was killed.
    if not (turns.change(home, key, turns.IDLE, turns.MOVING) or turns.has(home, key + turns.MOVING)):
        yield False
        return
    # Check only after claiming: a sub-agent's hook or a plain `acquire` changes its mark first, then looks for ours.
    owner = OwnerFacts(home, view)
    is_ours = owner.is_idle and (not unasked or owner.is_movable)
    try:
        yield is_ours
    finally:
        # A commit can fail after its rename, and the old owner must then not find its mark again.
        with suppress(StateError):
            if not is_ours or read_lock(home).tenured == view.tenured:
                turns.change(home, key, turns.MOVING, turns.IDLE)
