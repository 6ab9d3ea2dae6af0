"""What macOS says of itself and its processes, through the calls of <sys/sysctl.h> and <libproc.h>.

An agent's Seatbelt sandbox refuses some of them. A refusal is an empty answer here, never an error.
The fast path uses this too, so it imports no library and nothing else of fmlock's.
"""

import ctypes
import os

STOPPED, ZOMBIE = 4, 5
_CTL_KERN, _KERN_PROC, _KERN_PROC_PID, _KERN_PROCARGS2 = 1, 14, 1, 49
_ALL_PIDS, _PPID_ONLY = 1, 6
_PIDTBSDINFO, _PIDVNODEPATHINFO, _PIDFDPIPEINFO = 3, 9, 6
_libc = ctypes.CDLL(None)


# The size of each structure and the offsets of its fields, which are the same on Intel and Arm.
_KINFO_PROC = {"size": 648, "pid": 40, "parent": 560, "state": 36, "start": 0, "name": 243, "terminal": 572}
_PROC_BSDINFO = {"size": 136, "pid": 12, "parent": 16, "state": 4, "start": 120, "name": 48, "terminal": 108}
_VNODEPATHINFO_SIZE, _CWD_AT = 2352, 152
_PIPE_FDINFO_SIZE, _PIPE_HANDLE_AT = 184, 160


class ProcessRow:
    """One process, from the structure in `data`."""

    def __init__(self, data: bytes, layout: dict[str, int]) -> None:
        self.pid, self.parent, self.terminal = (_number(data, layout[name]) for name in ("pid", "parent", "terminal"))
        self.state, self.name = data[layout["state"]], _text(data[layout["name"] :][:16])
        # In milliseconds of the wall clock as it stood then, which a later step does not change.
        # Rounded as it is from psutil's float, since stored tokens came from that.
        seconds = _number(data, layout["start"], 8) + _number(data, layout["start"] + 8) / 1_000_000
        self.start = round(seconds * 1000)


def _number(data: bytes, at: int, size: int = 4) -> int:
    return int.from_bytes(data[at : at + size], "little")


def _text(data: bytes) -> str:
    return os.fsdecode(data.partition(b"\0")[0])


def _sysctl(name: tuple[int, ...], room: int = 0) -> bytes:
    """The value of a sysctl, or empty on failure. Without `room`, the kernel is first asked for the size."""
    mib, size, nothing = (ctypes.c_int * len(name))(*name), (ctypes.c_size_t * 1)(room), ctypes.c_size_t(0)
    if not room and _libc.sysctl(mib, len(name), None, size, None, nothing):
        return b""
    data = ctypes.create_string_buffer(size[0])
    return b"" if _libc.sysctl(mib, len(name), data, size, None, nothing) else data.raw[: size[0]]


def _pid_info(pid: int, flavour: int, size: int, argument: int = 0) -> bytes:
    data = ctypes.create_string_buffer(size)
    return data.raw if _libc.proc_pidinfo(pid, flavour, ctypes.c_uint64(argument), data, size) == size else b""


def boot_id() -> str:
    """The id of this boot. Empty in a sandbox."""
    boot = ctypes.create_string_buffer(64)
    _libc.sysctlbyname(b"kern.bootsessionuuid", boot, (ctypes.c_size_t * 1)(len(boot)), None, ctypes.c_size_t(0))
    return boot.value.decode()


def machine_id() -> str:
    """The hardware's id, which neither the network nor a sandbox changes."""
    machine = ctypes.create_string_buffer(16)
    known = not _libc.gethostuuid(machine, (ctypes.c_long * 2)(1, 0)) and any(machine.raw)
    return machine.raw.hex()[:12] if known else ""


def row(pid: int) -> ProcessRow | None:
    """The process's row in the process table, from sysctl or else libproc. None if neither shows it.

    Only sysctl shows other users' processes, and only libproc answers in Gemini's sandbox.
    """
    layout, data = _KINFO_PROC, _sysctl((_CTL_KERN, _KERN_PROC, _KERN_PROC_PID, pid), _KINFO_PROC["size"])
    if not data:
        layout, data = _PROC_BSDINFO, _pid_info(pid, _PIDTBSDINFO, _PROC_BSDINFO["size"], argument=1)  # zombies too
    return found if len(data) == layout["size"] and (found := ProcessRow(data, layout)).pid == pid else None


def is_understood() -> bool:
    """Is this very process described rightly? If not, the structures are not the ones that we know."""
    own = row(os.getpid())
    return own is not None and own.parent == os.getppid() and own.start > 0


def arguments(pid: int) -> tuple[list[str], list[str]]:
    """The process's argv and its variables. The system's own programs, such as /bin/sh, show no variables."""
    data = _sysctl((_CTL_KERN, _KERN_PROCARGS2, pid))
    # The count, the path that was run, some padding, and then the strings.
    count, words = _number(data, 0), os.fsdecode(data[4:].partition(b"\0")[2].lstrip(b"\0")).split("\0")
    return words[:count], words[count:]


def executable(pid: int) -> str:
    path = ctypes.create_string_buffer(4096)
    return _text(path.raw) if _libc.proc_pidpath(pid, path, len(path)) > 0 else ""


def cwd(pid: int) -> str:
    return _text(_pid_info(pid, _PIDVNODEPATHINFO, _VNODEPATHINFO_SIZE)[_CWD_AT:])


def pids(*, parent: int = 0) -> list[int]:
    """The pids of all processes, or of the children of `parent`."""
    kind = _PPID_ONLY if parent else _ALL_PIDS
    room = max(0, _libc.proc_listpids(kind, parent, None, 0)) // 4 + 64  # some may start meanwhile
    found = (ctypes.c_int * room)()
    return [pid for pid in found[: max(0, _libc.proc_listpids(kind, parent, found, 4 * room)) // 4] if pid]


def pipe(pid: int, descriptor: int) -> int:
    """A number that identifies the end of a pipe which the process has open at `descriptor`, or 0."""
    data = ctypes.create_string_buffer(_PIPE_FDINFO_SIZE)
    whole = _libc.proc_pidfdinfo(pid, descriptor, _PIDFDPIPEINFO, data, len(data)) == len(data)
    return _number(data.raw, _PIPE_HANDLE_AT, 8) if whole else 0
