"""The process that waits, between its turns, for a queued session to get the home. It then becomes the watcher.

Whoever frees a home passes it on. No process is there to do so when the owner dies or falls idle, so each of these
tries, for whichever session is first.
"""

from contextlib import suppress

from attrs import frozen

from fmlock.core.codec import Stored
from fmlock.core.lockfiles import FREE
from fmlock.core.text import duration
from fmlock.core.values import DEAD, Snapshot
from fmlock.errors import Fenced, FmlockError
from fmlock.harnesses.hooks import AUTO_ARM, BY_COMMAND
from fmlock.home import Home, hook_log, pid_files, turns
from fmlock.home.record import QUEUE, WATCHER, Ticket
from fmlock.lock import idleness, line
from fmlock.lock.lock import Lock
from fmlock.lock.reading import read_lock
from fmlock.supervision import wake_command, wakes, watcher
from fmlock.supervision.watcher import Ending
from fmlock.system.kernel_locks import HeldLock
from fmlock.system.machine import System
from fmlock.system.waiting import Waiter

SERVED = Ending("the queue gave it the project", served=True)
_RETRY_SECONDS, _SOONEST_SECONDS, _DELETING_SECONDS = 1.0, 0.02, 0.25
_RECOVERY_SECONDS = 10.0  # for the keeper to bring a deleted state directory back
_HEADLINE = "This session was first in the queue, and now owns the project. Go on with the work that waited for it."


@frozen(slots=False)
class Sleeper(Stored):
    """What a detached process needs to wake the session."""

    ticket: Ticket
    executable: str


class LineWatch:
    def __init__(self, home: Home, ticket: Ticket, lifetime: float, watching: HeldLock | None = None) -> None:
        self.home, self._ticket, self._watching = home, ticket, watching
        self._lifetime, self._began = lifetime, home.system.monotonic()
        self.next_look, self._is_free = home.system.timeouts.rescan, False

    def prepare(self) -> list[str]:
        state = self.home.state
        return list(filter(self.home.files.kind, (state.root, state.line_watchers, state.turns)))

    def close(self) -> None:
        if self._watching:
            self._watching.release()
            self._watching = None

    def look(self, waiter: Waiter) -> Ending | None:
        if self.home.system.processes.liveness(self._ticket.process) == DEAD:
            return Ending("its session ended")
        waiter.watch_process(self._ticket.process.pid)
        try:
            return self._look(waiter)
        except FmlockError:  # a lease, a held mutex or a full disk can pass
            self.home.system.sleep(_RETRY_SECONDS)  # a wait would end at once, on the files of our own attempt
            self.next_look = 0.0
            return None

    def _look(self, waiter: Waiter) -> Ending | None:
        home, ticket, system = self.home, self._ticket, self.home.system
        is_latest = pid_files.is_mine(home, home.state.line_watcher(ticket.name))  # or a later turn's end has the say
        if not (is_latest and line.ticket_of(home, ticket.process, ticket.session)):
            return self._stand_down()
        # Whoever has just released it is passing it on, and holds the mutex for that.
        was_free, self._is_free = self._is_free, read_lock(home).kind == FREE
        if self._is_free and not was_free:
            self.next_look = _SOONEST_SECONDS
            return None
        Lock(home).pass_on(ticket)
        view = read_lock(home)
        if (owner := view.tenured) and ticket.is_of(owner.life, owner.session):
            return SERVED
        if (age := system.monotonic() - self._began) >= self._lifetime:
            # A hook cannot outlive its timeout, and a project must not go to a session that nothing would wake.
            with home.mutex() as held:
                line.step_out(held, ticket.process, ticket.session)
            return Ending("it gave up its place in the queue", _dropped(f"It has waited for {duration(age)}"))
        self.next_look = min(system.timeouts.rescan, self._lifetime - age)
        if view.pid and (owner is None or owner.life.place.same_pids(system.processes.place)):
            waiter.watch_process(owner.life.pid if owner else view.pid)
        rested = owner and home.files.info(home.state.turn(owner.key + turns.IDLE))
        if rested and idleness.holds(home, view, "takes_turns"):
            # Its turn has ended, and what still keeps it working may end without a file changing here.
            self.next_look = min(self.next_look, max(_SOONEST_SECONDS, (system.now() - rested.modified) / 4))
        return None

    def _stand_down(self) -> Ending:
        """Quietly, unless an accident took this watcher's file or the session's place in the queue."""
        home, ticket = self.home, self._ticket
        home.system.sleep(_DELETING_SECONDS)  # an `rm -r` takes the files first, and then their folder
        is_latest = pid_files.is_mine(home, home.state.line_watcher(ticket.name))
        if home.files.kind(home.state.line_watchers) and (not is_latest or line.has_ticket(home, ticket)):
            return Ending("")
        # The ticket comes back from the backup, or lies where the session's hooks may no longer find it.
        home = home.followed()
        home.system.wait_until(lambda: not read_lock(home).wiped, _RECOVERY_SECONDS, _DELETING_SECONDS)
        if line.ticket_of(home, ticket.process, ticket.session):
            with home.mutex() as held:
                line.step_out(held, ticket.process, ticket.session)
        return Ending("the queue was deleted", _dropped("The queue was deleted or moved"))


def _dropped(cause: str) -> str:
    return f"{wakes.HEADING}{cause}, and this session is no longer queued for the project. Tell the user."


def _prepare(home: Home) -> None:
    home.files.make_directory(home.state.line_watchers, parents=False)
    home.files.make_directory(home.state.turns, parents=False)  # a folder that is missing cannot be listened to


def begin(home: Home, ticket: Ticket, lifetime: float) -> LineWatch:
    home.system.enter(home.path)  # to find it after a rename
    with home.mutex() as held:
        _prepare(held)
        return LineWatch(home, ticket, lifetime, pid_files.announce(held, home.state.line_watcher(ticket.name), ""))


def detach(home: Home, ticket: Ticket, executable: str) -> None:
    """As `wake_command.detach`."""
    arguments = ["_queued", *home.as_arguments(), Sleeper(ticket, executable).to_json()]
    with home.mutex() as held:
        _prepare(held)
        path, spawner = home.state.line_watcher(ticket.name), home.system.spawner
        pid_files.announce(held, path, "", start=lambda keep: spawner.detach(arguments, keep=keep, folder=home.path))


def call_up(home: Home, snapshot: Snapshot) -> None:
    """Queue a wake, unless a hook has told the session meanwhile. Raises Fenced.

    The ticket stays until the wake is sent, so a session that a takeover displaces before that is still queued.
    """
    with Lock(home).fenced(snapshot) as held:
        if line.ticket_of(held, snapshot.life, snapshot.session):
            wakes.enqueue(held, wakes.new(held, WATCHER, QUEUE, _HEADLINE, id=snapshot.tenure.nonce))


def _watch_as_owner(home: Home, sleeper: Sleeper) -> bool:
    """False if the session has lost the home again, and so may still be waiting for it."""
    ticket, owner = sleeper.ticket, read_lock(home).tenured
    if not (owner and ticket.is_of(owner.life, owner.session)):
        return False
    with suppress(Fenced):
        call_up(home, snapshot := owner.snapshot())
        target = watcher.Target(snapshot, ticket.harness, ticket.process, BY_COMMAND, executable=sleeper.executable)
        wake_command.watch_and_give(watcher.begin(home, target), target)
    return Lock(home).lasts(owner.snapshot())


def main(arguments: list[str]) -> int:
    home, sleeper = Home.from_arguments(arguments, System()), Sleeper.from_json(arguments[3])
    ticket = sleeper.ticket
    try:
        home.enter()
        with home.mutex():  # its starter has named it in the file by now
            pass
        while True:
            (ending,) = watcher.run([LineWatch(home, ticket, float("inf"))]).values()
            if ending.wake:
                wake_command.give(home, ticket.harness, sleeper.executable, ticket.session, ending.wake)
            if ending is not SERVED or _watch_as_owner(home, sleeper):
                break
    except Exception as error:  # nobody sees this process's output
        hook_log.leave(home, AUTO_ARM, str(error), hook_log.FAILED)
    return 0
