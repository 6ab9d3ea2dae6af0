"""Whole folders: walking and removing them."""

import os
import shutil
import stat
from collections.abc import Callable, Iterator
from contextlib import suppress

from fmlock.system.files import failure


def entries(folder: str) -> list[os.DirEntry[str]]:
    """The folder's entries. Empty if there is no such folder. Raises StateError."""
    try:
        with os.scandir(folder) as listing:
            return list(listing)
    except (FileNotFoundError, NotADirectoryError):
        return []
    except OSError as error:
        raise failure("read", folder, error) from error


def walk(folder: str, enters: Callable[[os.DirEntry[str]], bool]) -> Iterator[os.DirEntry[str]]:
    """The files and links below a folder, in those of its folders that `enters` accepts. Raises StateError."""
    pending = [folder]
    while pending:
        for entry in entries(pending.pop()):
            if not entry.is_dir(follow_symlinks=False):
                yield entry
            elif enters(entry):
                pending.append(entry.path)


def remove(*paths: str) -> None:
    """Removes each file, link or folder, as far as it can. Raises StateError if anything is left."""
    for path in paths:
        try:
            if os.path.isdir(path) and not os.path.islink(path):
                _remove_folder(path)
            elif os.path.lexists(path):
                os.unlink(path)
        except OSError as error:
            raise failure("remove", path, error) from error


def _remove_folder(folder: str) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    if not os.path.lexists(folder):
        return
    # Some tools leave read-only folders, as Go does its modules. Windows removes no read-only file either.
    _make_writable(folder)
    for top, inner, names in os.walk(folder):
        for name in inner + names if os.name == "nt" else inner:
            _make_writable(os.path.join(top, name))
    shutil.rmtree(folder, ignore_errors=True)
    if os.path.lexists(folder):
        shutil.rmtree(folder)  # this time to raise the error


def _make_writable(path: str) -> None:
    with suppress(OSError):
        if not os.path.islink(path):
            os.chmod(path, stat.S_IRWXU)
