"""The few system calls that the fast path makes. The tests put a `System` behind the same methods."""

import sys

if sys.platform == "linux":
    import posix as os  # importing `os` itself would add a tenth to the hook's time
else:
    import os

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from fmlock.fastpath.payload import Json

_MISSING = (FileNotFoundError, NotADirectoryError)
_CHUNK_BYTES, _READ_BYTES = 16 * 1024, 1024 * 1024


class Unsure(Exception):
    """The fast path cannot answer this call, so the ordinary code must."""


def need(condition: object) -> None:
    """Gives up on the fast path, by raising `Unsure`, unless the condition is true."""
    if not condition:
        raise Unsure


def need_usual(unusual: dict[str, tuple[str, ...]], value_of: "Callable[[str], object]") -> None:
    """Raises `Unsure` if any name in `unusual` has one of the values listed for it.

    For a name with no values listed, any non-empty value is unusual.
    """
    for name, values in unusual.items():
        need(value_of(name) not in values if values else not value_of(name))


def text(fields: "Json", name: str) -> str:
    """A string field of a JSON object, or "" if it is missing or null. Raises `Unsure` for any other type."""
    value = fields.get(name)
    need(value is None or isinstance(value, str))
    return value or ""


def join(folder: str, path: str) -> str:
    return path if path[:1] == "/" else f"{folder.rstrip('/')}/{path}"


def decoded(data: bytes) -> str:
    """Decodes bytes as `os.fsdecode` does."""
    return data.decode(sys.getfilesystemencoding(), "surrogateescape")


class FastFileInfo:
    """The parts of a `stat` result that the fast path uses. `identity` is "device:inode"."""

    def __init__(self, is_folder: bool, identity: str, size: int, modified: float) -> None:
        self.is_folder, self.identity, self.size, self.modified = is_folder, identity, size, modified


class Machine:
    """Access to files on any Unix, and to processes on Linux. A method raises at any error but a missing file."""

    def __init__(self) -> None:
        need(self.link("/proc/self") == str(os.getpid()))  # otherwise /proc shows another PID namespace's pids

    def variable(self, name: str, default: str = "") -> str:
        """The value of an environment variable."""
        return decoded(os.environ.get(name.encode(), default.encode()))  # type: ignore[arg-type, unused-ignore]

    def has_variable(self, name: str) -> bool:
        return self.variable(name, "\0") != "\0"

    def has_terminal(self) -> bool:
        """Is standard input a terminal?"""
        return os.isatty(0)

    def cwd(self) -> str:
        return os.getcwd()

    def read(self, path: str) -> bytes | None:
        """The content of a small file, or None if it is missing. Raises for a link or a large file."""
        try:
            descriptor = os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK | os.O_NOCTTY)
        except _MISSING:
            return None
        try:
            if len(data := os.read(descriptor, _CHUNK_BYTES)) == _CHUNK_BYTES:  # a large buffer takes time to map
                need(len(data := data + os.read(descriptor, _READ_BYTES - _CHUNK_BYTES)) < _READ_BYTES)
            return data
        finally:
            os.close(descriptor)

    def names(self, folder: str) -> list[str]:
        """The names in a folder, or [] if the folder is missing."""
        try:
            return os.listdir(folder)
        except FileNotFoundError:
            return []

    def entries(self, folder: str) -> dict[str, bool]:
        """Maps each name in the folder to whether it leads to a folder. Empty if the user may not read the folder."""
        try:
            return {each.name: each.is_dir() for each in os.scandir(folder)}
        except PermissionError:
            need(not os.access(folder, os.R_OK))
            return {}

    def info(self, path: str) -> FastFileInfo | None:
        """Describes the file that the path leads to, following links. None if it is missing."""
        try:
            found = os.stat(path)
        except _MISSING:
            return None
        is_folder = found.st_mode & 0o170000 == 0o040000
        return FastFileInfo(is_folder, f"{found.st_dev}:{found.st_ino}", found.st_size, found.st_mtime)

    def link(self, path: str) -> str:
        """The target of the symbolic link at `path`, or "" if there is no link."""
        try:
            is_link = os.lstat(path).st_mode & 0o170000 == 0o120000
        except _MISSING:
            return ""
        return os.readlink(path) if is_link else ""

    def is_writable(self, path: str) -> bool:
        return os.access(path, os.W_OK)

    def rename(self, source: str, target: str) -> None:
        os.replace(source, target)

    def touch(self, path: str) -> None:
        os.utime(path)

    def rewrite(self, path: str, data: bytes) -> None:
        """Replaces the content of an existing file in place, so that the file keeps its owner."""
        descriptor = os.open(path, os.O_WRONLY | os.O_TRUNC | os.O_NOFOLLOW | os.O_NONBLOCK | os.O_NOCTTY)
        try:
            os.write(descriptor, data)
        finally:
            os.close(descriptor)

    def place(self) -> tuple[str, str]:
        """The ids of this boot and of this PID namespace."""
        return decoded(self.read("/proc/sys/kernel/random/boot_id") or b"").strip(), self.link("/proc/self/ns/pid")

    def parent_pid(self) -> int:
        return os.getppid()

    def process(self, pid: int) -> tuple[int, int] | None:
        """The process's parent pid and its own start token. None if it has ended or is hidden."""
        fields = (self.read(f"/proc/{pid}/stat") or b"").rpartition(b")")[2].split(None, 20)
        return (int(fields[1]), int(fields[19])) if fields and fields[0] not in b"ZX" else None

    def command(self, pid: int) -> list[str]:
        """The process's name, its executable and its argv."""
        name, argv = (decoded(self.read(f"/proc/{pid}/{file}") or b"") for file in ("comm", "cmdline"))
        try:
            executable = os.readlink(f"/proc/{pid}/exe")
        except OSError:  # the process is another user's
            executable = ""
        return [name.rstrip("\n"), executable, *argv.split("\0")[:-1]]
