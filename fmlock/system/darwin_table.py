"""The process table on macOS. Unlike psutil, it works in the agents' sandboxes and costs a hook little."""

import os
from collections.abc import Callable

from fmlock.core.values import ALIVE, DEAD, MAX_PID, SUSPENDED, Liveness, PidScope, Process
from fmlock.system import darwin
from fmlock.system.processes import ProcessTable, unlisted, variables


def mac_place() -> PidScope:
    """The scope in which this Mac's pids are valid: its host name, boot id and hardware id."""
    host = os.uname().nodename  # type: ignore[attr-defined, unused-ignore]
    return PidScope(host, darwin.boot_id(), "", darwin.machine_id())


def _terminal(device: int) -> str:
    """The name of the terminal with this device number, or empty."""
    name = f"ttys{device & 0xFFFFFF:03}"
    try:
        return name if os.stat(f"/dev/{name}").st_rdev == device else ""  # type: ignore[attr-defined, unused-ignore]
    except OSError:
        return ""


class DarwinTable(ProcessTable):
    """The process table as sysctl and libproc show it."""

    # A start token is a time of day, so a clock step back makes a parent seem younger than its child.
    # The check is not needed, since an orphan gets a new parent.
    checks_parents_age = False

    def __init__(self) -> None:
        self.place = mac_place()

    def pids(self) -> list[int]:
        return darwin.pids()

    def children(self) -> Callable[[int], list[int]]:
        return lambda pid: darwin.pids(parent=pid)

    def shares_our_output(self, pid: int) -> bool:
        return bool(ours := darwin.pipe(os.getpid(), 1)) and ours in (darwin.pipe(pid, 1), darwin.pipe(pid, 2))

    def cwd(self, pid: int) -> str:
        return path if os.path.isdir(path := darwin.cwd(pid)) else ""

    def environ(self, pid: int) -> dict[str, str]:
        return variables(darwin.arguments(pid)[1])

    def probe(self, pid: int) -> tuple[Liveness, int]:
        if not (0 < pid <= MAX_PID and (row := darwin.row(pid))):
            return unlisted(pid), 0
        if row.state == darwin.ZOMBIE:
            return DEAD, 0
        return SUSPENDED if row.state == darwin.STOPPED else ALIVE, row.start

    def live_process(self, pid: int) -> Process | None:
        if not (0 < pid <= MAX_PID and (row := darwin.row(pid))) or row.state == darwin.ZOMBIE:
            return None
        argv = darwin.arguments(pid)[0]
        while argv and not argv[-1]:  # the padding left by a changed title
            argv.pop()
        return Process(
            pid=pid,
            parent=row.parent,
            start=row.start,
            name=row.name,
            executable=darwin.executable(pid),
            argv=tuple(argv),
            terminal=_terminal(row.terminal),
        )
