"""Waiting for a change in a folder or the end of a process."""

import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Protocol

# How often a waiter returns unasked, when the kernel refuses to tell it of some change.
_URGENT_POLL_SECONDS, _POLL_SECONDS = 0.3, 5.0


class Waiter(Protocol):
    """Sleeps until a watched file changes or a watched process ends.

    Only `interrupt` may be called from another thread.
    """

    def watch_file(self, path: str) -> None:
        """Watch a file until it is deleted, or a missing file for its creation.

        Of a folder, only its removal or renaming is watched. Asking again costs nothing.
        """

    def watch_process(self, pid: int) -> None:
        """Watch for the process to end, which it may have already. Asking again costs nothing."""

    def interrupt(self) -> None:
        """End the present wait, or else the next. After `close` it does nothing."""

    def wait(self, seconds: float) -> bool:
        """Sleep until something changes, for at most `seconds`, and return whether a watched file was deleted.

        Beyond that, a return only means "look again".
        """

    def close(self) -> None: ...


def open_waiter(folders: Sequence[str], matters: Callable[[str], bool] = bool, *, is_urgent: bool = True) -> Waiter:
    """A waiter for those files directly in `folders` whose name `matters`. It misses no change after this call.

    It sleeps in the kernel on Linux and macOS. One that has to poll does so less often unless a change `is_urgent`.
    """
    poll_seconds = _URGENT_POLL_SECONDS if is_urgent else _POLL_SECONDS
    if sys.platform == "linux":
        with suppress(ImportError):  # some builds of Python lack ctypes
            from fmlock.system.linux_waiting import LinuxWaiter

            return LinuxWaiter(folders, matters, poll_seconds)
    if sys.platform == "darwin":
        from fmlock.system.darwin_waiting import DarwinWaiter

        return DarwinWaiter(folders, matters)
    from fmlock.system.library_waiting import LibraryWaiter

    return LibraryWaiter(folders, matters, is_urgent=is_urgent)
