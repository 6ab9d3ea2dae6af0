"""The portable process table, for macOS and Windows. On Linux it gives the same answers as /proc."""

import os
import platform
import sys
from collections.abc import Callable
from typing import TypeVar

import psutil

from fmlock.core.values import ALIVE, DEAD, MAX_PID, SUSPENDED, UNKNOWN, Liveness, Place, Process
from fmlock.system.processes import ProcessTable, is_thread, linux_place, proc_is_foreign, start_ticks, unlisted

T = TypeVar("T")
_LINUX = sys.platform == "linux"


def _start(process: psutil.Process) -> int:
    # create_time() follows the wall clock on Linux, and would call a live owner dead.
    if _LINUX:
        return start_ticks(process.pid)
    try:  # on macOS it does so only if the clock has stepped since psutil was imported, and this never does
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
    except (psutil.AccessDenied, psutil.ZombieProcess):
        return otherwise


def _macos_boot() -> str:
    import ctypes

    value = ctypes.create_string_buffer(64)
    size = ctypes.c_size_t(len(value))
    ctypes.CDLL(None).sysctlbyname(b"kern.bootsessionuuid", value, ctypes.byref(size), None, ctypes.c_size_t(0))
    return value.value.decode()


class PsutilTable(ProcessTable):
    def __init__(self) -> None:
        if _LINUX:
            self.place = linux_place()
        else:
            # Windows has no boot id; its start tokens are absolute, so a reboot changes those.
            self.place = Place(platform.node(), _macos_boot() if sys.platform == "darwin" else "", "")
        self._blind = _LINUX and proc_is_foreign()

    def pids(self) -> list[int]:
        return psutil.pids()

    def cwd(self, pid: int) -> str:
        try:
            return path if os.path.isdir(path := psutil.Process(pid).cwd()) else ""
        except (psutil.Error, OSError):
            return ""

    def environ(self, pid: int) -> dict[str, str]:
        try:
            return psutil.Process(pid).environ()
        except (psutil.Error, OSError):
            return {}

    def probe(self, pid: int) -> tuple[Liveness, int]:
        if self._blind or not 0 < pid <= MAX_PID:
            return unlisted(pid), 0
        try:
            process = psutil.Process(pid)
            state = _state(process)
            return state, 0 if state == DEAD else _start(process)
        except psutil.ZombieProcess:
            return DEAD, 0
        except (psutil.NoSuchProcess, ProcessLookupError):
            return unlisted(pid), 0
        except (psutil.AccessDenied, OSError):
            return UNKNOWN, 0

    def live_process(self, pid: int) -> Process | None:
        if self._blind or not 0 < pid <= MAX_PID:
            return None
        try:
            process = psutil.Process(pid)
            with process.oneshot():
                if _state(process) == DEAD:
                    return None
                argv: list[str] = _if_permitted(process.cmdline, [])
                while argv and not argv[-1]:  # the padding left by a changed title
                    argv.pop()
                terminal = _if_permitted(process.terminal, None) if sys.platform != "win32" else None
                return Process(
                    pid,
                    process.ppid(),
                    _start(process),
                    process.name(),
                    _if_permitted(process.exe, ""),
                    tuple(argv),
                    (terminal or "").removeprefix("/dev/"),
                )
        except (psutil.Error, OSError):
            return None
