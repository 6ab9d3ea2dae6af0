"""Worktrees whose repository has been renamed or moved, so that git no longer works in them."""

import os

from attrs import evolve, frozen

from fmlock.git.checkout import Checkout, line_in, top_of
from fmlock.system.files import FILE, Files, lineage

_INODE = "fmlock-inode"
_LEVELS = 4  # of a worktree's path that may have moved along with the repository


@frozen(slots=False)
class Stranded:
    """A worktree that has lost touch with its repository, with its paths before and after the move."""

    checkout: Checkout  # as it will be once reconnected
    former: Checkout
    is_sure: bool  # else the repository may be a copy of the worktree's own


def lost_git_dir(files: Files, root: str) -> str:
    """The missing git folder that the worktree at `root` points to. Empty if `root` is no stranded worktree."""
    if files.kind(marker := os.path.join(root, ".git")) != FILE:
        return ""
    target = os.path.normpath(os.path.join(root, line_in(files, marker).removeprefix("gitdir:").strip()))
    return target if os.path.basename(os.path.dirname(target)) == "worktrees" and not files.kind(target) else ""


def note_inode(files: Files, checkout: Checkout) -> None:
    """Stores the inode of a worktree's git folder in that folder, so that a rename can be told from a copy."""
    if not _is_original(files, checkout) and checkout.linked(files, os.path.basename(checkout.git_dir)) == checkout:
        files.publish(os.path.join(checkout.git_dir, _INODE), _inode(files, checkout).encode(), durable=False)


def _inode(files: Files, checkout: Checkout) -> str:
    return files.identity(checkout.git_dir).rpartition(":")[2]  # a device's number may change at a reboot


def _is_original(files: Files, checkout: Checkout) -> bool:
    """Is the worktree's git folder the one that `note_inode` saw, and not a copy?"""
    return line_in(files, checkout.git_dir, _INODE) == _inode(files, checkout)


def find_all(files: Files, main: Checkout, suffix: str) -> list[Stranded]:
    """The stranded worktrees of the `main` checkout. `suffix`, added to its path, names the folder for worktrees."""
    records = (main.on_record(files, name) for name in main.record_names(files))
    lost = (each for each in records if each.root and not Checkout.at(files, each.root))
    return [found for each in lost if (found := _find(files, main, each, suffix))]


def reconnect(files: Files, checkout: Checkout) -> None:
    """Points a worktree and git's record of it at each other.

    In a copy of a repository, `git worktree repair` would take the original's other worktrees too.
    """
    marker = os.path.join(checkout.root, ".git")
    files.publish(os.path.join(checkout.git_dir, "gitdir"), os.fsencode(marker + "\n"))
    files.publish(marker, os.fsencode(f"gitdir: {checkout.git_dir}\n"))


def _find(files: Files, main: Checkout, record: Checkout, suffix: str) -> Stranded | None:
    """Looks for a record's stranded worktree: where it was, and where it may have moved with the repository."""
    tails = [os.path.relpath(record.root, each) for each in lineage(record.root)[1 : _LEVELS + 1]]
    beside = os.path.join(main.root + suffix, tails[0])
    along = [os.path.join(top, tail) for top in (main.root, os.path.dirname(main.root)) for tail in tails]
    for root in [record.root, beside, *along]:
        lost = lost_git_dir(files, root)
        if os.path.basename(lost) != os.path.basename(record.git_dir):
            continue
        common_dir = os.path.dirname(os.path.dirname(lost))
        was = os.path.dirname(common_dir)
        # Another repository may have left a worktree of that name, so both must have kept their places.
        is_beside = root == beside and os.path.dirname(record.root) == was + suffix
        if root == record.root or is_beside or os.path.relpath(root, main.root) == os.path.relpath(record.root, was):
            is_sure = root != record.root or _is_original(files, record)
            return Stranded(evolve(record, root=root), Checkout(record.root, lost, common_dir), is_sure)
    return None


def around(files: Files, folder: str) -> str:
    """The top of the stranded worktree that holds this folder. Empty if there is none."""
    root = top_of(files, files.real_path(folder))
    return root if root and lost_git_dir(files, root) else ""


def repository_of(files: Files, root: str, suffix: str) -> Checkout | None:
    """The main checkout of the stranded worktree at `root`, if it was only renamed or the two moved together."""
    above = os.path.dirname(os.path.dirname(root))
    for path in [*lineage(root)[1:], *(os.path.join(above, name) for name in sorted(files.names(above)))]:
        main = Checkout.at(files, path)
        if (
            main
            and not main.is_linked
            and any(each.is_sure and each.checkout.root == root for each in find_all(files, main, suffix))
        ):
            return main
    return None
