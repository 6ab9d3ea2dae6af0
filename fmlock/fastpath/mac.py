"""The fast path's view of the processes of macOS."""

import os

from fmlock.fastpath.machine import Machine, need
from fmlock.system import darwin


class Mac(Machine):
    """A `Machine` that reads processes from macOS's system calls in place of /proc."""

    def __init__(self) -> None:
        need(darwin.is_understood())

    def variable(self, name: str, default: str = "") -> str:
        return os.environ.get(name, default)

    def place(self) -> tuple[str, str]:
        return darwin.boot_id(), ""

    def process(self, pid: int) -> tuple[int, int] | None:
        row = darwin.row(pid)
        return (row.parent, row.start) if row and row.state != darwin.ZOMBIE else None

    def command(self, pid: int) -> list[str]:
        row = darwin.row(pid)
        return [row.name, darwin.executable(pid), *darwin.arguments(pid)[0]] if row else []
