"""Where a project's new worktrees go: out of the way of every tool that runs in a checkout."""

import os

from fmlock.core.codec import short_hash
from fmlock.core.registration import LAUNCHER
from fmlock.git.checkout import Checkout, top_of
from fmlock.home import Home
from fmlock.system.user_folders import profile_folder

SUFFIX = ".worktrees"  # of a folder that fmlock has chosen, and that holds nothing but worktrees


def folder_for(home: Home, main: Checkout) -> str:
    """The folder for new worktrees.

    `home` is the project in the `main` checkout. In a bare repository `main` is itself a worktree, and new ones go
    beside it.
    """
    files = home.files
    if named := home.settings.worktree_folder or (os.pardir if main.is_linked else ""):
        return files.real_path(os.path.join(main.root, os.path.expanduser(named)))
    above, name = os.path.split(main.root)
    # Not in the user's state folder, which `fmlock uninstall` empties.
    store = os.path.join(profile_folder(home.system.environ), os.path.dirname(LAUNCHER), "worktrees")
    per_user = files.real_path(os.path.join(store, f"{name}-{short_hash(main.root)}{SUFFIX}"))
    sibling = files.real_path(os.path.join(above, name + SUFFIX))
    if not files.is_writable(sibling if files.kind(sibling) else above):
        return per_user
    # Beside a submodule or a nested clone, worktrees would be in the way of the checkout around it.
    around = top_of(files, os.path.dirname(sibling))
    return sibling if around in (None, top_of(files, os.path.dirname(per_user))) else per_user


def is_chosen_by_us(folder: str) -> bool:
    """Does this folder for worktrees have the name that fmlock gives one by default?"""
    return folder.endswith(SUFFIX)
