"""A POSIX file system in memory, which knows what has reached the disk. Failures are OSErrors."""

import errno
import os
import posixpath
from collections.abc import Callable
from functools import lru_cache

from fmlock.system.files import DIRECTORY, FILE, LINK, FileKind

_MAX_LINKS = 40

# Directory entries that reach the disk together or not at all: one, or the two of a rename.
_Change = tuple[tuple["Node", str, "Node | None"], ...]


def os_error(number: int) -> OSError:
    return OSError(number, os.strerror(number))


@lru_cache(maxsize=1024)
def _parts(path: str) -> tuple[str, ...]:
    return tuple(part for part in path.split("/") if part not in ("", "."))


class Node:
    """An inode. A link's target is its `data`."""

    __slots__ = ("data", "entries", "inode", "kind", "modified", "parent", "synced_data", "synced_entries")

    def __init__(self, kind: FileKind, inode: int, modified: float) -> None:
        self.kind, self.inode, self.modified = kind, inode, modified
        self.data = self.synced_data = b""
        self.entries: dict[str, Node] = {}
        self.synced_entries: dict[str, Node] = {}
        self.parent = self


class Disk:
    """A tree of nodes, with the directory changes that have not been synced yet."""

    def __init__(self, now: Callable[[], float]) -> None:
        self._now = now
        self._inodes = 1
        self._unsynced: list[_Change] = []
        self._directories: dict[str, Node] = {}
        self.root = Node(DIRECTORY, 1, now())

    def _walk(self, start: Node, path: str, follow: bool, links: int = 0) -> Node | None:
        node = self.root if path[:1] == "/" else start
        parts = _parts(path)
        left = len(parts)
        for part in parts:
            left -= 1
            child = node.parent if part == ".." else node.entries.get(part)
            if child is not None and child.kind == LINK and (left or follow):
                if links >= _MAX_LINKS:
                    raise os_error(errno.ELOOP)
                child = self._walk(node, os.fsdecode(child.data), True, links + 1)
            if child is None:
                return None
            node = child
        return node

    def find(self, path: str, follow: bool = False) -> Node | None:
        """The node at `path`, or None. With `follow`, a final link is followed too."""
        above, _, name = path.rpartition("/")
        # Most of a simulation's time goes here, so the way to a directory is remembered.
        if (directory := self._directories.get(above)) is None:
            directory = self._walk(self.root, above, True)
            if directory is None or directory.kind != DIRECTORY:
                return self._walk(self.root, path, follow)
            self._directories[above] = directory
        node = directory.entries.get(name)
        is_plain = name not in ("", ".", "..") and (node is None or node.kind != LINK)
        return node if is_plain else self._walk(self.root, path, follow)

    def path_of(self, node: Node) -> str:
        """The node's present path. Empty if it was removed."""
        if node is self.root:
            return "/"
        name = next((name for name, each in node.parent.entries.items() if each is node), "")
        above = name and self.path_of(node.parent)
        return above and posixpath.join(above, name)

    def directory(self, path: str) -> Node:
        node = self.find(path, True)
        if node is None or node.kind != DIRECTORY:
            raise os_error(errno.ENOTDIR if node else errno.ENOENT)
        return node

    def _parent_and_name(self, path: str) -> tuple[Node, str]:
        """The directory that holds `path`, and the name in it."""
        above, _, name = path.rstrip("/").rpartition("/")
        return self.directory(above), name

    def real_path(self, path: str, links: int = 0) -> str:
        real = "/"
        for part in _parts(path):
            above, real = real, posixpath.dirname(real) if part == ".." else f"{real.rstrip('/')}/{part}"
            node = self.find(real)
            if node and node.kind == LINK and links < _MAX_LINKS:
                real = self.real_path(posixpath.join(above, os.fsdecode(node.data)), links + 1)
        return real

    def _change(self, *change: tuple[Node, str, Node | None]) -> None:
        """Set or remove directory entries, as one change that is not synced yet."""
        for directory, name, node in change:
            if (old := directory.entries.get(name)) and old.kind != FILE:
                self._directories.clear()
            _assign(directory.entries, name, node)
            directory.modified = self._now()
            if node:
                node.parent = directory
        self._unsynced.append(change)

    def add(self, path: str, kind: FileKind, target: str = "") -> Node:
        directory, name = self._parent_and_name(path)
        if name in directory.entries:
            raise os_error(errno.EEXIST)
        self._inodes += 1
        node = Node(kind, self._inodes, self._now())
        node.data = node.synced_data = os.fsencode(target)
        self._change((directory, name, node))
        return node

    def make_directories(self, path: str, *, parents: bool = True) -> None:
        node = self.find(path, True)
        if node is None and parents:
            self.make_directories(posixpath.dirname(path.rstrip("/")))
        if node is None or node.kind != DIRECTORY:
            self.add(path, DIRECTORY)

    def write(self, node: Node, data: bytes) -> None:
        node.data, node.modified = data, self._now()

    def rename(self, source: str, target: str) -> None:
        (origin, old), (destination, new) = self._parent_and_name(source), self._parent_and_name(target)
        node, replaced = origin.entries.get(old), destination.entries.get(new)
        if node is None:
            raise os_error(errno.ENOENT)
        if replaced is node:
            return
        if replaced and (replaced.kind == DIRECTORY) != (node.kind == DIRECTORY):
            raise os_error(errno.ENOTDIR if node.kind == DIRECTORY else errno.EISDIR)
        if replaced and replaced.entries:
            raise os_error(errno.ENOTEMPTY)
        self._change((origin, old, None), (destination, new, node))

    def remove(self, path: str, *, directory: bool) -> None:
        node = self.find(path)
        if node is None or (directory and node.kind != DIRECTORY):
            return
        if node.kind == DIRECTORY and (node.entries or not directory):
            raise os_error(errno.ENOTEMPTY if directory else errno.EISDIR)
        self._change((*self._parent_and_name(path), None))

    def sync_directory(self, path: str) -> None:
        """Make the directory's own entries durable: not its files' data, and not the entry that names it."""
        directory = self.directory(path)
        unsynced, self._unsynced = self._unsynced, []
        for change in unsynced:
            if change[0][0] is directory or change[-1][0] is directory:
                _persist(change)
                # An older change to the same entry must not be replayed over this one.
                done = [entry[:2] for entry in change]
                for older in [each for each in self._unsynced if any(entry[:2] in done for entry in each)]:
                    self._unsynced.remove(older)
                    _persist(older)
                    _persist(change)
            else:
                self._unsynced.append(change)

    def settle(self, survives: Callable[[], bool]) -> None:
        """Simulate a restart: keep what was synced, and of the rest whatever `survives`, in any combination."""
        for change in self._unsynced:
            if survives():
                _persist(change)
        self._unsynced = []
        self._directories.clear()
        nodes = [self.root]
        for node in nodes:
            if node.kind == FILE and node.data != node.synced_data:
                if survives():
                    node.synced_data = node.data if survives() else _torn(node)
                node.data = node.synced_data
            node.entries = dict(node.synced_entries)
            nodes += node.entries.values()


def _torn(node: Node) -> bytes:
    """The file's data as a write that was cut off halfway would leave it."""
    kept = len(node.synced_data) if node.data.startswith(node.synced_data) else 0
    return node.data[: (kept + len(node.data)) // 2]


def _assign(entries: dict[str, Node], name: str, node: Node | None) -> None:
    if node is None:
        entries.pop(name, None)
    else:
        entries[name] = node


def _persist(change: _Change) -> None:
    """Apply a change to the directories' synced entries."""
    for directory, name, node in change:
        _assign(directory.synced_entries, name, node)
