"""The one process that waits, between a session's turns, for something to wake it with.

It has one `Watch` for each home, which is in one of two phases:

    queued (queue_watch.py) --the queue gives the session the home--> work (work_watch.py)
                            <--a takeover, before the session is woken---

It runs in the auto-arm hook (hooks/arming.py), or detached from that (wake_command.py).
"""

from collections.abc import Sequence
from contextlib import closing

from fmlock.core.values import DEAD, Snapshot
from fmlock.errors import FmlockError
from fmlock.home import Home
from fmlock.lock import queue
from fmlock.lock.lock import Lock
from fmlock.state.record import Ticket
from fmlock.system.kernel_locks import HeldLock
from fmlock.system.waiting import Waiter, open_waiter
from fmlock.wakes import queue_watch, work_watch
from fmlock.wakes.queue_watch import QueuedPhase
from fmlock.wakes.watch_values import WakeTarget, WatchEnding
from fmlock.wakes.work_watch import WorkPhase

# The pause between a change and the look at the work. Changes this close together make one wake, a status file that is
# being rewritten is not read empty, and a task that writes without a break leaves others their share of the mutex.
_GATHER_SECONDS = 0.025
_DELETION_SECONDS = 0.04  # a look makes files, which would be in the way of an `rm -r` that has only begun
_RETRY_SECONDS = 1.0


class Watch:
    """The watcher's state for one home. `watching` is the lock on its pid file, unless the process inherited that."""

    def __init__(self, home: Home, target: WakeTarget, watching: HeldLock | None = None) -> None:
        self._target, standing = target, target.standing
        self._ticket = standing if isinstance(standing, Ticket) else None
        self._phase = (
            QueuedPhase(home, target, standing, watching)
            if isinstance(standing, Ticket)
            else WorkPhase(home, target, standing, watching)
        )

    @property
    def home(self) -> Home:
        return self._phase.home

    @property
    def snapshot(self) -> Snapshot | None:
        """The tenure whose work it watches. None while the session is queued."""
        return self._phase.snapshot if isinstance(self._phase, WorkPhase) else None

    @property
    def next_look(self) -> float:
        """Seconds until it should look again, even if nothing changes."""
        return self._phase.next_look

    def folders(self) -> list[str]:
        """The folders to watch for changes, in either phase."""
        state = self.home.state
        return [*state.watched, state.queue_watchers, state.turns] if self._ticket else state.watched

    def concerns(self, name: str) -> bool:
        """Could a change to a file of this name give the watch something to do?"""
        ticket = self._ticket
        return self.home.state.concerns_watcher(name) or bool(ticket and queue_watch.concerns(ticket, name))

    def look(self, waiter: Waiter) -> WatchEnding | None:
        """Check the home once, changing phase if need be.

        Returns the ending, or None while there is more to wait for.
        """
        process, ticket = self._target.process, self._ticket
        if self.home.system.processes.liveness(process) == DEAD:
            return WatchEnding("its session ended")
        waiter.watch_process(process.pid)
        while found := self._phase.look(waiter):
            if isinstance(found, WorkPhase):
                self._enter(found)
                continue
            try:
                if not (found.lost and ticket and queue.ticket_of(self.home, ticket.process, ticket.session)):
                    return found
                self._enter(QueuedPhase(self.home, self._target, ticket, queue_watch.announce(self.home, ticket)))
            # Retry: a held mutex or a full disk can pass, and giving up would leave the session queued with nothing to
            # wake it.
            except FmlockError:
                self._phase.next_look = _RETRY_SECONDS
                break
        return None

    def start_over(self, snapshot: Snapshot) -> None:
        """Begin a new work phase, after a wake that could not be delivered."""
        self._enter(WorkPhase(self.home, self._target, snapshot, None))

    def close(self) -> None:
        self._phase.close()

    def _enter(self, phase: QueuedPhase | WorkPhase) -> None:
        self._phase.close()
        self._phase = phase


def begin(home: Home, target: WakeTarget) -> Watch:
    """Become the session's watcher in the home. Raises Fenced."""
    if isinstance(target.standing, Ticket):
        home.system.enter(home.path)  # to find it after a rename
        return Watch(home, target, queue_watch.announce(home, target.standing))
    with Lock(home).fenced(target.standing) as held:
        return Watch(home, target, work_watch.announce(held, target.standing))


def detach(home: Home, target: WakeTarget) -> None:
    """Like `begin`, but the watcher is a new process: see wake_command.py."""
    arguments, spawner = ["_watch", *home.as_arguments(), target.to_json()], home.system.spawner
    if isinstance(target.standing, Ticket):
        queue_watch.announce(home, target.standing, lambda keep: spawner.detach(arguments, keep=keep, folder=home.path))
        return
    with Lock(home).fenced(target.standing) as held:
        work_watch.announce(held, target.standing, lambda keep: spawner.detach(arguments, keep=keep))


def run(watches: Sequence[Watch]) -> dict[Watch, WatchEnding]:
    """Watch until one of the homes has a wake or none has anything to wait for. Returns the endings so far."""
    folders = [folder for watch in watches for folder in watch.folders()]
    with closing(open_waiter(folders, lambda name: any(watch.concerns(name) for watch in watches))) as waiter:
        try:
            return _look_until_ended(watches, waiter)
        finally:
            for watch in watches:
                watch.close()


def _look_until_ended(watches: Sequence[Watch], waiter: Waiter) -> dict[Watch, WatchEnding]:
    system, left = watches[0].home.system, list(watches)
    endings: dict[Watch, WatchEnding] = {}
    while True:
        for watch in left.copy():
            if ending := watch.look(waiter):
                endings[watch] = ending
                left.remove(watch)
                watch.close()
                if ending.wake or not left:
                    return endings
        was_deleted = waiter.wait(min(watch.next_look for watch in left))
        if any(watch.snapshot for watch in left):
            system.sleep(_DELETION_SECONDS if was_deleted else _GATHER_SECONDS)
