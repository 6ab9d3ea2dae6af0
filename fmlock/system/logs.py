"""Append-only files of bounded size: the present part, and the one before it."""

from fmlock.errors import StateError
from fmlock.system.files import Files

OLDER = ".1"
PART_BYTES = 128 * 1024


def rotate_if_full(files: Files, path: str, limit: int = PART_BYTES) -> None:
    """Rename a log that has reached `limit` bytes to its older part.

    Needs no mutex: an append is one write, and two rotations at once lose only older lines.
    """
    found = files.info(path)
    if found and found.size >= limit and files.read_part(path, 0, 1):
        try:
            files.rename(path, path + OLDER)
        except StateError:
            if files.info(path) == found:  # not just rotated by another
                raise


def append_line(files: Files, path: str, line: str, *, rotate: bool = True, sync: bool = False) -> None:
    if rotate:
        rotate_if_full(files, path)
    # A full disk can leave half a line, which must not swallow this one.
    separator = b"" if files.read_end(path, 1) in (b"", b"\n") else b"\n"
    files.append(path, separator + line.encode("utf-8", "replace") + b"\n", sync=sync)


def read_end(files: Files, path: str, length: int, between: bytes = b"") -> bytes:
    """The log's last `length` bytes across both parts, with `between` where the parts join."""
    data = files.read_end(path, length)
    return files.read_end(path + OLDER, length - len(data)) + between + data
