"""The short critical section around every change: a kernel lock on a permanent, empty file.

The kernel frees it when its holder dies, so nobody ever has to judge it stale and break it.
"""

from collections.abc import Iterator
from contextlib import contextmanager

from fmlock.errors import Busy
from fmlock.system.kernel_locks import HeldLock
from fmlock.system.machine import System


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
