"""The Waiter on Linux of the keeper and of a queued session.

It sleeps in the kernel, fits in a few megabytes and answers at once; the library does none of these.
"""

import ctypes
import os
import select
from collections.abc import Sequence

# IN_MODIFY, IN_MOVED_FROM, IN_MOVED_TO, IN_CREATE, IN_DELETE, IN_DELETE_SELF and IN_MOVE_SELF.
_CHANGES = 0x002 | 0x040 | 0x080 | 0x100 | 0x200 | 0x400 | 0x800
_OWN_CHANGES, _NEW_ENTRIES, _IN_MASK_ADD = 0x400 | 0x800, 0x080 | 0x100, 0x20000000
_FALLBACK_SECONDS = 5.0
_PIDFD_OPEN = 434  # by number, since a Python built for old kernels, like conda-forge's, has no os.pidfd_open


class LinuxWaiter:
    def __init__(self, directories: Sequence[str]) -> None:
        libc = self._libc = ctypes.CDLL(None)
        self._poll = select.poll()  # type: ignore[attr-defined, unused-ignore]
        self._processes: dict[int, int] = {}  # by descriptor
        self._changes = libc.inotify_init1(os.O_NONBLOCK | os.O_CLOEXEC)  # type: ignore[attr-defined, unused-ignore]
        # Out of inotify instances, or on an old kernel, it looks every few seconds instead.
        self._deaf = any(libc.inotify_add_watch(self._changes, os.fsencode(each), _CHANGES) < 0 for each in directories)
        if self._changes >= 0:
            self._poll.register(self._changes, select.POLLIN)  # type: ignore[attr-defined, unused-ignore]

    def watch_file(self, path: str) -> None:
        """Until it is deleted, or for it to appear. Of a folder, only that it stays. Asking again costs nothing."""
        mask = _OWN_CHANGES if os.path.isdir(path) else _CHANGES
        if not os.path.exists(path):
            path, mask = os.path.dirname(path), _NEW_ENTRIES
        self._libc.inotify_add_watch(self._changes, os.fsencode(path), mask | _IN_MASK_ADD)

    def watch_process(self, pid: int) -> None:
        if pid in self._processes.values():
            return
        if (descriptor := self._libc.syscall(_PIDFD_OPEN, pid, 0)) >= 0:
            self._processes[descriptor] = pid
            self._poll.register(descriptor, select.POLLIN)  # type: ignore[attr-defined, unused-ignore]
        else:
            self._deaf = True

    def wait(self, seconds: float) -> None:
        seconds = min(seconds, _FALLBACK_SECONDS) if self._deaf else seconds
        for descriptor, _ in self._poll.poll(None if seconds > 2e6 else max(0.0, seconds) * 1000):
            if descriptor == self._changes:
                os.read(descriptor, 65536)
            else:  # it stays readable, and stays on record so that a zombie is not watched again
                self._poll.unregister(descriptor)

    def close(self) -> None:
        for descriptor in [*self._processes, *[self._changes] * (self._changes >= 0)]:
            os.close(descriptor)
