"""Tracking a visit, and ending it once the visitor is between turns and has no work of its own in that home.

No hook fires when an idle visitor's last task ends, nor when its turn is interrupted. So its keeper releases the home.
A visitor marks itself as working under the mutex before each write, and the keeper decides under the mutex too.

A visitor's phase is in the record, and not in the marks of state/turns.py, which a wipe deletes. An owner without its
mark counts as working. For a visitor neither guess is safe: "working" would hold the home for good, and "idle" would
free it under a running job.
"""

from contextlib import suppress

from attrs import evolve

from fmlock.core import policy
from fmlock.core.codec import short_hash
from fmlock.core.values import ProcessRef, Snapshot
from fmlock.errors import FmlockError
from fmlock.home import Home, index
from fmlock.home.locate import own_state
from fmlock.lock import idleness
from fmlock.lock.lock import Lock
from fmlock.state import activity, store, wakes
from fmlock.state.record import BACKGROUND, RESTING, WORKING, Phase
from fmlock.tasks import listing

# How long a result may take to start its visitor's next turn.
WAKE_SECONDS = 30.0
_KEPT_COMMANDS = 50


def mark(home: Home, snapshot: Snapshot, phase: Phase, *, command: str = "", tasks_in: str = "") -> None:
    """Record the visit's phase.

    WORKING never replaces BACKGROUND, since only a turn's end shows that background work is over. Raises Fenced.
    """
    with Lock(home).fenced(snapshot) as held, store.transaction(held) as record:
        old = record.of(snapshot)
        commands = dict.fromkeys([*old.commands, *([short_hash(command)] if command else [])][-_KEPT_COMMANDS:])
        phase = BACKGROUND if (old.phase, phase) == (BACKGROUND, WORKING) else phase
        record.put(snapshot, evolve(old, phase=phase, commands=tuple(commands), tasks_in=tasks_in or old.tasks_in))


def note_jobs(home: Home, snapshot: Snapshot, running: list[str]) -> None:
    """At a turn's end, mark the visit as BACKGROUND if one of its commands is among the `running` jobs.

    This cannot wait for the next prompt, whose payload lists no jobs.
    """
    commands = store.read(home).of(snapshot).commands
    if any(short_hash(each) in commands for each in running):
        mark(home, snapshot, BACKGROUND)


def has_task(home: Home, snapshot: Snapshot) -> bool:
    """Is a task of the visitor's running here, or running in its own home and able to write here?"""
    other = store.read(home).of(snapshot).tasks_in
    places = [home, Home(other, own_state(other), home.system)] if other else [home]
    if not any(map(activity.unsettled_tasks, places)):
        return False
    return any(
        task.starter == activity.starter_tag(snapshot.life) for each in places for task in listing.in_flight(each)
    )


def has_work(home: Home, process: ProcessRef | None) -> bool:
    """Does the home hold a task or a result of this session's? Any other work there is for the next owner."""
    if not activity.any_work(home):
        return False
    # Tasks first: one that is collected meanwhile is then in one of the two lists.
    starter = activity.starter_tag(process)
    running = any(task.starter == starter for task in listing.unsettled(home))
    return running or any(each.wake.starter == starter for each in wakes.pending(home))


class VisitExpiry:
    """The keeper's check that ends a visit once the visitor is idle."""

    def __init__(self, home: Home, snapshot: Snapshot) -> None:
        self._home, self._snapshot = home, snapshot
        self._busy_at = home.system.monotonic()

    def look(self, home: Home) -> None:
        """Release the home if the visit is over. Never raises: the next look tries again."""
        self._home, snapshot = home, self._snapshot
        with suppress(FmlockError):
            if home.files.info(home.state.binding) and (answer := self._answer()).action == policy.RELEASE:
                Lock(home).end_tenure(snapshot, answer.reason, provided=lambda: self._answer() == answer)
            # The next prompt finds that work by the index.
            if Lock(home).lasts(snapshot) or has_work(home, snapshot.life):
                index.restore(home, snapshot)

    def _answer(self) -> policy.Answer:
        """The policy's answer to whether the visit is over."""
        home, snapshot, now = self._home, self._snapshot, self._home.system.monotonic()
        if not idleness.is_between_turns(home, snapshot):
            self._busy_at = now
            return policy.Answer(policy.NOTHING)
        if running := has_task(home, snapshot):
            self._busy_at = now
        may_be_woken = store.read(home).of(snapshot).phase != RESTING and now - self._busy_at < WAKE_SECONDS
        return policy.at_idle_visitor(has_task=running, is_being_woken=may_be_woken and has_work(home, snapshot.life))
