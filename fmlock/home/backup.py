"""Where a home's record is backed up: in the user's own folder, beside the index. home/store.py writes and reads it.

It is kept by the identity of the home's folder, so a rename keeps it and a copy has none.
"""

import os
from contextlib import suppress

from fmlock.core.codec import short_hash
from fmlock.errors import FmlockError, Misuse
from fmlock.home import FIRSTMATE_STATE, OWN_STATE, Home
from fmlock.system.machine import System
from fmlock.system.user_folders import user_state_folder

FOLDER = "records"  # in the user's own state
MODE = 0o600  # it holds notes and output, and the project may be more private than this folder
_KEPT_SECONDS = 30 * 24 * 3600


def folder(system: System) -> str:
    return os.path.join(user_state_folder(system.environ), FOLDER)


def key_of(home: Home) -> str:
    """The name by which the user's own folder knows this home. Empty if the home's folder is gone."""
    key = home.files.identity(home.path).replace(":", "-")
    usual = (os.path.join(home.path, OWN_STATE), os.path.join(home.path, FIRSTMATE_STATE))
    if key and home.state.root not in usual:  # such as a berth, whose record is not the home's
        place = home.files.real_path(home.state.root).removeprefix(home.files.real_path(home.path))
        key += "" if home.path + place in usual else f"-{short_hash(place)}"
    return key


def path_of(home: Home) -> str:
    """Empty if the home's folder is gone, or the user has no folder of their own."""
    try:
        return (key := key_of(home)) and os.path.join(folder(home.system), key)
    except Misuse:
        return ""


def prepare(home: Home) -> str:
    """Like `path_of`, for writing. A home's first backup makes room for itself."""
    if (path := path_of(home)) and not home.files.info(path):
        home.files.make_directory(folder(home.system))
        remove_old(home.system, folder(home.system))
    return path


def remove_old(system: System, directory: str) -> None:
    """Remove the files there that have not changed for a month, which are those of deleted projects."""
    with suppress(FmlockError):
        for path in (os.path.join(directory, name) for name in system.files.names(directory)):
            if (found := system.files.info(path)) and system.now() - found.modified > _KEPT_SECONDS:
                system.files.remove(path)


def remove(home: Home) -> None:
    with suppress(FmlockError):
        if path := path_of(home):
            home.files.remove(path)
