"""Making git ignore the state directory, and keeping `git clean` from deleting it.

`git clean -xfd` and `git stash -a` take ignored files too, but leave a nested repository alone. So the directory holds
the guard: the smallest `.git` that git takes for a repository. Git then does not read the `.gitignore` inside, and
needs a line in its exclude file. Where that line does not apply, `git add -A` fails on such a folder. So the guard is
there only while the home is in use.
"""

import os
from contextlib import suppress
from fnmatch import fnmatchcase

from fmlock.errors import StateError
from fmlock.git.checkout import Checkout
from fmlock.home import FOLDER, Home
from fmlock.home.locate import is_within, own_state
from fmlock.system.files import lineage

LINES = f"# fmlock keeps its state here\n**/{FOLDER}*/state/\n".encode()
_PATTERN = LINES.splitlines()[1]
_HEAD, _FOLDERS = b"ref: refs/heads/not-a-repository\n", ("objects", "refs")


def exclude_file(home: Home) -> str | None:
    """The path of the repository's `info/exclude`, or None outside a repository."""
    checkout = Checkout.around(home.files, home.path)
    return checkout.exclude_file if checkout else None


def deciding_files(home: Home) -> list[str]:
    """The files that decide whether git ignores the state directory. Empty outside a repository.

    The exclude file comes first, and then each `.gitignore` that outranks it.
    """
    if (checkout := Checkout.around(home.files, home.path)) is None:
        return []
    folders = lineage(os.path.join(home.files.real_path(home.path), FOLDER))
    above = [os.path.join(each, ".gitignore") for each in folders if is_within(each, checkout.root)]
    return [checkout.exclude_file, *above]


def _lines(home: Home, path: str) -> list[bytes]:
    """Read an ignore file as git does, which knows no encoding and skips only a UTF-8 BOM."""
    return (home.files.read(path, 1 << 20, follow=True) or b"").removeprefix(b"\xef\xbb\xbf").splitlines()


def overruling_file(home: Home) -> str:
    """The first ignore file with a line that may un-ignore the state directory, as `!*/` does. Empty if none has."""
    for path in deciding_files(home):
        names = [
            line.rstrip().rstrip(b"/").rpartition(b"/")[2].lstrip(b"!")
            for line in _lines(home, path)
            if line[:1] == b"!"
        ]
        if any(fnmatchcase(b"state", name.lower()) for name in names if name[:1] in b"*?[sS" and b"." not in name):
            return path
    return ""


def exists(home: Home) -> bool:
    """Does the guard exist, in a state directory at the usual `.fmlock/state`?"""
    return home.files.kind(home.state.clean_guard) is not None and home.state.root == own_state(home.path).root


def is_in_gits_way(home: Home) -> bool:
    """Does the guard exist while git may not be ignoring it, so that `git add -A` would fail?"""
    if not exists(home):
        return False
    path = exclude_file(home)
    return not (path and _PATTERN in _lines(home, path)) or bool(overruling_file(home))


def provide(home: Home) -> None:
    """Create the guard and its exclude line, or remove the guard where git would not ignore it.

    Never raises: without the guard `git clean` wipes the state, from which the home also recovers.
    """
    files, state = home.files, home.state
    with suppress(StateError, ValueError):
        if home.layout.is_beside:  # firstmate has git ignore `state/` already, so the guard can stay
            _create_guard(home)
        if state.root != own_state(home.path).root:
            return
        if not files.read_part(state.ignore, 0, 1):
            files.publish(state.ignore, b"*\n", durable=False)
        if (path := exclude_file(home)) is None or overruling_file(home):
            withdraw(home)
            return
        if _PATTERN not in _lines(home, path):
            withdraw(home)  # in case the line cannot be written
            exclude(home, LINES)
        _create_guard(home)


def exclude(home: Home, lines: bytes) -> None:
    """Add a comment and a pattern to git's exclude file, unless the file already has the pattern."""
    files, path = home.files, exclude_file(home)
    text = (files.read(path, 1 << 20, follow=True) or b"") if path else b""
    if path and lines.splitlines()[-1] not in text.splitlines():
        files.make_directory(os.path.dirname(path), parents=False)
        separator = b"" if text[-1:] in (b"", b"\n") else b"\n"
        files.append(files.real_path(path), separator + lines)


def _create_guard(home: Home) -> None:
    """Create the guard's `.git` folder, unless its HEAD exists."""
    if not home.files.info(head := os.path.join(home.state.clean_guard, "HEAD")):
        for name in ("", *_FOLDERS):
            home.files.make_directory(os.path.join(home.state.clean_guard, name), parents=False)
        home.files.publish(head, _HEAD, durable=False)


def withdraw(home: Home) -> None:
    """Remove the guard. Never raises, and makes no file. A real repository in that place is left alone."""
    files, guard = home.files, home.state.clean_guard
    with suppress(StateError):
        if exists(home) and files.read_part(head := os.path.join(guard, "HEAD"), 0, 100) in (None, _HEAD):
            files.remove(head)
            for name in (*_FOLDERS, ""):
                files.remove_directory(os.path.join(guard, name))
