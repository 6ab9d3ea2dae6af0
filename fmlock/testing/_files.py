"""One process's view of the fake disk: the primitives of `Files`, and kernel locks."""

import errno
import os
from collections.abc import Callable
from contextlib import suppress

from fmlock.errors import NotRegular
from fmlock.system.files import FILE, LINK, FileInfo, Files, failure
from fmlock.system.kernel_locks import HeldLock, KernelLocks
from fmlock.testing._disk import Disk, Node, os_error

# Announces an operation and its path just before it happens. It may raise.
Announce = Callable[[str, str], None]


def _open(disk: Disk, path: str, *, exclusive: bool = False) -> Node:
    """The regular file at `path`, which is created if it is missing. With `exclusive` it must be new."""
    node = None if exclusive else disk.find(path)
    if node and node.kind != FILE:
        raise NotRegular(path)
    return node or disk.add(path, FILE)


class FakeFiles(Files):
    """`Files` on the fake disk. Operations are announced to `step` first, so that a test can make them fail."""

    def __init__(self, disk: Disk, step: Announce) -> None:
        self._disk, self._step = disk, step

    def _look(self, operation: str, path: str, follow: bool) -> Node | None:
        """Announce a reading operation, and return the node at `path`."""
        try:
            self._step(operation, path)
            return self._disk.find(path, follow)
        except OSError as error:
            raise failure("read", path, error) from error

    def _do(self, operation: str, verb: str, path: str, action: Callable[[], object]) -> None:
        """Announce a changing operation, and run `action`. `verb` words the error."""
        try:
            self._step(operation, path)
            action()
        except OSError as error:
            raise failure(verb, path, error) from error

    def read_part(self, path: str, offset: int, length: int, *, follow: bool = False) -> bytes | None:
        node = self._look("read", path, follow)
        if node and node.kind != FILE:
            raise NotRegular(path)
        return node.data[offset : offset + length] if node else None

    def info(self, path: str, *, follow: bool = False) -> FileInfo | None:
        node = self._look("info", path, follow)
        return FileInfo(node.kind, len(node.data), node.inode, node.modified) if node else None

    def names(self, directory: str) -> list[str]:
        node = self._look("list", directory, True)
        if node and node.kind == FILE:
            raise failure("read", directory, os_error(errno.ENOTDIR))
        return list(node.entries) if node else []

    def identity(self, path: str) -> str:
        node = self._look("info", path, True)
        return f"1:{node.inode}" if node else ""

    def exists(self, path: str) -> bool:
        with suppress(OSError):
            return self._disk.find(path, True) is not None
        return False

    def is_writable(self, path: str) -> bool:
        return self._disk.find(path, True) is not None

    def real_path(self, path: str) -> str:
        return self._disk.real_path(path)

    def link_target(self, path: str) -> str | None:
        node = self._look("read_link", path, False)
        return os.fsdecode(node.data) if node and node.kind == LINK else None

    def _make_directory(self, path: str, *, parents: bool) -> None:
        self._do("make_directory", "create", path, lambda: self._disk.make_directories(path, parents=parents))

    def _write(self, path: str, flag: int, data: bytes, *, sync: bool, mode: int = 0o666) -> None:
        disk = self._disk
        try:
            self._step("open", path)
            node = _open(disk, path, exclusive=flag == os.O_EXCL)
            if flag == os.O_TRUNC:
                disk.write(node, b"")
            try:
                if data:
                    self._step("write", path)
            except OSError as error:
                disk.write(node, node.data + data[: getattr(error, "characters_written", 0)])
                raise
            disk.write(node, node.data + data if flag == os.O_APPEND else data + node.data[len(data) :])
            if sync:
                self._step("sync", path)
                node.synced_data = node.data
        except OSError as error:
            raise failure("write", path, error) from error

    def _rename(self, source: str, target: str) -> None:
        self._do("rename", "write", target, lambda: self._disk.rename(source, target))

    def _touch(self, path: str) -> None:
        def stamp() -> None:
            if (node := self._disk.find(path)) is None:
                raise os_error(errno.ENOENT)
            self._disk.write(node, node.data)

        self._do("touch", "write", path, stamp)

    def _remove(self, path: str) -> None:
        self._do("remove", "remove", path, lambda: self._disk.remove(path, directory=False))

    def _remove_directory(self, path: str) -> None:
        self._do("remove_directory", "remove", path, lambda: self._disk.remove(path, directory=True))

    def _link(self, target: str, path: str) -> bool:
        try:
            self._step("link", path)
            self._disk.add(path, LINK, target)
        except FileExistsError:
            return False
        except OSError as error:
            raise failure("write", path, error) from error
        return True

    def sync_directory(self, path: str) -> None:
        self._do("sync_directory", "write", path, lambda: self._disk.sync_directory(path))


class FakeHeldLock(HeldLock):
    """An open file with a lock on its inode. The lock lasts until it is released or its last copy is closed."""

    def __init__(self, locks: "FakeLocks", node: Node, path: str, descriptor: int) -> None:
        self._locks, self._path = locks, path
        self.node, self.descriptor, self.pid = node, descriptor, locks.pid
        self.copies = 1

    def file_id(self) -> str:
        return f"1:{self.node.inode}"

    def guards(self, path: str) -> bool:
        try:
            self._locks.step("info", path)
            return self._locks.disk.find(path) is self.node
        except OSError:
            return False

    def release(self) -> None:
        self._locks.close(self, self._path, unlock=True)

    def hand_over(self) -> None:
        self._locks.close(self, self._path, unlock=False)


class FakeLocks(KernelLocks):
    """One process's kernel locks. `held` is the whole machine's table, and `open` this process's descriptors."""

    advisory = True

    def __init__(self, disk: Disk, held: dict[Node, FakeHeldLock], step: Announce, pid: int) -> None:
        self.disk, self.step, self.pid = disk, step, pid
        self._held = held
        self.open: dict[int, FakeHeldLock] = {}

    def try_lock(self, path: str) -> HeldLock | None:
        try:
            self.step("open", path)
            node = _open(self.disk, path)
            self.step("lock", path)
        except OSError as error:
            raise failure("write", path, error) from error
        if node in self._held:
            return None
        descriptor = max(self.open, default=2) + 1
        self._held[node] = self.open[descriptor] = FakeHeldLock(self, node, path, descriptor)
        return self.open[descriptor]

    def is_held(self, path: str, file_id: str = "") -> bool | None:
        try:
            self.step("test_lock", path)
            node = self.disk.find(path)
        except OSError:
            return None
        if node is None or node.kind != FILE or file_id not in ("", f"1:{node.inode}"):
            return None
        return node in self._held

    def holder(self, path: str) -> int:
        node = self.disk.find(path, True)
        return self._held[node].pid if node and node in self._held else 0

    def inherit(self, parent: "FakeLocks", descriptor: int) -> None:
        self.open[descriptor] = parent.open[descriptor]
        self.open[descriptor].copies += 1

    def close(self, lock: FakeHeldLock, path: str, *, unlock: bool) -> None:
        with suppress(OSError):  # closing frees a descriptor whatever it reports
            self.step("unlock" if unlock else "close", path)
        self._drop(self.open.pop(lock.descriptor), unlock)

    def close_all(self) -> None:
        while self.open:
            self._drop(self.open.popitem()[1], False)

    def _drop(self, lock: FakeHeldLock, unlock: bool) -> None:
        lock.copies -= 1
        if (unlock or not lock.copies) and self._held.get(lock.node) is lock:
            del self._held[lock.node]
