"""The queue for one named lock. Each process files a numbered ticket, and the lowest live ticket holds the lock.

A ticket is numbered and filed under the mutex, above every ticket there. So whoever sees no live ticket before its
own never will again, and waiting needs no mutex. A ticket's name is never reused, so anyone may remove a dead one.
"""

import os
import re
from collections.abc import Callable, Sequence

from attrs import frozen

from fmlock.core.text import NAME, NAME_RULE, duration, one_line
from fmlock.core.values import ALIVE, DEAD, UNKNOWN, Liveness, ProcessRef
from fmlock.errors import Misuse
from fmlock.git.checkout import Checkout
from fmlock.home import Home
from fmlock.home.state_dir import StateDir
from fmlock.state import pid_files
from fmlock.system.files import DRAFT_SUFFIX
from fmlock.system.machine import System

_TICKET_NAME = re.compile(r"([0-9]{1,18})\.([0-9a-f]+)")


@frozen(slots=False)
class NamedLockTicket:
    """One holder or waiter of a named lock, as read from its pid file."""

    number: int
    nonce: str
    path: str
    process: ProcessRef | None  # None if the file is unreadable
    command: str
    liveness: Liveness
    age_seconds: float

    def describe(self) -> str:
        if self.process is None:
            return "an unreadable ticket"
        state = {ALIVE: "", UNKNOWN: ", not known to be alive"}.get(self.liveness, f", {self.liveness}")
        return f"`{self.command}` (pid {self.process.pid}, came {duration(self.age_seconds)} ago{state})"


class NamedLockQueue:
    """The folder of tickets for one named lock."""

    def __init__(self, system: System, state: StateDir, name: str) -> None:
        if not NAME.fullmatch(name):
            raise Misuse(f"{one_line(name)!r} is no lock name", NAME_RULE)
        self.system, self.state, self.name = system, state, name
        self._home = Home(state.root, state, system)  # for its mutex and pid files

    def tickets(self) -> list[NamedLockTicket]:
        """All tickets in queue order, dead ones included."""
        found = (self._read(number, nonce, path) for number, nonce, path in self._ticket_files())
        return [ticket for ticket in found if ticket]

    def living(self) -> list[NamedLockTicket]:
        """The tickets that are not known to be dead: the holder's, then the waiters'."""
        return [ticket for ticket in self.tickets() if ticket.liveness != DEAD]

    def join(self, nonce: str, command: str, start: Callable[[Sequence[int]], int]) -> str:
        """Add a ticket at the end of the queue, and return its path. Dead tickets and drafts are removed first.

        `start` is as for `pid_files.announce`.
        """
        files, directory = self.system.files, self.state.queue(self.name)
        with self._home.mutex() as held:
            files.make_directory(directory)
            litter = [self.state.ticket(self.name, n) for n in files.names(directory) if n.endswith(DRAFT_SUFFIX)]
            for path in litter + [ticket.path for ticket in self.tickets() if ticket.liveness == DEAD]:
                files.remove(path)
            number = max((number for number, _, _ in self._ticket_files()), default=0) + 1
            path = self.state.ticket(self.name, f"{number}.{nonce}")
            held.verify()
            pid_files.announce(held, path, command, start=start)
        return path

    def _ticket_files(self) -> list[tuple[int, str, str]]:
        """The number, nonce and path of each ticket file, in queue order."""
        matches = map(_TICKET_NAME.fullmatch, self.system.files.names(self.state.queue(self.name)))
        return sorted((int(match[1]), match[2], self.state.ticket(self.name, match[0])) for match in matches if match)

    def _read(self, number: int, nonce: str, path: str) -> NamedLockTicket | None:
        system = self.system
        filed, found = pid_files.read(self._home, path), system.files.info(path)
        if found is None:
            return None
        age = round(max(0.0, system.now() - found.modified), 1)
        if filed is None:  # a power failure tore it, unless its kernel lock says otherwise
            return NamedLockTicket(
                number, nonce, path, None, "", DEAD if system.locks.is_held(path) is False else UNKNOWN, age
            )
        liveness = pid_files.liveness(self._home, path, filed)
        return NamedLockTicket(number, nonce, path, filed.process, one_line(filed.tag), liveness, age)


def shared_state(system: System, directory: str) -> StateDir | None:
    """The state directory for the named locks of all worktrees of the repository around `directory`.

    None outside git.
    """
    checkout = Checkout.around(system.files, directory)
    return StateDir.of_checkout(checkout.common_dir) if checkout else None


def every_queue(home: Home) -> list[NamedLockQueue]:
    """The queue of each named lock that has a folder in this home's repository, or outside git in the home itself."""
    system, state = home.system, shared_state(home.system, home.path) or home.state
    names = sorted(filter(NAME.fullmatch, system.files.names(state.queues)))
    return [NamedLockQueue(system, state, name) for name in names if os.path.isdir(state.queue(name))]
