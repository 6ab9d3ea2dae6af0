"""The Waiter where fmlock has none of its own, as on Windows: watchfiles and psutil, each in a thread."""

import os
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress

import psutil
import watchfiles

# How often the library looks at the events it has gathered. Events this close together come back as one.
_STEP_MS, _SLOW_STEP_MS = 20, 500
_UNWATCHED_SECONDS = 1.0


class LibraryWaiter:
    """A `Waiter` whose threads set an event at each file change or process exit."""

    def __init__(self, folders: Sequence[str], matters: Callable[[str], bool], *, is_urgent: bool) -> None:
        self._step = _STEP_MS if is_urgent else _SLOW_STEP_MS
        self._news, self._deletion, self._closed = threading.Event(), threading.Event(), threading.Event()
        self._max_wait = threading.TIMEOUT_MAX
        self._pids: set[int] = set()
        # Started at the first wait, since a look that finds news at once should not share the processor with it.
        self._unstarted = (
            threading.Thread(target=self._listen, args=(folders, matters), daemon=True) if folders else None
        )

    def _listen(self, folders: Sequence[str], matters: Callable[[str], bool]) -> None:
        """Run watchfiles until `close`, and restart it whenever it fails."""
        polling = False  # left to itself, the library polls on every WSL kernel, and misses changes
        while not self._closed.is_set():
            self._listening = False
            # A file name that is not UTF-8 is enough to make the library raise.
            with suppress(OSError, RuntimeError, ValueError):
                for changes in watchfiles.watch(
                    *folders,
                    watch_filter=lambda _, path: matters(os.path.basename(path)),
                    debounce=self._step,
                    step=self._step,
                    stop_event=self,
                    force_polling=polling,
                    recursive=False,
                ):
                    if any(change == watchfiles.Change.deleted for change, _ in changes):
                        self._deletion.set()
                    self.interrupt()
            polling = not (self._listening or polling)  # for when inotify instances have run out
            self.interrupt()
            self._closed.wait(_UNWATCHED_SECONDS)

    def is_set(self) -> bool:
        """Tell watchfiles, which takes this object as its stop event, whether the waiter is closed.

        Its first call shows that it is listening. That ends a wait, since a change after our caller's scan may have
        been missed.
        """
        if not self._listening:
            self._listening = True
            self.interrupt()
        return self._closed.is_set()

    def watch_file(self, path: str) -> None:
        self._max_wait = _UNWATCHED_SECONDS  # the library takes no more paths once it listens

    def watch_process(self, pid: int) -> None:
        if pid not in self._pids:
            self._pids.add(pid)
            threading.Thread(target=self._await_exit, args=(pid,), daemon=True).start()

    def _await_exit(self, pid: int) -> None:
        with suppress(psutil.Error, OSError):
            psutil.Process(pid).wait()
        self.interrupt()

    def interrupt(self) -> None:
        self._news.set()

    def wait(self, seconds: float) -> bool:
        if self._unstarted:
            self._unstarted.start()
            self._unstarted = None
        if self._news.wait(min(seconds, self._max_wait)):
            self._news.clear()
        was_deleted = self._deletion.is_set()
        self._deletion.clear()
        return was_deleted

    def close(self) -> None:
        self._closed.set()
