"""Kernel locks. They end with their holder, and are visible across PID namespaces."""

import os
import sys
from contextlib import suppress

from fmlock.errors import StateError
from fmlock.system.files import failure, open_regular


def _take(descriptor: int, path: str, *, is_shared: bool = False) -> bool:
    """Try to lock the open file without waiting. False if someone else's lock is in the way."""
    import portalocker  # noqa: PLC0415 - a third of a hook's time, and a reader never locks

    kind = portalocker.LockFlags.SHARED if is_shared else portalocker.LockFlags.EXCLUSIVE
    try:
        portalocker.lock(descriptor, kind | portalocker.LockFlags.NON_BLOCKING)
    except portalocker.AlreadyLocked:
        return False
    except portalocker.LockException as error:
        raise StateError("lock", path, str(error), "This file system may not support locks.") from error
    return True


class HeldLock:
    """An open file on which this process holds a kernel lock."""

    def __init__(self, descriptor: int, path: str) -> None:
        self.descriptor, self._path = descriptor, path
        self._holder = os.getpid()

    def file_id(self) -> str:
        """The locked file's `device:inode`."""
        try:
            found = os.fstat(self.descriptor)
        except OSError as error:
            raise failure("read", self._path, error) from error
        return f"{found.st_dev}:{found.st_ino}"

    def guards(self, path: str) -> bool:
        """Is the locked file still the one at `path`? If not, someone else may hold its replacement."""
        try:
            return os.path.samestat(os.fstat(self.descriptor), os.lstat(path))
        except OSError:
            return False

    def release(self) -> None:
        import portalocker  # noqa: PLC0415 - a third of a hook's time, and a reader never locks

        # A forked child shares the lock, and must not free it under its parent.
        if os.getpid() == self._holder:
            with suppress(OSError, portalocker.LockException):  # closing frees it too
                portalocker.unlock(self.descriptor)
        self.hand_over()

    def hand_over(self) -> None:
        """Close our descriptor without unlocking, which leaves the lock to the processes that inherited it."""
        os.close(self.descriptor)


class KernelLocks:
    """Takes and tests kernel locks on files."""

    # Windows locks block readers and renames, so there they serve as mutexes only.
    advisory = sys.platform != "win32"

    def try_lock(self, path: str) -> HeldLock | None:
        """Lock the file exclusively, creating it if need be. None if another holds it."""
        try:
            descriptor, _ = open_regular(path, os.O_RDWR | os.O_CREAT)
        except OSError as error:
            raise failure("write", path, error) from error
        taken = False
        try:
            taken = _take(descriptor, path)
        finally:
            if not taken:
                os.close(descriptor)
        return HeldLock(descriptor, path) if taken else None

    def is_held(self, path: str, file_id: str = "") -> bool | None:
        """Does anyone hold the file exclusively? None where the answer would prove nothing.

        `file_id` is the holder's view of the file. Through another mount its lock may be invisible.
        """
        descriptors: list[int] = []
        try:
            while self.advisory and len(descriptors) < 2:
                descriptors.append(open_regular(path, os.O_RDONLY)[0])
            views = {HeldLock(descriptor, path).file_id() for descriptor in descriptors}
            if len(views) != 1 or (file_id and file_id not in views):
                return None
            # Shared, so that two who ask at once do not take each other for the holder.
            if not _take(descriptors[0], path, is_shared=True):
                return True
            # Where locks work, our own shared lock makes this fail. Where they do not, all succeed.
            return None if _take(descriptors[1], path) else False
        except (OSError, StateError):
            return None
        finally:
            for descriptor in descriptors:
                os.close(descriptor)

    def holder(self, path: str) -> int:
        """The pid that locked the file, where Linux tells; otherwise 0. For messages only."""
        if sys.platform != "linux":
            return 0
        try:
            found = os.stat(path)
            wanted = f"{os.major(found.st_dev):02x}:{os.minor(found.st_dev):02x}:{found.st_ino}"
            with open("/proc/locks") as table:
                rows = [line.split() for line in table]
            return max(0, next((int(row[4]) for row in rows if row[5:6] == [wanted]), 0))
        except (OSError, ValueError):
            return 0
