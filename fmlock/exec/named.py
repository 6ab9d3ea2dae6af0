"""Holding a named lock, for one command or for a `with` block in this process."""

import os
import signal
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress

from fmlock.core.text import duration
from fmlock.core.values import DEAD, SUSPENDED, UNKNOWN
from fmlock.errors import Busy, FmlockError, NotOwner
from fmlock.exec.command import PendingCommand, become, shown
from fmlock.exec.tickets import NamedLockQueue, NamedLockTicket
from fmlock.system.machine import System

DEFAULT_WAIT_SECONDS = 3600.0
# The tickets of the commands above this one, for when a PID namespace hides them.
TICKETS_VARIABLE = "FMLOCK_TICKETS"
_POLL_SECONDS = 0.05


class NameHeld(NotOwner):
    """The wait for a named lock ran out."""


def run_holding_name(queue: NamedLockQueue, argv: Sequence[str], wait: float, tell: Callable[[str], None]) -> int:
    """Wait for the named lock and run the command under it. Returns what `PendingCommand.run` does.

    If this process already runs under the lock's holder, it is replaced by the command instead.
    """
    system = queue.system
    if any(_runs_under(system, holder) for holder in queue.living()[:1]):
        become(argv, system.environ)
    nonce = system.nonce()
    tickets = f"{system.environ.get(TICKETS_VARIABLE, '')} {nonce}".strip()
    with PendingCommand(argv, {**system.environ, TICKETS_VARIABLE: tickets}) as command:
        sentinel = _Sentinel(system, command.pid)
        try:
            with _holding_ticket(queue, nonce, shown(argv), start=sentinel.start, wait=wait, tell=tell):
                return command.run()
        finally:
            sentinel.dismiss()


@contextmanager
def holding(
    queue: NamedLockQueue, label: str, *, wait: float, tell: Callable[[str], None], tag: str = ""
) -> Iterator[None]:
    """Hold the named lock in this process for a `with` block, unless it already runs under the lock's holder.

    The ticket's nonce begins with `tag`, which is hexadecimal.
    """
    system, kept = queue.system, list[int]()

    def start(keep: Sequence[int]) -> int:
        kept.extend(map(os.dup, keep))
        return system.own_pid()

    if any(_runs_under(system, holder) for holder in queue.living()[:1]):
        yield
        return
    try:
        with _holding_ticket(queue, tag + system.nonce(), label, start=start, wait=wait, tell=tell):
            yield
    finally:
        for descriptor in kept:
            os.close(descriptor)


@contextmanager
def _holding_ticket(
    queue: NamedLockQueue,
    nonce: str,
    label: str,
    *,
    start: Callable[[Sequence[int]], int],
    wait: float,
    tell: Callable[[str], None],
) -> Iterator[None]:
    """Join the queue and wait for the lock. The ticket is removed when the block ends."""
    for left in queue.system.tries(wait, _POLL_SECONDS):
        try:
            path = queue.join(nonce, label, start)
            break
        except Busy:  # many others are joining, and hold the mutex
            if left <= 0:
                raise
    try:
        _await_turn(queue, path, max(left, 0.0), tell)
        yield
    finally:
        with suppress(FmlockError):  # a leftover ticket holds nobody up once its process is dead
            queue.system.files.remove(path)


def _runs_under(system: System, holder: NamedLockTicket) -> bool:
    """Is this process the ticket's holder, or a descendant of it?"""
    if holder.nonce in system.environ.get(TICKETS_VARIABLE, "").split():
        return True
    return system.processes.is_below(system.own_pid(), holder.process)


def _await_turn(queue: NamedLockQueue, path: str, wait: float, tell: Callable[[str], None]) -> None:
    """Wait until no live ticket is ahead of the one at `path`, reporting progress. Raises NameHeld after `wait`."""
    system = queue.system
    told = None
    for left in system.tries(wait, _POLL_SECONDS):
        tickets = queue.tickets()
        mine = next((index for index, ticket in enumerate(tickets) if ticket.path == path), None)
        if mine is None:
            raise Busy(f"this command's place in the queue for {queue.name} was deleted", "Run it again.")
        ahead = [ticket for ticket in tickets[:mine] if ticket.liveness != DEAD]
        if not ahead:
            if told:
                tell(f"got {queue.name} after {duration(wait - left)}")
            return
        holder = ahead[0]
        fact = f"{queue.name} is held by {holder.describe()}"
        if left > 0 and told != (news := (holder.path, holder.liveness, len(ahead))):
            tell(f"{fact}; this command is number {len(ahead)} in the queue, for up to {duration(left)}")
            told = news
        # Only the first waiter needs to poll often.
        system.sleep(max(0.0, min(_POLL_SECONDS * (len(ahead) - 1), 1.0, left - 2 * _POLL_SECONDS)))
    raise NameHeld(fact, next_step(holder))


def next_step(holder: NamedLockTicket) -> str:
    """Advice for a user who is held up by this ticket."""
    if holder.liveness == UNKNOWN:
        return f"If you know that it has ended, remove {holder.path}."
    if holder.liveness == SUSPENDED:
        return "Resume it (`fg` in its terminal), or end it."
    return "Try again later, or give a longer --wait."


class _Sentinel:
    """A helper process that holds a ticket's kernel lock for exactly as long as the command lives.

    Other PID namespaces judge the ticket by that lock. This process cannot hold it, as it may be killed first. Nor can
    the command: a daemon that it starts would inherit the lock.
    """

    def __init__(self, system: System, command: int) -> None:
        self._system, self._command, self._pid = system, system.processes.ref(command), 0

    def start(self, keep: Sequence[int]) -> int:
        """Fork the helper, which inherits the locked descriptor in `keep`. Returns the command's pid."""
        if sys.platform != "win32" and keep:  # empty where kernel locks tell nothing
            try:
                self._pid = os.fork()
            except OSError as error:
                raise FmlockError(f"cannot start a process: {error.strerror}") from error
            if self._pid == 0:
                try:
                    self._hold_until_command_ends(keep[0])
                finally:
                    os._exit(0)
        return self._command.pid

    def _hold_until_command_ends(self, descriptor: int) -> None:
        """In the helper: detach, close every other descriptor, and wait until the command is dead."""
        if sys.platform == "win32":
            return
        for number in (signal.SIGHUP, signal.SIGINT, signal.SIGTERM):
            signal.signal(number, signal.SIG_IGN)
        os.setsid()
        os.chdir("/")
        # Above all, close the mutex, and the pipe whose closing tells a waiting command that fmlock has died.
        os.closerange(0, descriptor)
        os.closerange(descriptor + 1, min(os.sysconf("SC_OPEN_MAX"), 65536))
        self._system.wait_until(lambda: self._system.processes.liveness(self._command) == DEAD, float("inf"), 0.25)

    def dismiss(self) -> None:
        """Kill and reap the helper."""
        if sys.platform != "win32" and self._pid:
            with suppress(PermissionError):  # in a sandbox that allows no signal, it exits after the command anyway
                os.kill(self._pid, signal.SIGKILL)
                os.waitpid(self._pid, 0)
