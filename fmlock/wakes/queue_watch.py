"""A watch's queued phase: waiting, between its turns, for a queued session to get the home.

Whoever frees a home passes it on. No process is there to do so when the owner dies or falls idle, so each queued
session's watcher tries to pass the home on, to whichever session is first.
"""

import math

from fmlock.agents.hooks import AUTO_ARM, BY_HOLDING
from fmlock.core.lockfiles import FREE
from fmlock.core.text import duration
from fmlock.core.values import Snapshot
from fmlock.errors import Busy, FmlockError, StateError
from fmlock.home import Home, LockedHome
from fmlock.lock import idleness, queue
from fmlock.lock.lock import Lock
from fmlock.lock.reading import read_lock
from fmlock.state import hook_log, pid_files, turns, wakes
from fmlock.state.record import QUEUE, WATCHER, Ticket
from fmlock.system.kernel_locks import HeldLock
from fmlock.system.waiting import Waiter
from fmlock.wakes import work_watch
from fmlock.wakes.watch_values import WakeTarget, WatchEnding
from fmlock.wakes.work_watch import WorkPhase

_RETRY_SECONDS, _SOONEST_SECONDS, _DELETING_SECONDS = 1.0, 0.02, 0.25
_RECOVERY_SECONDS = 10.0  # for the keeper to bring a deleted state directory back
_HOLDING_SECONDS = 600.0  # the longest that a turn is held open, since a script is waiting for the session
_HEADLINE = "This session was first in the queue, and now owns the project. Go on with the work that waited for it."


class QueuedPhase:
    """The phase of a `Watch` in which the session waits in the home's queue."""

    def __init__(self, home: Home, target: WakeTarget, ticket: Ticket, watching: HeldLock | None) -> None:
        self.home, self._target, self._ticket, self._watching = home, target, ticket, watching
        self._began = home.system.monotonic()
        self._until = math.inf if target.until is None else target.until
        if target.waking == BY_HOLDING:
            self._until = min(self._until, self._began + _HOLDING_SECONDS)
        self.next_look = home.system.timeouts.rescan
        self._free_since = math.inf

    def close(self) -> None:
        if self._watching:
            self._watching.release()
            self._watching = None

    def look(self, waiter: Waiter) -> WatchEnding | WorkPhase | None:
        """Check once on the queue.

        Returns the work phase if the session has the home, an ending, or None to wait on.
        """
        try:
            return self._look(waiter)
        except FmlockError:  # a lease, a held mutex or a full disk can pass, and after a takeover the queue goes on
            self.home.system.sleep(_RETRY_SECONDS)  # the waiter would return at once, on our own attempt's files
            self.next_look = 0.0
            return None

    def _look(self, waiter: Waiter) -> WatchEnding | WorkPhase | None:
        home, ticket, system = self.home, self._ticket, self.home.system
        is_latest = pid_files.is_mine(home, home.state.queue_watcher(ticket.name))  # else a newer watcher replaced us
        if not (is_latest and queue.ticket_of(home, ticket.process, ticket.session)):
            return self._stand_down()
        # If the home has only just become free, its releaser is passing it on under the mutex. Give that a moment.
        now = system.monotonic()
        self._free_since = min(self._free_since, now) if read_lock(home).kind == FREE else math.inf
        if self._free_since <= now < self._free_since + _SOONEST_SECONDS:
            self.next_look = self._free_since + _SOONEST_SECONDS - now
            return None
        Lock(home).pass_on(ticket)
        view = read_lock(home)
        if (owner := view.tenured) and ticket.is_of(owner.life, owner.session):
            return self._begin_work_phase(owner.snapshot())
        if (now := system.monotonic()) >= self._until:
            # A hook cannot outlive its timeout, and a project must not go to a session that nothing would wake.
            with home.mutex() as held:
                queue.stop_waiting(held, ticket.process, ticket.session)
            waited = duration(now - self._began)
            return WatchEnding("it gave up its place in the queue", _dropped_message(f"It has waited for {waited}"))
        self.next_look = min(system.timeouts.rescan, self._until - now)
        if view.pid and (owner is None or owner.life.place.same_pids(system.processes.place)):
            waiter.watch_process(owner.life.pid if owner else view.pid)
        rested = owner and home.files.info(home.state.turn(owner.key + turns.IDLE))
        if rested and idleness.OwnerFacts(home, view).takes_turns:
            # The owner's turn has ended, and whatever keeps it working may end without a file changing here.
            self.next_look = min(self.next_look, max(_SOONEST_SECONDS, (system.now() - rested.modified) / 4))
        return None

    def _begin_work_phase(self, snapshot: Snapshot) -> WatchEnding | WorkPhase:
        """Become the watcher of the tenure that the queue has given the session. Raises Fenced."""
        home = self.home
        try:
            with Lock(home).fenced(snapshot) as held:
                enqueue_owner_wake(held, snapshot)
                phase = WorkPhase(home, self._target, snapshot, work_watch.announce(held, snapshot))
        except (Busy, StateError) as error:
            if self._target.waking == BY_HOLDING:  # do not hold a turn open until the error passes
                return WatchEnding(error.fact)
            raise
        hook_log.write(home, AUTO_ARM, "armed")
        return phase

    def _stand_down(self) -> WatchEnding:
        """End the watch.

        The session is woken only if an accident took this watcher's file or its place in the queue.
        """
        home, ticket = self.home, self._ticket
        home.system.sleep(_DELETING_SECONDS)  # an `rm -r` takes the files first, and then their folder
        is_latest = pid_files.is_mine(home, home.state.queue_watcher(ticket.name))
        if home.files.kind(home.state.queue_watchers) and (not is_latest or queue.has_ticket(home, ticket)):
            return WatchEnding("")
        # The ticket comes back from the backup, or lies where the session's hooks may no longer find it.
        home = home.followed()
        home.system.wait_until(lambda: not read_lock(home).wiped, _RECOVERY_SECONDS, _DELETING_SECONDS)
        if queue.ticket_of(home, ticket.process, ticket.session):
            with home.mutex() as held:
                queue.stop_waiting(held, ticket.process, ticket.session)
        return WatchEnding("the queue was deleted", _dropped_message("The queue was deleted or moved"))


def _dropped_message(cause: str) -> str:
    """The wake that tells a session that it has lost its place in the queue."""
    return f"{wakes.HEADING}{cause}, and this session is no longer queued for the project. Tell the user."


def concerns(ticket: Ticket, name: str) -> bool:
    """Is `name` the pid file of this session's watcher, or the mark of a job that keeps the owner working?"""
    return name == ticket.name or turns.JOB in name


def announce(home: Home, ticket: Ticket, start: pid_files.Starter | None = None) -> HeldLock | None:
    """Write the pid file of the queued session's watcher: this process, or the one that `start` starts."""
    with home.mutex() as held:
        home.files.make_directory(home.state.queue_watchers, parents=False)
        home.files.make_directory(home.state.turns, parents=False)  # the waiter cannot watch a missing folder
        return pid_files.announce(held, home.state.queue_watcher(ticket.name), "", start=start)


def enqueue_owner_wake(home: LockedHome, snapshot: Snapshot) -> None:
    """Queue the wake that tells the session that it has the home, unless a hook has told it meanwhile.

    The ticket stays until the wake is sent, so a session that a takeover displaces before that is still queued.
    """
    if queue.ticket_of(home, snapshot.life, snapshot.session):
        wakes.enqueue(home, wakes.new(home, WATCHER, QUEUE, _HEADLINE, id=snapshot.tenure.nonce))
