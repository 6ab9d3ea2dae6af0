"""Files. Every failure is a StateError; no call follows a final symlink unasked or blocks on a pipe.

Each method up to `sync_directory` is one primitive step. The fake system overrides just those, and so runs
the real `publish` and the real checks.
"""

import errno
import os
import stat
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Literal, TypeVar
from unicodedata import normalize

from attrs import frozen

from fmlock.core.codec import Stored
from fmlock.core.literals import values_of
from fmlock.errors import NotRegular, StateError, TooLarge

if sys.platform == "win32":
    from fmlock.system.windows_paths import plain
else:
    import fcntl

S = TypeVar("S", bound=Stored)

FileKind = Literal["file", "directory", "link", "other"]
FILE, DIRECTORY, LINK, OTHER = values_of(FileKind)
DRAFT_SUFFIX = ".tmp"
PATH_LIMIT = 4096

_NO_FOLLOW = getattr(os, "O_NOFOLLOW", 0)
_COMMON_OPEN_FLAGS = getattr(os, "O_NONBLOCK", 0) | getattr(os, "O_BINARY", 0) | getattr(os, "O_NOCTTY", 0)
_KINDS = {stat.S_IFREG: FILE, stat.S_IFDIR: DIRECTORY, stat.S_IFLNK: LINK}
_MISSING = (FileNotFoundError, NotADirectoryError)
_CHUNK = 64 * 1024
_INVALID_NAME = 123  # Windows's error for a name that no file can have, such as a glob's own text
_checks: "ContextVar[tuple[tuple[Files, Callable[[str], None]], ...]]" = ContextVar("checks", default=())


@frozen(slots=False)
class FileInfo:
    """The parts of a file's `stat` that fmlock uses."""

    kind: FileKind
    size: int
    inode: int
    modified: float


def failure(action: str, path: str, error: OSError) -> StateError:
    """The StateError for an OSError that was met while trying to `action` the path."""
    hint = "`fmlock doctor` names what is in the way, and the cure." if isinstance(error, PermissionError) else ""
    return StateError(action, path, error.strerror or str(error), hint)


def is_disk_failure(error: BaseException | None) -> bool:
    """Is the error from a full or failing disk, and so may go away, rather than one that someone has to put right?"""
    return isinstance(error, StateError) and _is_disks_fault(error.__cause__)


def _is_disks_fault(error: BaseException | None) -> bool:
    return isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EIO)


@contextmanager
def unless_the_disk_fails() -> Iterator[None]:
    """Skips the rest of a block that meets a full or failing disk."""
    try:
        yield
    except StateError as error:
        if not is_disk_failure(error):
            raise


class IfReachable:
    """A context manager that skips the rest of its block on meeting a path which nobody could use.

    A StateError from a full or failing disk proves nothing about the path, and is raised.
    """

    def __enter__(self) -> None:
        pass

    def __exit__(self, _: object, error: BaseException | None, __: object) -> bool:
        return isinstance(error, StateError | OSError | ValueError | RecursionError) and not is_disk_failure(error)


def _give_to_folders_owner(path: str, descriptor: int | None = None) -> None:
    """As root, give a new file to the owner of its folder, who would otherwise be locked out by one `sudo`."""
    if sys.platform == "win32" or os.geteuid():
        return
    try:
        folder = os.stat(os.path.dirname(path))
        if folder.st_uid and descriptor is None:
            os.lchown(path, folder.st_uid, folder.st_gid)
        elif folder.st_uid and descriptor is not None:
            os.fchown(descriptor, folder.st_uid, folder.st_gid)
    except OSError:
        pass  # a file system without owners


def folded(name: str) -> str:
    """A key that is equal for all spellings that a file system may take for one name.

    APFS ignores case and normalisation.
    """
    if name.isascii():
        return name.lower()
    return normalize("NFD", normalize("NFD", name).casefold())


def lineage(path: str) -> list[str]:
    """The path and then each of its ancestors."""
    paths = [path]
    while (parent := os.path.dirname(paths[-1])) != paths[-1]:
        paths.append(parent)
    return paths


def real_path(path: str) -> str:
    """The path with links resolved. On macOS its folders are spelt as on the disk, so that one folder has one path."""
    if sys.platform == "win32":
        return plain(os.path.realpath(plain(path, os.environ)), os.environ)
    folder = real = os.path.realpath(path)
    if sys.platform == "darwin":
        while folder != os.sep:
            try:
                descriptor = os.open(folder, os.O_EVTONLY | os.O_DIRECTORY)
                try:
                    spelt = fcntl.fcntl(descriptor, fcntl.F_GETPATH, bytes(1024))
                finally:
                    os.close(descriptor)
                return os.fsdecode(spelt.partition(b"\0")[0]).rstrip(os.sep) + real[len(folder) :] or os.sep
            except OSError:  # it is no folder, or is not ours to open
                folder = os.path.dirname(folder)
    return real


def _sync(descriptor: int) -> None:
    if sys.platform == "darwin":
        try:
            fcntl.fcntl(descriptor, fcntl.F_FULLFSYNC)  # fsync would leave the data in the drive's cache
            return
        except OSError as error:
            if _is_disks_fault(error):  # any other error means that the file system lacks F_FULLFSYNC
                raise
    os.fsync(descriptor)


def open_regular(path: str, flags: int, *, follow: bool = False, mode: int = 0o666) -> tuple[int, int]:
    """Open a regular file, and return its descriptor and size. Raises NotRegular, or the OSError."""
    try:
        descriptor = os.open(path, flags | _COMMON_OPEN_FLAGS | (0 if follow else _NO_FOLLOW), mode)
    except (*_MISSING, FileExistsError):
        raise
    except OSError:
        if (os.path.islink(path) and not follow) or (os.path.exists(path) and not os.path.isfile(path)):
            raise NotRegular(path) from None
        raise
    found = os.fstat(descriptor)
    if not stat.S_ISREG(found.st_mode):
        os.close(descriptor)
        raise NotRegular(path)
    # Only a new file: one with content or a second name may be root's own, put there by the user.
    if flags & os.O_CREAT and (found.st_uid, found.st_size, found.st_nlink) == (0, 0, 1):
        _give_to_folders_owner(path, descriptor)
    return descriptor, found.st_size


class Files:
    """All file operations, as one object that tests can replace."""

    def read_part(self, path: str, offset: int, length: int, *, follow: bool = False) -> bytes | None:
        """Up to `length` bytes from `offset`, or None if there is no such file."""
        try:
            descriptor, size = open_regular(path, os.O_RDONLY, follow=follow)
            try:
                if offset:
                    os.lseek(descriptor, offset, os.SEEK_SET)
                data = b""
                while len(data) < length and (chunk := os.read(descriptor, min(length - len(data), size + _CHUNK))):
                    data += chunk
                    if offset + len(data) == size:
                        break
                return data
            finally:
                os.close(descriptor)
        except _MISSING:
            return None
        except OSError as error:
            raise failure("read", path, error) from error

    def info(self, path: str, *, follow: bool = False) -> FileInfo | None:
        """The file's kind, size, inode and time, or None if there is nothing at `path`."""
        try:
            found = os.stat(path, follow_symlinks=follow)
        except _MISSING:
            return None
        except OSError as error:
            if sys.platform == "win32" and error.winerror == _INVALID_NAME:
                return None
            raise failure("read", path, error) from error
        kind = _KINDS.get(stat.S_IFMT(found.st_mode), OTHER)
        return FileInfo(kind, found.st_size, found.st_ino, found.st_mtime)

    def names(self, directory: str) -> list[str]:
        """The directory's entries in no order; none if it does not exist."""
        try:
            return os.listdir(directory)
        except FileNotFoundError:
            return []
        except OSError as error:
            raise failure("read", directory, error) from error

    def identity(self, path: str) -> str:
        """The file's `device:inode`, which a rename and a bind mount keep and a copy does not. Empty if missing."""
        try:
            found = os.stat(path)
        except _MISSING:
            return ""
        except OSError as error:
            raise failure("read", path, error) from error
        return f"{found.st_dev}:{found.st_ino}"

    def exists(self, path: str) -> bool:
        """Is there anything at `path`? Never raises, so it suits only a marker file that `init` alone changes."""
        return "\0" not in path and os.access(path, os.F_OK)

    def is_writable(self, path: str) -> bool:
        return os.access(path, os.W_OK)

    def real_path(self, path: str) -> str:
        return real_path(path)

    def link_target(self, path: str) -> str | None:
        try:
            return os.readlink(path)
        except OSError as error:
            if (found := self.info(path)) and found.kind == LINK:
                raise failure("read", path, error) from error
            return None

    def _make_directory(self, path: str, *, parents: bool) -> None:
        if os.path.isdir(path := os.path.abspath(path)):
            return
        if parents and not os.path.lexists(parent := os.path.dirname(path)):
            self._make_directory(parent, parents=True)
        try:
            os.mkdir(path)
            _give_to_folders_owner(path)
        except OSError as error:
            if not os.path.isdir(path):
                raise failure("create", path, error) from error

    def _write(self, path: str, flag: int, data: bytes, *, sync: bool, mode: int = 0o666) -> None:
        try:
            descriptor, _ = open_regular(path, os.O_WRONLY | os.O_CREAT | flag, mode=mode)
            try:
                while data:
                    data = data[os.write(descriptor, data) :]
                if sync:
                    _sync(descriptor)
            finally:
                os.close(descriptor)
        except OSError as error:
            raise failure("write", path, error) from error

    def _rename(self, source: str, target: str) -> None:
        # Windows refuses while a reader has the target open, which is never for long.
        for tries_left in reversed(range(50 if sys.platform == "win32" else 1)):
            try:
                return os.replace(source, target)
            except OSError as error:
                if not (tries_left and isinstance(error, PermissionError)):
                    raise failure("write", target, error) from error
            time.sleep(0.01)
        return None

    def _touch(self, path: str) -> None:
        try:
            os.utime(path)
        except OSError as error:
            raise failure("write", path, error) from error

    def _remove(self, path: str) -> None:
        try:
            os.unlink(path)
        except _MISSING:
            pass
        except OSError as error:
            raise failure("remove", path, error) from error

    def _remove_directory(self, path: str) -> None:
        try:
            os.rmdir(path)
        except _MISSING:
            pass
        except OSError as error:
            raise failure("remove", path, error) from error

    def _link(self, target: str, path: str) -> bool:
        try:
            os.symlink(target, path)
            _give_to_folders_owner(path)
        except FileExistsError:
            return False
        except OSError as error:
            raise failure("write", path, error) from error
        return True

    def sync_directory(self, path: str) -> None:
        if sys.platform == "win32":
            return
        try:
            descriptor = os.open(path, os.O_RDONLY)
            try:
                _sync(descriptor)
            finally:
                os.close(descriptor)
        except OSError as error:
            if error.errno not in (errno.EINVAL, errno.ENOTSUP):  # some mounts cannot sync a directory
                raise failure("write", path, error) from error

    @contextmanager
    def checking_changes(self, check: Callable[[str], None]) -> Iterator[None]:
        """In the block, this thread calls `check` before it changes any path. `check` refuses by raising."""
        token = _checks.set((*_checks.get(), (self, check)))
        try:
            yield
        finally:
            _checks.reset(token)

    def _checked(self, path: str) -> str:
        """Run the checks of `checking_changes` on `path`, and return it."""
        for files, check in _checks.get():
            if files is self:
                check(path)
        return path

    def make_directory(self, path: str, *, parents: bool = True) -> None:
        """Make a directory unless it exists.

        Within a home, pass `parents=False`: parents would bring back a folder that was just renamed or removed.
        """
        self._make_directory(self._checked(path), parents=parents)

    def append(self, path: str, data: bytes, *, sync: bool = False) -> None:
        self._write(self._checked(path), os.O_APPEND, data, sync=sync)

    def overwrite(self, path: str, data: bytes) -> None:
        """Write in place, for a hint that needs no mutex and whose readers tolerate a torn copy."""
        self._write(self._checked(path), os.O_TRUNC, data, sync=False)

    def rename(self, source: str, target: str) -> None:
        self._rename(source, self._checked(target))

    def touch(self, path: str) -> None:
        """Set the time of a file that exists."""
        self._touch(self._checked(path))

    def remove(self, path: str) -> None:
        """Remove a file or link. One that is already gone is no error."""
        self._remove(self._checked(path))

    def remove_directory(self, path: str) -> None:
        self._remove_directory(self._checked(path))

    def remove_tree(self, path: str) -> None:
        """Remove a file, a link, or a folder with all that it holds."""
        if (found := self.info(path)) and found.kind == DIRECTORY:
            for name in self.names(path):
                self.remove_tree(os.path.join(path, name))
            self.remove_directory(path)
        else:
            self.remove(path)

    def link(self, target: str, path: str) -> bool:
        """Make a symlink at `path`. False if something is there already."""
        return self._link(target, self._checked(path))

    def read(self, path: str, limit: int, *, follow: bool = False) -> bytes | None:
        """The whole file, or None if there is none. Raises TooLarge past `limit` bytes."""
        data = self.read_part(path, 0, limit + 1, follow=follow)
        if data is not None and len(data) > limit:
            raise TooLarge(path, limit)
        return data

    def is_spelt_so(self, root: str, path: str) -> bool:
        """Is there such a path below `root`, letter for letter? A disk that ignores case finds other spellings too."""
        parts = path.split("/")
        folders = (os.path.join(root, *parts[:at]) for at in range(len(parts)))
        return all(
            self.kind(folder) == DIRECTORY and name in self.names(folder)
            for folder, name in zip(folders, parts, strict=True)
        )

    def read_end(self, path: str, length: int) -> bytes:
        """The file's last `length` bytes. Empty if there is no such file."""
        found = self.info(path)
        return (found and self.read_part(path, max(0, found.size - length), length)) or b""

    def read_record(self, path: str, kind: type[S], limit: int = 16 * 1024) -> S | None:
        """Read a small record that fmlock can do without: None if it is missing or malformed. A failing disk raises."""
        try:
            data = self.read(path, limit)
            return None if data is None else kind.from_json(data)
        except (ValueError, NotRegular, TooLarge):
            return None

    def kind(self, path: str) -> FileKind | None:
        """The kind of file at `path`, following links. None if it is missing or unusable. A failing disk raises."""
        with IfReachable():
            return found.kind if (found := self.info(path, follow=True)) else None
        return None

    def draft(self, path: str, data: bytes, *, sync: bool, mode: int = 0o666) -> None:
        """Write a whole new file, or leave none."""
        self.remove(path)
        try:
            self._write(path, os.O_EXCL, data, sync=sync, mode=mode)
        except StateError:
            self.remove(path)
            raise

    def publish(self, path: str, data: bytes, *, durable: bool = True) -> None:
        """Replace the file by rename, so that a reader sees the old content or the new.

        One writer at a time, so that the draft can have a fixed name and crashes leave no growing litter.
        """
        self.draft(path + DRAFT_SUFFIX, data, sync=durable)
        try:
            self.rename(path + DRAFT_SUFFIX, path)
        except StateError:
            self.remove(path + DRAFT_SUFFIX)
            raise
        if durable:
            self.sync_directory(os.path.dirname(path))
