"""Worktrees whose repository has been renamed or moved, so that git no longer works in them."""

import os

from fmlock.core.value import Value
from fmlock.git.checkout import Checkout, line_in, top_of
from fmlock.system.files import FILE, Files, lineage

_LEVELS = 4  # of a worktree's path that may have moved along with the repository


class Stranded(Value):
    checkout: Checkout  # as it will be
    former: Checkout


def _lost_git_dir(files: Files, root: str) -> str:
    """Where the worktree at `root` looks for its record in vain. Empty if it is no such worktree."""
    if files.kind(marker := os.path.join(root, ".git")) != FILE:
        return ""
    target = os.path.normpath(os.path.join(root, line_in(files, marker).removeprefix("gitdir:").strip()))
    return target if os.path.basename(os.path.dirname(target)) == "worktrees" and not files.kind(target) else ""


def of(files: Files, main: Checkout, suffix: str) -> list[Stranded]:
    """None in a copy of a repository, whose records lead to the original's. `suffix` names the folder beside it."""
    found = []
    for name in main.record_names(files):
        record = main.on_record(files, name)
        if record.root and (there := Checkout.at(files, record.root)):
            if there.common_dir != main.common_dir and there.linked(files, name) == there:
                return []
        elif record.root and (stranded := _find(files, main, record, suffix)):
            found.append(stranded)
    return found


def _find(files: Files, main: Checkout, record: Checkout, suffix: str) -> Stranded | None:
    tails = [os.path.relpath(record.root, each) for each in lineage(record.root)[1 : _LEVELS + 1]]
    beside = os.path.join(main.root + suffix, tails[0])
    along = [os.path.join(top, tail) for top in (main.root, os.path.dirname(main.root)) for tail in tails]
    for root in [record.root, beside, *along]:
        lost = _lost_git_dir(files, root)
        if os.path.basename(lost) != os.path.basename(record.git_dir):
            continue
        common_dir = os.path.dirname(os.path.dirname(lost))
        was = os.path.dirname(common_dir)
        # Another repository may have left a worktree of that name, so both must have kept their places.
        is_beside = root == beside and os.path.dirname(record.root) == was + suffix
        if root == record.root or is_beside or os.path.relpath(root, main.root) == os.path.relpath(record.root, was):
            return Stranded(record.replace(root=root), Checkout(record.root, lost, common_dir))
    return None


def repository_of(files: Files, folder: str, suffix: str) -> Checkout | None:
    """For a folder in such a worktree: the main checkout, if that has only been renamed or has moved along."""
    root = top_of(files, files.real_path(folder))
    if not (root and _lost_git_dir(files, root)):
        return None
    above = os.path.dirname(os.path.dirname(root))
    for path in [*lineage(root)[1:], *(os.path.join(above, name) for name in sorted(files.names(above)))]:
        main = Checkout.at(files, path)
        if main and not main.is_linked and any(each.checkout.root == root for each in of(files, main, suffix)):
            return main
    return None
