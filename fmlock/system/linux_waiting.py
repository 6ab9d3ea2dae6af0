"""The Waiter on Linux, over inotify and pidfds.

It sleeps in the kernel, fits in a few megabytes and answers at once; watchfiles does none of these.
"""

import ctypes
import errno
import math
import os
import select
import struct
import time
from collections.abc import Callable, Iterator, Sequence

from fmlock.system.wake_pipe import WakePipe

_MODIFY, _ATTRIB, _MOVED_FROM, _MOVED_TO, _CREATE, _DELETE = 0x002, 0x004, 0x040, 0x080, 0x100, 0x200
_DELETE_SELF, _MOVE_SELF, _MASK_ADD = 0x400, 0x800, 0x20000000
_OWN_CHANGES, _NEW_ENTRIES = _DELETE_SELF | _MOVE_SELF, _MOVED_TO | _CREATE
_CHANGES = _MODIFY | _MOVED_FROM | _DELETE | _NEW_ENTRIES | _OWN_CHANGES
_EVENT = struct.Struct("iIII")  # the watch, the mask, a cookie, and the length of the name that follows
_PIDFD_OPEN = 434  # by number, since a Python built for old kernels, like conda-forge's, has no os.pidfd_open
_UNSEEN_PROCESS_SECONDS = 5.0


class LinuxWaiter:
    """A `Waiter` over inotify and pidfds.

    Out of inotify instances, or on an old kernel, `wait` returns every `poll_seconds`.
    """

    def __init__(self, folders: Sequence[str], matters: Callable[[str], bool], poll_seconds: float) -> None:
        libc = self._libc = ctypes.CDLL(None, use_errno=True)
        self._matters, self._poll_seconds, self._max_wait = matters, poll_seconds, math.inf
        self._poll = select.poll()  # type: ignore[attr-defined, unused-ignore]
        self._pids: set[int] = set()  # those that have ended stay, so that a zombie is not watched again
        self._exits: set[int] = set()  # a descriptor for each that has not
        self._any_name_watches: set[int] = set()  # the watches of `watch_file`, to which every name matters
        self._changes = libc.inotify_init1(os.O_NONBLOCK | os.O_CLOEXEC)  # type: ignore[attr-defined, unused-ignore]
        if min((self._add_watch(each, _CHANGES | _ATTRIB) for each in folders), default=0) < 0:
            self._max_wait = poll_seconds
        if self._changes >= 0:
            self._listen(self._changes)
        self._pipe = WakePipe()
        self._listen(self._pipe.descriptor)

    def watch_file(self, path: str) -> None:
        if not os.path.exists(path):
            self._any_name_watches.add(self._add_watch(os.path.dirname(path), _NEW_ENTRIES))
        else:
            self._add_watch(path, _OWN_CHANGES if os.path.isdir(path) else _CHANGES)

    def watch_process(self, pid: int) -> None:
        if pid in self._pids:
            return
        self._pids.add(pid)
        if (descriptor := self._libc.syscall(_PIDFD_OPEN, pid, 0)) >= 0:
            self._exits.add(descriptor)
            self._listen(descriptor)
        elif ctypes.get_errno() == errno.ESRCH:  # it has just ended, or is in another PID namespace
            self._max_wait = min(self._max_wait, _UNSEEN_PROCESS_SECONDS)
            self.interrupt()
        else:
            self._max_wait = min(self._max_wait, self._poll_seconds)

    def interrupt(self) -> None:
        self._pipe.ring()

    def wait(self, seconds: float) -> bool:
        until = time.monotonic() + min(seconds, self._max_wait)
        while True:
            left = max(0.0, until - time.monotonic())
            ready = {descriptor for descriptor, _ in self._poll.poll(None if left > 2e6 else left * 1000)}
            masks = list(self._read_changes()) if self._changes in ready else []
            if self._pipe.descriptor in ready:
                self._pipe.clear()
            for descriptor in ready & self._exits:
                self._exits.remove(descriptor)
                self._poll.unregister(descriptor)
                os.close(descriptor)
            if masks or ready != {self._changes} or not left:
                return any(mask & (_DELETE | _DELETE_SELF) for mask in masks)

    def close(self) -> None:
        self._pipe.close()
        for descriptor in self._exits:
            os.close(descriptor)
        if self._changes >= 0:
            os.close(self._changes)

    def _listen(self, descriptor: int) -> None:
        self._poll.register(descriptor, select.POLLIN)  # type: ignore[attr-defined, unused-ignore]

    def _add_watch(self, path: str, mask: int) -> int:
        """Add an inotify watch, and return its number, which is negative if the kernel refuses."""
        return int(self._libc.inotify_add_watch(self._changes, os.fsencode(path), mask | _MASK_ADD))

    def _read_changes(self) -> Iterator[int]:
        """Read inotify's events, and yield the masks of those that matter.

        An event without a name is of a watched path itself, or an overflow.
        """
        data, offset = os.read(self._changes, 65536), 0
        while offset < len(data):
            watch, mask, _, length = _EVENT.unpack_from(data, offset)
            offset += _EVENT.size + length
            name = os.fsdecode(data[offset - length : offset].rstrip(b"\0"))
            if not name or watch in self._any_name_watches or self._matters(name):
                yield mask
