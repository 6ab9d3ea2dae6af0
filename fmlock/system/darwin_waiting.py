"""The Waiter on macOS of the keeper and of a queued session. It sleeps in the kernel, as the one on Linux does."""

import os
import select
import stat
import sys
from collections.abc import Sequence
from typing import TYPE_CHECKING

assert sys.platform == "darwin" or not TYPE_CHECKING  # mypy reads on only for macOS

_FALLBACK_SECONDS = 1.0
_MOST_FILES = 160  # each takes a descriptor, and a process may have only 256


class DarwinWaiter:
    """A folder reports only its entries' coming and going, so each file in it is watched too."""

    def __init__(self, directories: Sequence[str]) -> None:
        self._queue, self._directories = select.kqueue(), directories
        self._own_changes = select.KQ_NOTE_DELETE | select.KQ_NOTE_RENAME | select.KQ_NOTE_REVOKE
        self._changes = self._own_changes | select.KQ_NOTE_WRITE | select.KQ_NOTE_EXTEND
        self._asked: dict[str, None] = {}
        self._open: dict[tuple[int, int, int], int] = {}  # by device, inode and the events wanted
        self._pids: set[int] = set()
        self._misses_a_process = False
        self._follow()

    def watch_file(self, path: str) -> None:
        """Until it is deleted, or for it to appear. Of a folder, only that it stays. Asking again costs nothing."""
        if path not in self._asked:
            self._asked[path] = None
            self._follow()

    def watch_process(self, pid: int) -> None:
        if pid not in self._pids:
            self._pids.add(pid)
            try:
                self._listen(pid, select.KQ_FILTER_PROC, select.KQ_NOTE_EXIT)
            except OSError:  # it has just ended, or a sandbox forbids this
                self._misses_a_process = True

    def wait(self, seconds: float) -> None:
        seconds = min(seconds, _FALLBACK_SECONDS) if self._misses_a_file or self._misses_a_process else seconds
        self._queue.control(None, 64, None if seconds > 2e6 else max(0.0, seconds))
        self._follow()  # before the caller looks, so that no change to a new file falls between

    def close(self) -> None:
        for descriptor in self._open.values():
            os.close(descriptor)
        self._queue.close()

    def _listen(self, subject: int, kind: int, events: int) -> None:
        self._queue.control([select.kevent(subject, kind, select.KQ_EV_ADD | select.KQ_EV_CLEAR, events)], 0, 0)

    def _follow(self) -> None:
        """Watch what is at each path now, and let go of what no longer is."""
        earlier, self._open, self._misses_a_file = self._open, {}, False
        for path in self._asked:
            if os.path.exists(path):
                self._watch(path, self._own_changes if os.path.isdir(path) else self._changes, earlier)
            else:
                self._watch(os.path.dirname(path), self._changes, earlier)
        for folder in self._directories:
            self._watch(folder, self._changes, earlier)
            try:
                for path in (os.path.join(folder, name) for name in os.listdir(folder)):
                    if os.path.isfile(path):
                        self._watch(path, self._changes, earlier)
            except OSError:
                self._misses_a_file = True
        for descriptor in earlier.values():
            os.close(descriptor)

    def _watch(self, path: str, events: int, earlier: dict[tuple[int, int, int], int]) -> None:
        try:
            found = os.stat(path)
            key = (found.st_dev, found.st_ino, events)
            if key in earlier:
                self._open[key] = earlier.pop(key)
            elif len(self._open) >= _MOST_FILES:
                self._misses_a_file = True
            elif key not in self._open and (stat.S_ISREG(found.st_mode) or stat.S_ISDIR(found.st_mode)):
                descriptor = os.open(path, os.O_EVTONLY | os.O_NONBLOCK)
                try:
                    self._listen(descriptor, select.KQ_FILTER_VNODE, events)
                except OSError:
                    os.close(descriptor)
                    raise
                self._open[key] = descriptor
        except FileNotFoundError:
            pass  # its folder has reported that
        except OSError:
            self._misses_a_file = True
