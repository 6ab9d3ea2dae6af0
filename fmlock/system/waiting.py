"""Waiting for a change in a directory or the end of a process. A return only means "look again"."""

import os
import threading
import time
from collections.abc import Callable, Sequence

import psutil
from watchfiles._rust_notify import RustNotify

# How often the library looks at the events it has gathered. Events this close together come back as one.
_STEP_MS = 20
_POLL_MS = 300
_DEAF_SECONDS = 1.0


class Waiter:
    """Watches from the moment it is made, so nothing falls between a scan and the wait that follows it."""

    def __init__(self, directories: Sequence[str], matters: Callable[[str], bool] = bool) -> None:
        self._matters = matters
        self._interrupted = threading.Event()
        self._pids: set[int] = set()
        self._directories = list(directories)
        self._notify = self._listen()

    def _listen(self) -> RustNotify | None:
        # RustNotify is the documented layer under `watchfiles.watch`, which would start only at the first wait.
        for polling in (False, True):  # the second is for when inotify instances have run out
            try:
                return RustNotify(self._directories, False, polling, _POLL_MS, False, False)
            except (OSError, RuntimeError, ValueError):
                continue
        return None

    def watch_process(self, pid: int) -> None:
        if pid not in self._pids:
            self._pids.add(pid)
            threading.Thread(target=self._await_exit, args=(pid,), daemon=True).start()

    def _await_exit(self, pid: int) -> None:
        try:
            psutil.Process(pid).wait()
        except psutil.Error:
            pass
        self.interrupt()

    def interrupt(self) -> None:
        self._interrupted.set()

    def wait(self, seconds: float) -> None:
        deadline = time.monotonic() + seconds
        while (left := deadline - time.monotonic()) > 0:
            if self._notify is None:
                self._interrupted.wait(min(left, _DEAF_SECONDS))
                self._interrupted.clear()
                self._notify = self._listen()
                return
            try:
                result = self._notify.watch(_STEP_MS, _STEP_MS, int(min(left, 3600) * 1000) + 1, self._interrupted)
            except (OSError, RuntimeError):  # a file name that is not UTF-8 is enough, and the error is for good
                self.close()
                continue
            if result == "signal":
                raise KeyboardInterrupt
            if result == "stop":
                self._interrupted.clear()
                return
            if isinstance(result, set) and any(self._matters(os.path.basename(path)) for _, path in result):
                return

    def close(self) -> None:
        if self._notify:
            self._notify.close()
        self._notify = None
