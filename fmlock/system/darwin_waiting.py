"""The Waiter on macOS, over kqueue. It sleeps in the kernel, as the one on Linux does."""

import os
import select
import stat
import sys
import time
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

from fmlock.system.wake_pipe import WakePipe

assert sys.platform == "darwin" or not TYPE_CHECKING  # mypy checks the rest only for macOS

_FALLBACK_SECONDS = 1.0
_MAX_FILES = 160  # each takes a descriptor, and a process may have only 256


class DarwinWaiter:
    """A `Waiter` over kqueue.

    A folder reports only that some entry came or went, so its files are watched too and its listings compared.
    """

    def __init__(self, folders: Sequence[str], matters: Callable[[str], bool]) -> None:
        self._queue, self._folders, self._matters = select.kqueue(), folders, matters
        self._pipe = WakePipe()
        self._queue.control([select.kevent(self._pipe.descriptor, select.KQ_FILTER_READ, select.KQ_EV_ADD, 0)], 0, 0)
        self._own_changes = select.KQ_NOTE_DELETE | select.KQ_NOTE_RENAME | select.KQ_NOTE_REVOKE
        self._changes = self._own_changes | select.KQ_NOTE_WRITE | select.KQ_NOTE_EXTEND
        self._requested_paths: dict[str, None] = {}
        self._open: dict[tuple[int, int, int], int] = {}  # by device, inode and the events wanted
        self._open_folders: set[int] = set()  # among those descriptors
        self._inodes: dict[str, int] = {}  # of all that is watched and exists, by path
        self._pids: set[int] = set()
        self._misses_a_process = False
        self._refresh_watches()
        self._reported = self._inodes  # as they were before the caller's last look

    def watch_file(self, path: str) -> None:
        if path not in self._requested_paths:
            self._requested_paths[path] = None
            self._refresh_watches()
            if path in self._inodes:
                self._reported.setdefault(path, self._inodes[path])

    def watch_process(self, pid: int) -> None:
        if pid not in self._pids:
            self._pids.add(pid)
            try:
                self._listen(pid, select.KQ_FILTER_PROC, select.KQ_NOTE_EXIT)
            except OSError:  # it has just ended, or a sandbox forbids this
                self._misses_a_process = True
                self.interrupt()

    def interrupt(self) -> None:
        self._pipe.ring()

    def wait(self, seconds: float) -> bool:
        began = time.monotonic()
        while True:
            limit = min(seconds, _FALLBACK_SECONDS) if self._misses_a_file or self._misses_a_process else seconds
            left = max(0.0, began + limit - time.monotonic())
            events = self._queue.control(None, 64, None if left > 2e6 else left)
            if any(each.filter == select.KQ_FILTER_READ for each in events):
                self._pipe.clear()
            only_folders = events and all(
                each.filter == select.KQ_FILTER_VNODE and each.ident in self._open_folders for each in events
            )
            self._refresh_watches()  # before the caller looks, so that no change to a new file falls between
            if self._inodes != self._reported or not only_folders or not left:
                earlier, self._reported = self._reported, self._inodes
                return not earlier.keys() <= self._inodes.keys()

    def close(self) -> None:
        self._pipe.close()
        for descriptor in self._open.values():
            os.close(descriptor)
        self._queue.close()

    def _listen(self, subject: int, kind: int, events: int) -> None:
        self._queue.control([select.kevent(subject, kind, select.KQ_EV_ADD | select.KQ_EV_CLEAR, events)], 0, 0)

    def _refresh_watches(self) -> None:
        """Watch the file that is at each path at this moment, and stop watching those that were replaced or removed."""
        earlier, self._open, self._misses_a_file = self._open, {}, False
        self._open_folders, self._inodes = set(), {}
        for path in self._requested_paths:
            if os.path.exists(path):
                self._watch(path, self._own_changes if os.path.isdir(path) else self._changes, earlier)
            else:
                self._watch(os.path.dirname(path), self._changes, earlier)
        for folder in self._folders:
            self._watch(folder, self._changes, earlier)
            try:
                for path in (os.path.join(folder, name) for name in filter(self._matters, os.listdir(folder))):
                    if os.path.isdir(path):
                        self._inodes.setdefault(path, 0)  # only that it is there
                    else:
                        self._watch(path, self._changes, earlier)
            except OSError:
                self._misses_a_file = True
        for descriptor in earlier.values():
            os.close(descriptor)

    def _watch(self, path: str, events: int, earlier: dict[tuple[int, int, int], int]) -> None:
        """Watch one path for `events`, reusing its descriptor from `earlier` if the file is the same."""
        try:
            found = os.stat(path)
            key, self._inodes[path] = (found.st_dev, found.st_ino, events), found.st_ino
            if key in earlier:
                self._open[key] = earlier.pop(key)
            elif len(self._open) >= _MAX_FILES:
                self._misses_a_file = True
            elif key not in self._open and (stat.S_ISREG(found.st_mode) or stat.S_ISDIR(found.st_mode)):
                descriptor = os.open(path, os.O_EVTONLY | os.O_NONBLOCK)
                try:
                    self._listen(descriptor, select.KQ_FILTER_VNODE, events)
                except OSError:
                    os.close(descriptor)
                    raise
                self._open[key] = descriptor
            if key in self._open and stat.S_ISDIR(found.st_mode):
                self._open_folders.add(self._open[key])
        except FileNotFoundError:
            pass  # its folder has reported that
        except OSError:
            self._misses_a_file = True
