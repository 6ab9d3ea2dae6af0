"""`os` for the common path: `from fmlock.system.lean_os import os`.

Importing the real module builds every abstract collection class, a tenth of an interpreter start. A hook starts
without it and needs only system calls and a few path functions, so this stands in, and imports it for anything else.
Wherever the real module is loaded already, `os` here is that module.
"""

import sys
from _stat import S_ISLNK

TYPE_CHECKING = False
_ENCODING = sys.getfilesystemencoding(), sys.getfilesystemencodeerrors()


class LeanPath:
    """For text paths, these give what posixpath's do."""

    def __getattr__(self, name: str) -> object:
        return getattr(__import__("os").path, name)

    def isabs(self, path: str) -> bool:
        return path.startswith("/")

    def join(self, path: str, *parts: str) -> str:
        for part in parts:
            path = part if self.isabs(part) else path + "/" * (path[-1:] not in ("", "/")) + part
        return path

    def basename(self, path: str) -> str:
        return path.rpartition("/")[2]

    def dirname(self, path: str) -> str:
        head = path[: path.rfind("/") + 1]
        return head.rstrip("/") or head

    def abspath(self, path: str) -> str:
        return path if self._is_plain(path) else __import__("os").path.abspath(path)

    def realpath(self, path: str) -> str:
        above = path if self._is_plain(path) else None
        try:
            while above and not S_ISLNK(__import__("posix").lstat(above).st_mode):
                above = above.rpartition("/")[0]
        except OSError:
            pass  # the real one knows what to make of a missing part
        return path if above == "" else __import__("os").path.realpath(path)

    def _is_plain(self, path: object) -> bool:
        """Absolute, and with nothing to normalise."""
        return isinstance(path, str) and self.isabs(path) and {"", ".", ".."}.isdisjoint(path.split("/")[1:])


class LeanOs:
    sep = "/"
    path = LeanPath()

    def __getattr__(self, name: str) -> object:
        calls = __import__("posix")
        if name == "environ":
            return {self.fsdecode(key): self.fsdecode(value) for key, value in calls.environ.items()}
        # `os` has no open flag that `posix` lacks, and callers probe for those of Windows.
        source = calls if hasattr(calls, name) or name.startswith("O_") else __import__("os")
        return self.__dict__.setdefault(name, getattr(source, name))

    def fsdecode(self, data: bytes) -> str:
        return data.decode(*_ENCODING)


if TYPE_CHECKING or "os" in sys.modules or sys.platform == "win32":
    import os as os
else:
    os = LeanOs()
