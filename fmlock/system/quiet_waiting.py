"""Which Waiter serves a process that may wait for hours."""

import sys
from collections.abc import Callable, Sequence
from typing import Protocol


class QuietWaiter(Protocol):
    def watch_file(self, path: str) -> None: ...
    def watch_process(self, pid: int) -> None: ...
    def wait(self, seconds: float) -> None: ...
    def close(self) -> None: ...


def quiet_waiter(directories: Sequence[str], matters: Callable[[str], bool] = bool, *, is_urgent: bool) -> QuietWaiter:
    """One that sleeps in the kernel. Failing that, the library's, which is slowed down unless a change is urgent."""
    if sys.platform == "linux":
        from fmlock.system.linux_waiting import LinuxWaiter

        return LinuxWaiter(directories)
    if sys.platform == "darwin":
        from fmlock.system.darwin_waiting import DarwinWaiter

        return DarwinWaiter(directories)
    from fmlock.system.waiting import Waiter

    return Waiter(directories, matters, is_urgent=is_urgent)
