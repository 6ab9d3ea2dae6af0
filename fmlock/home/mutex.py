"""The short critical section around every change: a kernel lock on a permanent, empty file.

The kernel frees it when its holder dies, so nobody ever has to judge it stale and break it.
"""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from fmlock.errors import Busy, StateError
from fmlock.home.state_dir import StateDir
from fmlock.system.files import Files
from fmlock.system.kernel_locks import HeldLock
from fmlock.system.machine import System


class WhileHeld:
    """The files as a holder has them. Once a wipe has taken its mutex, it changes nothing more in the state directory.

    Another process may hold the new mutex by then, and a task's name may belong to another run.
    """

    def __init__(self, files: Files, state: StateDir, lock: HeldLock) -> None:
        self._files, self._state, self._lock = files, state, lock

    def __getattr__(self, name: str) -> object:
        return getattr(self._files, name)

    def _checked(self, path: str) -> str:
        if path.startswith(os.path.join(self._state.root, "")) and not self._lock.guards(self._state.mutex):
            raise StateError("change", path, "its folder was deleted or moved meanwhile", "Try again.")
        return path

    def append(self, path: str, data: bytes, *, sync: bool = False) -> None:
        self._files.append(self._checked(path), data, sync=sync)

    def rename(self, source: str, target: str) -> None:
        self._files.rename(source, self._checked(target))

    def remove(self, path: str) -> None:
        self._files.remove(self._checked(path))

    def publish(
        self, path: str, data: bytes, *, durable: bool = True, only_if: Callable[[], bool] | None = None
    ) -> None:
        """The check falls between the draft and its rename, so a wipe that comes after it takes the draft too."""
        Files.publish(self, path, data, durable=durable, only_if=only_if)  # type: ignore[arg-type]


@contextmanager
def hold(system: System, path: str) -> Iterator[HeldLock]:
    """Holds the lock on that file, or raises Busy."""
    for _ in system.tries(system.timeouts.mutex, 0.016, first_pause=0.001):
        if held := system.locks.try_lock(path):
            try:
                # The file may have been replaced between our opening and locking it, and its successor locked.
                if held.guards(path):
                    yield held
                    return
            finally:
                held.release()
    pid = system.locks.holder(path)
    who = f"pid {pid}" if pid else "another process"
    hint = "If it is suspended, resume or end it; the mutex is freed when it exits."
    raise Busy(f"{who} has held {path} for over {system.timeouts.mutex:g}s", hint, pid=pid)
