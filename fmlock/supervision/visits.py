"""How a session stands with a home that it holds and is not in: as a visitor, or after leaving it with work there.

No hook fires when an idle visitor's last task ends, nor when its turn is interrupted. So its keeper lets go for it.
A visitor marks itself as working under the mutex before each write, and the keeper decides under the mutex too.
"""

from contextlib import suppress

from fmlock.core import policy
from fmlock.core.codec import Stored
from fmlock.core.value import Literal, values_of
from fmlock.core.values import Snapshot
from fmlock.errors import FmlockError
from fmlock.harnesses import by_name
from fmlock.home import Home, index
from fmlock.lock.lock import Lock
from fmlock.supervision import activity

# BACKGROUND is WORKING with a call that may outlast the turn. AWAITING is RESTING with a wake to come.
Phase = Literal["working", "background", "resting", "awaiting", "left"]
WORKING, BACKGROUND, RESTING, AWAITING, LEFT = values_of(Phase)
# How long a result may take to start its visitor's next turn.
WAKE_SECONDS = 30.0


class Hold(Stored):
    nonce: str
    phase: Phase


def phase(home: Home, snapshot: Snapshot) -> Phase:
    hold = home.files.read_record(home.state.hold, Hold)
    return hold.phase if hold and hold.nonce == snapshot.tenure.nonce else WORKING


def mark(home: Home, snapshot: Snapshot, wanted: Phase) -> None:
    """Raises Fenced. Only a turn's end shows that background work is over."""
    with Lock(home).fenced(snapshot):
        now = phase(home, snapshot)
        if now != wanted and (now, wanted) != (BACKGROUND, WORKING):
            home.files.publish(home.state.hold, Hold(snapshot.tenure.nonce, wanted).to_bytes(), durable=False)


def has_task(home: Home, starter: str) -> bool:
    if not activity.unsettled_tasks(home):
        return False
    from fmlock.supervision import tasks

    return any(task.starter == starter for task in tasks.in_flight(home))


def has_work(home: Home, starter: str) -> bool:
    """A task or a result of this session's. Anything else there is for the next owner."""
    if not activity.any_work(home):
        return False
    from fmlock.supervision import tasks, wakes

    # Tasks first: one that is collected meanwhile is then in one of the two lists.
    running = any(task.starter == starter for task in tasks.unsettled(home))
    return running or any(each.wake.starter == starter for each in wakes.pending(home))


class Watchman:
    """The keeper's part."""

    def __init__(self, home: Home, snapshot: Snapshot) -> None:
        self._home, self._snapshot, self._starter = home, snapshot, activity.starter_tag(snapshot.life)
        self._busy_at = home.system.monotonic()

    def look(self) -> None:
        """Lets go if the visit is over. Never raises: the next look tries again."""
        home, snapshot = self._home, self._snapshot
        with suppress(FmlockError):
            if (row := self._respond()) and row.action == policy.RELEASE:
                Lock(home).end_tenure(snapshot, row.reason, provided=lambda: self._respond() == row)
            if Lock(home).lasts(snapshot) or has_work(home, self._starter):  # which its next prompt looks for
                index.restore(home, snapshot)

    def _respond(self) -> policy.Row | None:
        home, snapshot, now = self._home, self._snapshot, self._home.system.monotonic()
        state = phase(home, snapshot)
        if not (state in (RESTING, AWAITING) or by_name(snapshot.harness).is_idle(home.system, snapshot.life)):
            self._busy_at = now
            return None
        if running := has_task(home, self._starter):
            self._busy_at = now
        woken = state != RESTING and now - self._busy_at < WAKE_SECONDS and has_work(home, self._starter)
        return policy.respond(policy.AT_REST, {"own_task": running, "being_woken": woken}.get)
