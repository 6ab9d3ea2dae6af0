"""Files. Every failure is a StateError; no call follows a final symlink unasked or blocks on a pipe.

Each method up to `sync_directory` is one primitive step. The fake system overrides just those, and so runs
the real `publish`.
"""

import os
import stat
import sys

from fmlock.core.codec import Stored
from fmlock.core.value import Literal, Value, values_of
from fmlock.errors import NotRegular, StateError, TooLarge

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import TypeVar

    S = TypeVar("S", bound=Stored)

FileKind = Literal["file", "directory", "link", "other"]
FILE, DIRECTORY, LINK, OTHER = values_of(FileKind)
DRAFT_SUFFIX = ".tmp"

_NO_FOLLOW = getattr(os, "O_NOFOLLOW", 0)
_ALWAYS = getattr(os, "O_NONBLOCK", 0) | getattr(os, "O_BINARY", 0) | getattr(os, "O_NOCTTY", 0)
_KINDS = {stat.S_IFREG: FILE, stat.S_IFDIR: DIRECTORY, stat.S_IFLNK: LINK}
_MISSING = (FileNotFoundError, NotADirectoryError)


class FileInfo(Value):
    kind: FileKind
    size: int
    inode: int
    modified: float


def failure(action: str, path: str, error: OSError) -> StateError:
    return StateError(action, path, error.strerror or str(error))


def open_regular(path: str, flags: int, *, follow: bool = False, mode: int = 0o666) -> tuple[int, int]:
    """A descriptor for a regular file, and its size. Raises NotRegular, or the OSError."""
    try:
        descriptor = os.open(path, flags | _ALWAYS | (0 if follow else _NO_FOLLOW), mode)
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
    return descriptor, found.st_size


class Files:
    def read_part(self, path: str, offset: int, length: int, *, follow: bool = False) -> bytes | None:
        """Up to `length` bytes from `offset`, or None if there is no such file."""
        try:
            descriptor, size = open_regular(path, os.O_RDONLY, follow=follow)
            try:
                if offset:
                    os.lseek(descriptor, offset, os.SEEK_SET)
                data = b""
                while len(data) < length and (chunk := os.read(descriptor, length - len(data))):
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
        try:
            found = os.stat(path, follow_symlinks=follow)
        except _MISSING:
            return None
        except OSError as error:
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

    def is_writable(self, path: str) -> bool:
        return os.access(path, os.W_OK)

    def real_path(self, path: str) -> str:
        return os.path.realpath(path)

    def link_target(self, path: str) -> str | None:
        try:
            return os.readlink(path)
        except OSError as error:
            if (found := self.info(path)) and found.kind == LINK:
                raise failure("read", path, error) from error
            return None

    def make_directory(self, path: str) -> None:
        try:
            os.makedirs(path, exist_ok=True)
        except OSError as error:
            raise failure("create", path, error) from error

    def append(self, path: str, data: bytes, *, sync: bool = False) -> None:
        self._write(path, os.O_APPEND, data, sync=sync)

    def overwrite(self, path: str, data: bytes) -> None:
        """Write in place, for a hint that needs no mutex and whose readers tolerate a torn copy."""
        self._write(path, os.O_TRUNC, data, sync=False)

    def _write(self, path: str, flag: int, data: bytes, *, sync: bool, mode: int = 0o666) -> None:
        try:
            descriptor, _ = open_regular(path, os.O_WRONLY | os.O_CREAT | flag, mode=mode)
            try:
                while data:
                    data = data[os.write(descriptor, data) :]
                if sync:
                    os.fsync(descriptor)
            finally:
                os.close(descriptor)
        except OSError as error:
            raise failure("write", path, error) from error

    def rename(self, source: str, target: str) -> None:
        # Windows refuses while a reader has the target open, which is never for long.
        for tries_left in reversed(range(50 if sys.platform == "win32" else 1)):
            try:
                return os.replace(source, target)
            except OSError as error:
                if not (tries_left and isinstance(error, PermissionError)):
                    raise failure("write", target, error) from error
            import time

            time.sleep(0.01)
        return None

    def remove(self, path: str) -> None:
        """Remove a file or link. One that is already gone is no error."""
        try:
            os.unlink(path)
        except _MISSING:
            pass
        except OSError as error:
            raise failure("remove", path, error) from error

    def remove_directory(self, path: str) -> None:
        try:
            os.rmdir(path)
        except _MISSING:
            pass
        except OSError as error:
            raise failure("remove", path, error) from error

    def link(self, target: str, path: str) -> bool:
        """Make a symlink at `path`. False if something is there already."""
        try:
            os.symlink(target, path)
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
                os.fsync(descriptor)
            finally:
                os.close(descriptor)
        except OSError as error:
            import errno

            if error.errno not in (errno.EINVAL, errno.ENOTSUP):  # some mounts cannot sync a directory
                raise failure("write", path, error) from error

    def read(self, path: str, limit: int, *, follow: bool = False) -> bytes | None:
        """The whole file, or None if there is none. Raises TooLarge past `limit` bytes."""
        data = self.read_part(path, 0, limit + 1, follow=follow)
        if data is not None and len(data) > limit:
            raise TooLarge(path, limit)
        return data

    def read_end(self, path: str, length: int) -> bytes:
        found = self.info(path)
        return (found and self.read_part(path, max(0, found.size - length), length)) or b""

    def read_record(self, path: str, kind: "type[S]") -> "S | None":
        """A small record that fmlock can do without: None if it is missing or malformed. A failing disk raises."""
        try:
            data = self.read(path, 16 * 1024)
            return None if data is None else kind.from_json(data)
        except (ValueError, NotRegular, TooLarge):
            return None

    def kind(self, path: str) -> FileKind | None:
        """Through links. None as well for a path that cannot be examined."""
        try:
            found = self.info(path, follow=True)
        except (StateError, ValueError):
            return None
        return found.kind if found else None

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
