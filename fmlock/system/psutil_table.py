"""The portable process table, for Windows and as a fallback. On Linux it gives the same answers as /proc."""

import os
import platform
import sys
from collections.abc import Callable
from contextlib import suppress
from typing import TypeVar

import psutil

from fmlock.core.values import ALIVE, DEAD, MAX_PID, SUSPENDED, UNKNOWN, Liveness, PidScope, Process
from fmlock.system.processes import ProcessTable, is_thread, linux_place, proc_is_foreign, start_ticks, unlisted

T = TypeVar("T")
_LINUX = sys.platform == "linux"
# On macOS, reading the arguments of a process that is ending can raise the last two, also within name() and exe().
_UNREADABLE = (psutil.AccessDenied, psutil.ZombieProcess, OSError, SystemError, RuntimeError)
_FAILURES = (psutil.Error, *_UNREADABLE)


def _start(process: psutil.Process) -> int:
    """The process's start token, which a step of the wall clock does not change."""
    # create_time() follows the wall clock on Linux, and would call a live owner dead.
    if _LINUX:
        return start_ticks(process.pid)
    try:  # on macOS create_time() follows a clock step made since psutil was imported; this private call never does
        return round(float(process._proc.create_time(monotonic=True)) * 1000)  # type: ignore[attr-defined]
    except (AttributeError, TypeError):
        return round(process.create_time() * 1000)


def _state(process: psutil.Process) -> Liveness:
    status = process.status()
    if status in (psutil.STATUS_ZOMBIE, psutil.STATUS_DEAD) and not (_LINUX and process.num_threads() > 1):
        return DEAD
    if _LINUX and is_thread(process.pid):
        return DEAD
    return SUSPENDED if status == psutil.STATUS_STOPPED else ALIVE


def _if_permitted(read: Callable[[], T], otherwise: T) -> T:
    try:
        return read()
    except _UNREADABLE:
        return otherwise


def _place() -> PidScope:
    if _LINUX:
        return linux_place()
    if sys.platform == "darwin":
        from fmlock.system.darwin_table import mac_place  # noqa: PLC0415 - only on macOS

        return mac_place()
    # Windows has no boot id; its start tokens are absolute, so a reboot changes those.
    return PidScope(platform.node(), "", "")


class PsutilTable(ProcessTable):
    """The process table as psutil shows it."""

    checks_parents_age = sys.platform != "darwin"  # see DarwinTable

    def __init__(self) -> None:
        self.place = _place()
        self._proc_is_foreign = _LINUX and proc_is_foreign()

    def pids(self) -> list[int]:
        return [] if self._proc_is_foreign else _if_permitted(psutil.pids, [])

    def descendants(self, pids: list[int]) -> list[int]:
        found: dict[int, None] = {}
        for pid in () if self._proc_is_foreign else pids:
            with suppress(*_FAILURES):
                below = () if pid in found else psutil.Process(pid).children(recursive=True)
                found.update(dict.fromkeys(each.pid for each in below))
        return list(found)

    def cwd(self, pid: int) -> str:
        try:
            return path if os.path.isdir(path := psutil.Process(pid).cwd()) else ""
        except _FAILURES:
            return ""

    def environ(self, pid: int) -> dict[str, str]:
        try:
            return psutil.Process(pid).environ()
        except _FAILURES:
            return {}

    def probe(self, pid: int) -> tuple[Liveness, int]:
        if self._proc_is_foreign or not 0 < pid <= MAX_PID:
            return unlisted(pid), 0
        try:
            process = psutil.Process(pid)
            state = _state(process)
            return state, 0 if state == DEAD else _start(process)
        except psutil.ZombieProcess:
            return DEAD, 0
        except (psutil.NoSuchProcess, ProcessLookupError):
            return unlisted(pid), 0
        except _FAILURES:
            return UNKNOWN, 0

    def live_process(self, pid: int) -> Process | None:
        if self._proc_is_foreign or not 0 < pid <= MAX_PID:
            return None
        try:
            process = psutil.Process(pid)
            with process.oneshot():
                if _state(process) == DEAD:
                    return None
                argv: list[str] = _if_permitted(process.cmdline, [])
                while argv and not argv[-1]:  # the padding left by a changed title
                    argv.pop()
                terminal = None
                if sys.platform != "win32":
                    terminal = _if_permitted(process.terminal, None)
                return Process(
                    pid,
                    process.ppid(),
                    _start(process),
                    _if_permitted(process.name, ""),
                    _if_permitted(process.exe, ""),
                    tuple(argv),
                    (terminal or "").removeprefix("/dev/"),
                )
        except _FAILURES:
            return None
