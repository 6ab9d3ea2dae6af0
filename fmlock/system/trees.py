"""Finding and ending all the processes of one command, also those that have detached from it."""

import os
import signal
import sys
from collections.abc import Callable
from contextlib import suppress

from fmlock.core.values import ALIVE, SUSPENDED
from fmlock.system.clock import Clock
from fmlock.system.own_command import MARK
from fmlock.system.processes import ProcessTable
from fmlock.system.tables import process_table
from fmlock.system.timeouts import timeouts_in

_FORCING_SECONDS = 1.5


def _call_or_zero(call: Callable[[int], int], pid: int) -> int:
    """The result of `call(pid)`, or 0 on an OSError."""
    try:
        return call(pid)
    except OSError:
        return 0


def _session_of(pid: int) -> int:
    if sys.platform == "win32":
        return 0
    return _call_or_zero(os.getsid, pid)


class ProcessTree:
    """The descendants of `root`, the session that `leader` began, and all who carry `mark`. Never this process.

    Where nobody adopts orphans, one that hides its variables is known only by its session, by its output, or by
    having been seen earlier. So a tree remembers its members and the sessions that they began.
    """

    def __init__(self, table: ProcessTable, *, root: int = 0, leader: int = 0, mark: str = "") -> None:
        self._table, self._clock = table, Clock()
        self._root, self._mark = root, mark
        self._leader = 0 if sys.platform == "win32" else leader
        self._sessions = {self._leader} - {0}
        self._seemed_empty: set[int] = set()
        self._members: dict[int, int] = {}  # their start tokens, in the order found

    def follow(self) -> list[int]:
        """The living members that can be found cheaply, parents first."""
        return self._scan_twice(lambda _: False)

    def search(self) -> list[int]:
        """All the living members, including those found only by their mark or their output."""
        return self._scan_twice(self._has_mark_or_output)

    def _scan_twice(self, is_member: Callable[[int], bool]) -> list[int]:
        """Scan for members, and once more if none is found.

        A process that forks and ends during a scan leaves a child which that scan has not listed.
        """
        return self._scan(is_member) or self._scan(is_member)

    def _has_mark_or_output(self, pid: int) -> bool:
        """Does the process carry the mark, or write to the command's output pipe?"""
        if not self._mark:
            return False
        # A supervisor's output is the command's, and nobody else's.
        is_supervisor = self._root == os.getpid()
        return self._table.environ(pid).get(MARK) == self._mark or (
            is_supervisor and self._table.shares_our_output(pid)
        )

    def _scan(self, is_member: Callable[[int], bool]) -> list[int]:
        """Scan the process table once, update the remembered members and sessions, and return the living members."""
        self._members = {pid: start for pid, start in self._members.items() if self._start(pid) == start}
        pids = [pid for pid in self._table.pids() if pid != os.getpid()]
        sessions = {pid: _session_of(pid) for pid in pids}
        # A session's number is reused only once it is empty, which takes two looks to be sure of.
        empty = self._sessions - set(sessions.values())
        self._sessions -= empty & self._seemed_empty
        self._seemed_empty = empty
        found = [pid for pid in pids if sessions[pid] in self._sessions or is_member(pid)]
        below = self._table.descendants([pid for pid in (self._root, *self._members, *found) if pid])
        for pid in dict.fromkeys([*(pid for pid in found if pid not in below), *below]):
            if pid not in self._members and pid != os.getpid() and (start := self._start(pid)):
                self._members[pid] = start
        # Only sessions that a member began: an application that `open` starts has the mark, but launchd's session.
        self._sessions.update(pid for pid in self._members if sessions.get(pid) == pid)
        return list(self._members)

    def _start(self, pid: int) -> int:
        """The start token of a living process, or else 0."""
        state, start = self._table.probe(pid)
        return start if state in (ALIVE, SUSPENDED) else 0

    def end(self, grace: float | None = None) -> None:
        """Send every member SIGTERM, and SIGKILL to those left after `grace` seconds."""
        grace = timeouts_in(os.environ).tree_grace if grace is None else grace
        self._send(self.search(), force=False)
        self._clock.wait_until(lambda: not (self.search() or self._unlisted_group_lives()), grace, 0.02)
        for _ in self._clock.tries(_FORCING_SECONDS, 0.02):
            self._send(left := self.search(), force=True)
            if not left:
                return

    def _unlisted_group_lives(self) -> bool:
        """Does the leader's group still exist, in a sandbox that lists no process? Only the group is reachable."""
        return bool(self._leader) and not self._table.pids() and self._signal_group(0)

    def _signal_group(self, number: int) -> bool:
        if sys.platform == "win32":
            return False
        try:
            os.killpg(self._leader, number)
        except OSError:
            return False
        return True

    def _send(self, pids: list[int], *, force: bool) -> None:
        # The group at once, then parents first: a shell that outlived its child would start its next command.
        number = signal.SIGTERM
        if sys.platform != "win32" and force:
            number = signal.SIGKILL
        grouped = bool(self._leader) and self._signal_group(number)
        for pid in pids:
            # Do not send SIGTERM twice: a program may take the second as "quit at once".
            is_told = (
                sys.platform != "win32" and grouped and not force and _call_or_zero(os.getpgid, pid) == self._leader
            )
            if not is_told and self._start(pid) == self._members[pid]:
                with suppress(OSError):
                    os.kill(pid, number)


def end_tree(*, root: int = 0, group: int = 0, mark: str = "") -> None:
    """End the descendants of `root`, the session of `group` and all who carry `mark`: SIGTERM, then SIGKILL."""
    ProcessTree(process_table(os.environ), root=root, leader=group, mark=mark).end()
