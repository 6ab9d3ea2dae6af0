"""A repository's checkouts: which is the main one, which others there are, and what branch each has."""

import os

from attrs import frozen

from fmlock.errors import GitRefused, StateError
from fmlock.git import repository
from fmlock.git.checkout import Checkout
from fmlock.system.files import Files, lineage
from fmlock.system.machine import System

# After `--separate-git-dir`, git has no record of where the main checkout is. This setting is ours.
_MAIN_SETTING = "fmlock.maincheckout"


@frozen(slots=False)
class ListedWorktree:
    """A row of `git worktree list`. The first is the main checkout's, though its path may be the git folder's."""

    path: str
    branch: str  # empty for a detached head
    is_bare: bool


def listed(git: repository.Git) -> list[ListedWorktree]:
    blocks = git.run("worktree", "list", "--porcelain", "-z").split("\0\0")[:-1]
    rows = [dict(line.partition(" ")[::2] for line in block.split("\0")) for block in blocks]
    return [
        ListedWorktree(row["worktree"], row.get("branch", "").removeprefix("refs/heads/"), "bare" in row)
        for row in rows
    ]


def find_main(git: repository.Git, files: Files) -> Checkout | None:
    """Asks git for the main checkout. None in a bare repository, and where nothing says where it is."""
    checkout = git.checkout
    if not checkout.is_linked:
        return checkout
    if (first := listed(git)[0]).is_bare:
        return None

    def main_at(path: str) -> Checkout | None:
        found = Checkout.at(files, files.real_path(os.path.join(checkout.common_dir, path)))
        return found if found and found.git_dir == checkout.common_dir else None

    if found := main_at(first.path):
        return found
    named = git.at(git_folder(checkout)).settings(rf"^(core\.worktree|{_MAIN_SETTING})$")
    return next(filter(None, map(main_at, [*(value for _, value in named), *lineage(checkout.root)])), None)


def note_main(git: repository.Git, files: Files) -> None:
    """Stores the main checkout's path in git's config, if git could not find it from a worktree."""
    checkout = git.checkout
    if checkout.is_linked or checkout.git_dir == os.path.join(checkout.root, ".git"):
        return
    named = (value for _, value in git.settings(rf"^(core\.worktree|{_MAIN_SETTING})$"))
    if checkout.root not in (files.real_path(os.path.join(checkout.common_dir, each)) for each in named):
        git.run("config", _MAIN_SETTING, checkout.root)


def git_folder(checkout: Checkout) -> Checkout:
    """The repository by itself, as a place to run git that no worktree's removal reaches."""
    return Checkout(checkout.common_dir, checkout.common_dir, checkout.common_dir)


def main_root(system: System, checkout: Checkout) -> str:
    """The top of the main checkout, for hooks: the usual layouts cost no process. Empty if there is none."""
    folder, name = os.path.split(checkout.common_dir)
    if not checkout.is_linked or name == ".git":
        return folder if checkout.is_linked else checkout.root
    if not system.files.kind(os.path.join(checkout.common_dir, "index")):
        return ""
    try:
        return main.root if (main := find_main(repository.Git(checkout, system.environ), system.files)) else ""
    except GitRefused:
        return ""


def others(system: System, checkout: Checkout) -> list[Checkout]:
    """The repository's other checkouts, the main one first."""
    main = main_root(system, checkout)
    found = [Checkout(main, checkout.common_dir, checkout.common_dir)] if main else []
    return [each for each in found + checkout.all_linked(system.files) if each.root != checkout.root]


def same_folder(path: str, checkout: Checkout, root: str) -> str:
    """Translates `path` in this checkout to the same place in the checkout whose top is `root`."""
    return root + path.removeprefix(checkout.root)


def same_folder_in_main(system: System, path: str) -> str:
    """The same folder in the main checkout, or in a bare repository's own folder. `path` if there is no other."""
    files = system.files
    try:
        checkout = Checkout.around(files, path)
        # Any folder can claim to be a worktree, and so to share an approval. The repository must agree.
        if not (
            checkout and checkout.is_linked and checkout.linked(files, os.path.basename(checkout.git_dir)) == checkout
        ):
            return path
    except (StateError, ValueError):
        return path
    return same_folder(files.real_path(path), checkout, main_root(system, checkout) or checkout.common_dir)
