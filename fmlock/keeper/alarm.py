"""The alarm: the keeper runs the `notify` command, so that the user hears of trouble when no hook fires."""

import math

from fmlock.core.text import count, duration, one_line
from fmlock.core.values import Snapshot
from fmlock.home import Home, trust
from fmlock.lock.lock import Lock
from fmlock.state import activity, hook_log, notices, wakes
from fmlock.state.hook_log import NOTIFY
from fmlock.state.record import BRIEFED, QUEUED
from fmlock.system.commands import Command, Tail
from fmlock.tasks import listing
from fmlock.tasks.collector import collect

OWNER_DIED, WAKE_WAITING = "owner-died", "wake-waiting"
_NOTIFY_SECONDS = 30.0


def check(home: Home, snapshot: Snapshot, *, owner_died: bool) -> float:
    """Run `notify` if the owner died with work left or a wake has waited too long.

    Returns the seconds until the next check. Raises Fenced.
    """
    patience = home.settings.notify_after
    if activity.is_away(home):
        return patience
    with Lock(home).fenced(snapshot) as held:
        collect(held)
        running = listing.in_flight(home)
        # A wake in a start digest awaits only the user's first prompt.
        waiting = [each for each in wakes.pending(home, snapshot.tenure.nonce) if each.state != BRIEFED]
    where = one_line(home.path)
    if owner_died:
        if running or waiting:
            work = f"{count(len(running), 'task')} in flight and {count(len(waiting), 'wake')} undelivered"
            message = f"fmlock: the session that owned {where} (pid {snapshot.anchor.pid}) died with {work}."
            _notify(home, OWNER_DIED, snapshot.tenure.nonce, message)
        return math.inf
    if not waiting:
        return patience if running else math.inf
    # The monotonic clock stops while the machine sleeps, so a night with the lid shut does not count as waiting.
    oldest = waiting[0].wake
    age = min(home.system.monotonic() - oldest.at_monotonic, home.system.now() - oldest.at)
    if waiting[0].state != QUEUED:  # however old, it has only now been handed to a turn
        age = min(age, home.system.now() - waiting[0].since)
    if age < patience:
        return min(patience, patience - age)
    # The oldest wake's id names the episode, so the user is notified once while that wake waits.
    message = f"fmlock: a wake for the session in {where} has waited {duration(age)}: {one_line(oldest.headline)}"
    _notify(home, WAKE_WAITING, oldest.id, message)
    return patience if running else math.inf


def _notify(home: Home, event: str, episode: str, message: str) -> None:
    """Run the `notify` command, if it is approved, once for each event and episode."""
    if not trust.is_approved(home):
        hook_log.write(home, NOTIFY, f"not run, since the settings are not approved: {message}", hook_log.SKIPPED)
    elif notices.is_first_time(home, f"{event} {episode}"):
        # As variables, so that no text of a task's is ever part of a command line.
        environ = {**home.system.environ, "FMLOCK_EVENT": event, "FMLOCK_MESSAGE": message, "FMLOCK_HOME": home.path}
        tail, until = Tail(300), home.system.monotonic() + _NOTIFY_SECONDS
        outcome = Command(home.settings.notify, cwd=home.path, environ=environ, output=tail, until=until).wait()
        reason = f"sent: {message}" if outcome.succeeded else f"{outcome.describe()}: {tail.text}"
        hook_log.write(home, NOTIFY, reason, hook_log.OK if outcome.succeeded else hook_log.FAILED)
