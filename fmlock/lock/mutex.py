"""The short critical section around every change: a kernel lock on a permanent, empty file.

The kernel frees it when its holder dies, so nobody ever has to judge it stale and break it.
"""

from fmlock.errors import Busy, StateError
from fmlock.lock.state_dir import StateDir
from fmlock.system import System
from fmlock.system.files import DIRECTORY

WAIT_SECONDS = 5.0


def make_root(system: System, state: StateDir) -> None:
    found = system.files.info(state.root, follow=True)
    if found is None or found.kind != DIRECTORY:
        system.files.make_directory(state.root)
        try:
            # A clone can bring `.fmlock/` without anyone running `init`, and state must never be committed.
            system.files.overwrite(state.ignore, b"*\n")
        except StateError:
            pass


class Mutex:
    def __init__(self, system: System, state: StateDir) -> None:
        self._system, self._state = system, state

    def __enter__(self) -> "Mutex":
        system, path = self._system, self._state.mutex
        make_root(system, self._state)
        deadline, pause = system.monotonic() + WAIT_SECONDS, 0.001
        while True:
            held = system.locks.try_lock(path)
            # The file may have been replaced between our opening and locking it, and its successor locked.
            if held and held.guards(path):
                self._held = held
                return self
            if held:
                held.release()
            if system.monotonic() >= deadline:
                pid = system.locks.holder(path)
                who = f"pid {pid}" if pid else "another process"
                hint = "If it is suspended, resume or end it; the mutex is freed when it exits."
                raise Busy(f"{who} has held {path} for over {WAIT_SECONDS:g}s", hint, pid=pid)
            system.sleep(pause)
            pause = min(pause * 2, 0.016)

    def __exit__(self, *_: object) -> None:
        self._held.release()

    def verify(self) -> None:
        """Call just before committing: if the directory was deleted meanwhile, this mutex excludes nobody."""
        if not self._held.guards(self._state.mutex):
            raise Busy(f"{self._state.mutex} was removed or replaced while it was held")
