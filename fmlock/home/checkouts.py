"""A project's checkouts. Once one of them is a home, the same folder is a home in all of them."""

import os

from fmlock.firstmate import layout
from fmlock.git import worktrees
from fmlock.git.checkout import Checkout
from fmlock.home import FOLDER, OWN_STATE, SETTINGS_FILE, Home
from fmlock.settings import load
from fmlock.system.files import DIRECTORY, Files, lineage
from fmlock.system.machine import System


def others_of(system: System, path: str) -> list[str]:
    """The path that corresponds to `path` in each other checkout of its repository."""
    checkout, real = Checkout.around(system.files, path), system.files.real_path(path)
    return (
        [worktrees.same_folder(real, checkout, each.root) for each in worktrees.others(system, checkout)]
        if checkout
        else []
    )


def has_worktrees(home: Home) -> bool:
    """Can this home have worktrees that are homes too? It must be in git, with an unshared `.fmlock/state`."""
    usual = home.state.root == os.path.join(home.path, OWN_STATE) and not home.shares_state
    return usual and Checkout.around(home.files, home.path) is not None


def inherited_home(system: System, checkout: Checkout, start: str) -> str | None:
    """The nearest folder at or above `start` that is a home in another checkout.

    None if that is a firstmate home, whose worktrees are firstmate's to manage.
    """
    files, others = system.files, worktrees.others(system, checkout)
    for folder in lineage(start)[: len(lineage(start)) - len(lineage(checkout.root)) + 1]:
        for there in (worktrees.same_folder(folder, checkout, each.root) for each in others):
            if files.kind(os.path.join(there, FOLDER)) == DIRECTORY:
                return None if _is_firstmates(files, there, system.environ.get(layout.HOME_VARIABLE, "")) else folder
    return None


def _is_firstmates(files: Files, home: str, firstmate_home: str) -> bool:
    """Is this a firstmate home, by firstmate's variable, by the markers of `init --firstmate` or by its settings?"""
    named = firstmate_home and files.real_path(firstmate_home) == home
    return bool(named) or layout.has_signs(files, home) or load(files, os.path.join(home, SETTINGS_FILE)).firstmate
