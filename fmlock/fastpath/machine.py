"""The few system calls that the fast path makes. The tests put a `System` behind the same methods."""

import sys

if sys.platform == "linux":
    import posix as os  # `os` itself would add a tenth to the hook
else:
    import os

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from fmlock.fastpath.payload import Json

_MISSING = (FileNotFoundError, NotADirectoryError)
_CHUNK_BYTES, _READ_BYTES = 16 * 1024, 1024 * 1024


class Unsure(Exception):
    """The case is one for the ordinary code."""


def need(condition: object) -> None:
    if not condition:
        raise Unsure


def need_usual(unusual: dict[str, tuple[str, ...]], value_of: "Callable[[str], object]") -> None:
    """`unusual` has names, each with the values that are unusual for it. With none listed, any is."""
    for name, values in unusual.items():
        need(value_of(name) not in values if values else not value_of(name))


def text(fields: "Json", name: str) -> str:
    """A field of a JSON object, which is empty if it is missing or null."""
    value = fields.get(name)
    need(value is None or isinstance(value, str))
    return value or ""


def join(folder: str, path: str) -> str:
    return path if path[:1] == "/" else f"{folder.rstrip('/')}/{path}"


def decoded(data: bytes) -> str:
    return data.decode(sys.getfilesystemencoding(), "surrogateescape")


class FastFileInfo:
    def __init__(self, is_folder: bool, identity: str, size: int, modified: float) -> None:
        self.is_folder, self.identity, self.size, self.modified = is_folder, identity, size, modified


class Machine:
    """Files, as on any Unix, and the processes of Linux. A method raises at any error but a missing file."""

    def __init__(self) -> None:
        need(self.link("/proc/self") == str(os.getpid()))  # or its numbers are those of another PID namespace

    def variable(self, name: str, default: str = "") -> str:
        return decoded(os.environ.get(name.encode(), default.encode()))  # type: ignore[arg-type, unused-ignore]

    def has_variable(self, name: str) -> bool:
        return self.variable(name, "\0") != "\0"

    def has_terminal(self) -> bool:
        """Is standard input one?"""
        return os.isatty(0)

    def cwd(self) -> str:
        return os.getcwd()

    def read(self, path: str) -> bytes | None:
        """A small file, which is not a link. None if there is none."""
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
        try:
            return os.listdir(folder)
        except FileNotFoundError:
            return []

    def entries(self, folder: str) -> dict[str, bool]:
        """Each name, and whether it leads to a folder. None of a folder that the user may not read."""
        try:
            return {each.name: each.is_dir() for each in os.scandir(folder)}
        except PermissionError:
            need(not os.access(folder, os.R_OK))
            return {}

    def info(self, path: str) -> FastFileInfo | None:
        """Of what the path leads to, through links."""
        try:
            found = os.stat(path)
        except _MISSING:
            return None
        is_folder = found.st_mode & 0o170000 == 0o040000
        return FastFileInfo(is_folder, f"{found.st_dev}:{found.st_ino}", found.st_size, found.st_mtime)

    def link(self, path: str) -> str:
        """The link's target. Empty for anything else."""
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
        """Replaces the content of a file that exists, which so keeps its owner."""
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
        """Its parent and its start token. None if it has ended or is hidden."""
        fields = (self.read(f"/proc/{pid}/stat") or b"").rpartition(b")")[2].split(None, 20)
        return (int(fields[1]), int(fields[19])) if fields and fields[0] not in b"ZX" else None

    def command(self, pid: int) -> list[str]:
        """The process's name, its executable and its argv."""
        name, argv = (decoded(self.read(f"/proc/{pid}/{file}") or b"") for file in ("comm", "cmdline"))
        try:
            executable = os.readlink(f"/proc/{pid}/exe")
        except OSError:  # another user's
            executable = ""
        return [name.rstrip("\n"), executable, *argv.split("\0")[:-1]]
