"""The homes below a folder, for a command that removes or sweeps it."""

import os

from fmlock.git import worktrees
from fmlock.git.checkout import Checkout
from fmlock.home import FOLDER, Home, index
from fmlock.home.locate import Homes, is_within
from fmlock.system.files import DIRECTORY, Files, IfReachable
from fmlock.system.machine import System

SEARCHED_ENTRIES, SEARCHED_LEVELS = 200, 3


def homes_below(homes: Homes, folder: str) -> list[Home]:
    """The homes strictly below `folder`.

    There are three sources, so that none has to be complete: git's list of worktrees, a short search, and the index.
    """
    files = homes.system.files
    if files.kind(folder) != DIRECTORY:
        return []
    paths = [
        *_worktrees(homes.system, folder),
        *_search(files, folder),
        *(each.path for each in index.held(homes.system)),
    ]
    found = (homes.around(path) for path in dict.fromkeys(paths) if is_within(path, folder))
    return [home for home in dict.fromkeys(found) if home and home is not homes.around(folder)]


def _worktrees(system: System, folder: str) -> list[str]:
    with IfReachable():
        if checkout := Checkout.around(system.files, folder):
            return [each.root for each in worktrees.others(system, checkout)]
    return []


def _search(files: Files, folder: str) -> list[str]:
    """The folders below `folder` that have `.fmlock/`, by a breadth-first search of bounded depth and size."""
    found, pending, left = [], [(folder, 0)], SEARCHED_ENTRIES
    for path, level in pending:
        with IfReachable():
            names = files.names(path)
            if path != folder and FOLDER in names:
                found.append(files.real_path(path))
            elif level < SEARCHED_LEVELS:
                below = [(os.path.join(path, name), level + 1) for name in names if name not in (".git", FOLDER)][:left]
                pending += below
                left -= len(below)
    return found
