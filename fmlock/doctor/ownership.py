"""Files that are in the way because another user, usually root, made them."""

import os
import shlex
import sys
from collections.abc import Iterator
from contextlib import suppress

from fmlock.core.findings import PROBLEM, Finding
from fmlock.core.identity import Caller
from fmlock.errors import FmlockError
from fmlock.exec.tickets import shared_state
from fmlock.home import FOLDER, Home
from fmlock.system.user_folders import user_state_folder

_MAX_LISTED = 5


def check(home: Home, caller: Caller) -> Iterator[Finding]:
    """Check the project's, the repository's and the user's state folders for files that belong to another user."""
    if sys.platform == "win32":
        return
    folders = [os.path.join(home.path, FOLDER), home.state.root]
    with suppress(FmlockError):
        folders += [each.root for each in [shared_state(home.system, home.path)] if each]
    with suppress(FmlockError):
        folders.append(user_state_folder(home.system.environ))
    for folder in (each for each in folders if not any(each.startswith(other + os.sep) for other in folders)):
        if os.path.isdir(os.path.dirname(folder)):
            yield from _foreign_files(
                folder, os.stat(os.path.dirname(folder)).st_uid if os.geteuid() == 0 else os.geteuid()
            )


def _foreign_files(folder: str, user: int) -> Iterator[Finding]:
    """Report the files in `folder` that the uid `user` neither owns nor can write, other than .toml files."""
    if sys.platform == "win32":
        return
    paths = [folder, *(os.path.join(top, name) for top, folders, files in os.walk(folder) for name in folders + files)]
    foreign = []
    for path in paths:
        with suppress(OSError):
            found = os.lstat(path)
            shared = found.st_mode & 0o022 if os.geteuid() == 0 else os.access(path, os.W_OK)
            foreign += [path] if user and found.st_uid != user and not shared and not path.endswith(".toml") else []
    if foreign:
        more = f" and {len(foreign) - _MAX_LISTED} more" if foreign[_MAX_LISTED:] else ""
        message = f"another user owns {', '.join(foreign[:_MAX_LISTED])}{more}, which fmlock must be able to write"
        yield Finding(PROBLEM, "storage", message, f"Run `sudo chown -R {user} {shlex.quote(folder)}`.")
