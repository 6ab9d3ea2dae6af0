"""Append-only files of bounded size."""

from fmlock.errors import StateError
from fmlock.lock.state_dir import OLDER
from fmlock.system.files import Files

PART_BYTES = 128 * 1024


def append_line(files: Files, path: str, line: str) -> None:
    """Needs no mutex: an append is one write, and two rotations at once lose only older lines."""
    found = files.info(path)
    if found and found.size >= PART_BYTES and files.read_part(path, 0, 1):
        try:
            files.rename(path, path + OLDER)
        except StateError:
            if files.info(path) == found:  # not just rotated by another
                raise
    append_on_new_line(files, path, line)


def append_on_new_line(files: Files, path: str, line: str, *, sync: bool = False) -> None:
    """A full disk can leave half a line, which must not swallow this one."""
    torn = files.read_end(path, 1) not in (b"", b"\n")
    files.append(path, (b"\n" if torn else b"") + line.encode("utf-8", "replace") + b"\n", sync=sync)


def read_lines(files: Files, path: str) -> list[bytes]:
    """Oldest first."""
    return [line for part in (path + OLDER, path) for line in files.read_end(part, 2 * PART_BYTES).splitlines()]
