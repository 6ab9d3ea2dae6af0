"""A visitor is an owner that is released once it is between turns and has no work of its own in that home.

No hook fires when an idle visitor's last task ends, nor when its turn is interrupted. So its keeper lets go for it.
A visitor marks itself as working under the mutex before each write, and the keeper decides under the mutex too.

Its phase is in the record, and not in the marks of state/turns.py, which a wipe takes. An owner then counts as working.
For a visitor neither guess is safe: one would hold the home for good, and the other free it under a running job.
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
_COMMANDS = 50


def mark(home: Home, snapshot: Snapshot, phase: Phase, *, command: str = "", tasks_in: str = "") -> None:
    """Record the visit's phase. Only a turn's end shows that background work is over. Raises Fenced."""
    with Lock(home).fenced(snapshot) as held, store.transaction(held) as record:
        old = record.of(snapshot)
        commands = dict.fromkeys([*old.commands, *([short_hash(command)] if command else [])][-_COMMANDS:])
        phase = BACKGROUND if (old.phase, phase) == (BACKGROUND, WORKING) else phase
        record.put(snapshot, evolve(old, phase=phase, commands=tuple(commands), tasks_in=tasks_in or old.tasks_in))


def note_jobs(home: Home, snapshot: Snapshot, running: list[str]) -> None:
    """At a turn's end, notice a command there that was moved to the background. The next prompt lists no jobs."""
    commands = store.read(home).of(snapshot).commands
    if any(short_hash(each) in commands for each in running):
        mark(home, snapshot, BACKGROUND)


def has_task(home: Home, snapshot: Snapshot) -> bool:
    """One of the visitor's is running here, or in its own home and aimed here."""
    other = store.read(home).of(snapshot).tasks_in
    places = [home, Home(other, own_state(other), home.system)] if other else [home]
    if not any(map(activity.unsettled_tasks, places)):
        return False
    return any(
        task.starter == activity.starter_tag(snapshot.life) for each in places for task in listing.in_flight(each)
    )


def has_work(home: Home, process: ProcessRef | None) -> bool:
    """A task or a result of this session's. Anything else there is for the next owner."""
    if not activity.any_work(home):
        return False
    # Tasks first: one that is collected meanwhile is then in one of the two lists.
    starter = activity.starter_tag(process)
    running = any(task.starter == starter for task in listing.unsettled(home))
    return running or any(each.wake.starter == starter for each in wakes.pending(home))


class VisitExpiry:
    """The keeper's part."""

    def __init__(self, home: Home, snapshot: Snapshot) -> None:
        self._home, self._snapshot = home, snapshot
        self._busy_at = home.system.monotonic()

    def look(self, home: Home) -> None:
        """Lets go if the visit is over. Never raises: the next look tries again."""
        self._home, snapshot = home, self._snapshot
        with suppress(FmlockError):
            if home.files.info(home.state.binding) and (answer := self._answer()).action == policy.RELEASE:
                Lock(home).end_tenure(snapshot, answer.reason, provided=lambda: self._answer() == answer)
            if Lock(home).lasts(snapshot) or has_work(home, snapshot.life):  # which its next prompt looks for
                index.restore(home, snapshot)

    def _answer(self) -> policy.Answer:
        home, snapshot, now = self._home, self._snapshot, self._home.system.monotonic()
        if not idleness.is_between_turns(home, snapshot):
            self._busy_at = now
            return policy.Answer(policy.NOTHING)
        if running := has_task(home, snapshot):
            self._busy_at = now
        may_be_woken = store.read(home).of(snapshot).phase != RESTING and now - self._busy_at < WAKE_SECONDS
        return policy.at_idle_visitor(has_task=running, is_being_woken=may_be_woken and has_work(home, snapshot.life))
