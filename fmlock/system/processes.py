"""The process table's interface, and its Linux form, which reads /proc."""

import os
import sys
from collections.abc import Callable, Iterable, Iterator

from fmlock.core.values import ALIVE, DEAD, MAX_PID, SUSPENDED, UNKNOWN, Liveness, PidScope, Process, ProcessRef


class ProcessTable:
    """What can be learned about this machine's processes.

    A subclass supplies `place`, `pids`, `environ`, `cwd`, `probe` and `live_process`.
    """

    place: PidScope
    checks_parents_age = True

    def pids(self) -> list[int]:
        raise NotImplementedError

    def cwd(self, pid: int) -> str:
        """The process's present working directory. Empty if that was deleted or cannot be seen."""
        raise NotImplementedError

    def environ(self, pid: int) -> dict[str, str]:
        """The variables with which the process was started. Empty if they cannot be seen."""
        raise NotImplementedError

    def probe(self, pid: int) -> tuple[Liveness, int]:
        """The liveness of whatever has this pid now, and its start token (0 if dead or unknown)."""
        raise NotImplementedError

    def live_process(self, pid: int) -> Process | None:
        """A description of the process, or None if it is dead or cannot be seen."""
        raise NotImplementedError

    def children(self) -> Callable[[int], list[int]]:
        """A function from a pid to its children's pids, valid for this moment."""
        found: dict[int, list[int]] = {}
        for pid in self.pids():
            found.setdefault(self._parent(pid), []).append(pid)
        return lambda pid: found.get(pid, [])

    def _parent(self, pid: int) -> int:
        return process.parent if (process := self.live_process(pid)) else 0

    def descendants(self, pids: list[int]) -> list[int]:
        """The pids of all descendants of these processes, parents first."""
        children, found = self.children(), dict[int, None]()
        waiting = list(pids)
        for pid in waiting:  # the list grows during the loop
            new = [child for child in children(pid) if child not in found]
            found.update(dict.fromkeys(new))
            waiting += new
        return list(found)

    def shares_our_output(self, pid: int) -> bool:
        """Does its output go into the same pipe as this process's? Only a table that hides variables need know."""
        return False

    def ref(self, pid: int) -> ProcessRef:
        """A reference to the process that has this pid, which a later reuse of the pid does not match."""
        return ProcessRef(pid, self.probe(pid)[1], self.place)

    def liveness(self, ref: ProcessRef) -> Liveness:
        """Whether the recorded process is alive, suspended or dead. Unknown if it cannot be seen from here."""
        if not ref.place.same_pids(self.place):
            if ref.place.may_be_same_mac(self.place) and (found := self.probe(ref.pid))[1] == ref.start > 0:
                return found[0]
            return DEAD if ref.place.is_other_boot_of(self.place) else UNKNOWN
        state, start = self.probe(ref.pid)
        return state if state == UNKNOWN or start == ref.start else DEAD

    def ancestry(self, pid: int) -> Iterator[Process]:
        """The process `pid`, then its parents, however many."""
        seen = set()
        process = self.live_process(pid)
        while process and process.pid not in seen:
            seen.add(process.pid)
            yield process
            parent = self.live_process(process.parent)
            # A parent younger than its child is an unrelated process with a reused pid.
            is_stranger = parent and self.checks_parents_age and parent.start > process.start
            process = None if is_stranger else parent

    def is_below(self, pid: int, *others: ProcessRef | None) -> bool:
        """Is `pid` one of these processes, or a descendant of one?"""
        return any(each.ref(self.place).is_same(other) for each in self.ancestry(pid) for other in others)


def variables(entries: Iterable[str]) -> dict[str, str]:
    """Parse `NAME=value` entries into a dict."""
    return {name: value for name, sign, value in (each.partition("=") for each in entries) if sign}


def unlisted(pid: int) -> Liveness:
    """The liveness of a pid that the table does not show. `hidepid` hides live processes, so ask the kernel."""
    if sys.platform == "win32" or not 0 < pid <= MAX_PID:
        return DEAD  # on Windows signal 0 would send Ctrl-C
    try:
        os.kill(pid, 0)
    except ProcessLookupError:
        return DEAD
    except OSError:
        pass
    return UNKNOWN


def _read(path: str, limit: int = 4096) -> bytes:
    try:
        descriptor = os.open(path, os.O_RDONLY)
        try:
            return os.read(descriptor, limit)
        finally:
            os.close(descriptor)
    except OSError:
        return b""


def _link(path: str) -> str:
    try:
        return os.readlink(path)
    except OSError:
        return ""


def linux_place() -> PidScope:
    """The scope in which this process's pids are valid: the host, the boot id and the PID namespace."""
    # Images and clones share a machine id, and unrelated machines a name; one host has both.
    machine = _read("/etc/machine-id").decode("ascii", "ignore").strip()
    host = f"{os.uname().nodename}/{machine[:12]}"  # type: ignore[attr-defined, unused-ignore]
    boot = _read("/proc/sys/kernel/random/boot_id").decode().strip()
    return PidScope(host, boot, _link("/proc/self/ns/pid"))


def proc_is_foreign() -> bool:
    """Does /proc belong to another PID namespace? Its numbers then describe unrelated processes."""
    return _link("/proc/self") != str(os.getpid())


def is_thread(pid: int) -> bool:
    """Is this the id of a thread, and not of a process?"""
    return _stat(pid)[1][_EXIT_SIGNAL : _EXIT_SIGNAL + 1] == [b"-1"]


def start_ticks(pid: int) -> int:
    """When the process started, in clock ticks since boot. Raises ProcessLookupError."""
    if not (fields := _stat(pid)[1]):
        raise ProcessLookupError
    return int(fields[_START])


# Positions in /proc/PID/stat, counted from the field after the name.
_STATE, _PARENT, _TERMINAL, _THREADS, _START, _EXIT_SIGNAL = 0, 1, 4, 17, 19, 35


def _stat(pid: int) -> tuple[bytes, list[bytes]]:
    """The process's name and the fields after it, from /proc/PID/stat. Both are empty if it cannot be read."""
    head, _, tail = _read(f"/proc/{pid}/stat").rpartition(b")")
    return head.partition(b"(")[2], tail.split(None, _EXIT_SIGNAL + 1)


def _state(fields: list[bytes]) -> Liveness:
    # A process whose main thread alone has exited also shows as a zombie. A thread's id is no process.
    if (fields[_STATE] in b"ZX" and int(fields[_THREADS]) <= 1) or fields[_EXIT_SIGNAL] == b"-1":
        return DEAD
    return SUSPENDED if fields[_STATE] == b"T" else ALIVE


def _terminal(device: int) -> str:
    """The name of the terminal with this device number, or empty."""
    major, minor = os.major(device), os.minor(device)  # type: ignore[attr-defined, unused-ignore]
    if 136 <= major <= 143:
        return f"pts/{(major - 136) * 256 + minor}"
    return f"tty{minor}" if major == 4 else ""


class ProcTable(ProcessTable):
    """The process table as Linux's /proc shows it."""

    def __init__(self) -> None:
        self.place = linux_place()
        self._proc_is_foreign = proc_is_foreign()

    def pids(self) -> list[int]:
        return [] if self._proc_is_foreign else [int(name) for name in os.listdir("/proc") if name.isdigit()]

    def cwd(self, pid: int) -> str:
        path = _link(f"/proc/{pid}/cwd")
        return path if os.path.isdir(path) else ""

    def environ(self, pid: int) -> dict[str, str]:
        return variables(os.fsdecode(_read(f"/proc/{pid}/environ", 1 << 20)).split("\0"))

    def _parent(self, pid: int) -> int:
        return int(fields[_PARENT]) if (fields := _stat(pid)[1]) else 0

    def probe(self, pid: int) -> tuple[Liveness, int]:
        fields = [] if self._proc_is_foreign else _stat(pid)[1]
        if not fields:
            return unlisted(pid), 0
        state = _state(fields)
        return state, 0 if state == DEAD else int(fields[_START])

    def live_process(self, pid: int) -> Process | None:
        name, fields = _stat(pid)
        if self._proc_is_foreign or not fields or _state(fields) == DEAD:
            return None
        argv = os.fsdecode(_read(f"/proc/{pid}/cmdline", 1 << 16)).rstrip("\0")
        return Process(
            pid=pid,
            parent=int(fields[_PARENT]),
            start=int(fields[_START]),
            name=os.fsdecode(name),
            executable=_link(f"/proc/{pid}/exe").removesuffix(" (deleted)"),
            argv=tuple(argv.split("\0")) if argv else (),
            terminal=_terminal(int(fields[_TERMINAL])),
        )
