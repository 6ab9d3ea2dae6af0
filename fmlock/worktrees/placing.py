"""A worktree's folder: keeping it out of `git status`, and taking away one that holds nobody's work."""

import os
import shutil
import stat
from collections.abc import Iterator
from contextlib import suppress

from fmlock.home import shelter
from fmlock.system.files import failure
from fmlock.system.git import PATH_LIMIT, Checkout, as_pattern
from fmlock.worktrees.tree import FOLDER, STAGE, Tree

COMMENT = "# fmlock's worktrees\n"  # in git's exclude file, above each pattern
LOCK = "worktree"  # held while one is made or removed


def hide(tree: Tree, path: str) -> None:
    """Before a worktree is made at `path`, from the checkout around that."""
    files, folder = tree.files, os.path.dirname(path)
    files.make_directory(folder)
    around = Checkout.around(files, folder)
    if around is None or around.common_dir != tree.checkout.common_dir:
        return
    if not around.is_linked and tree.main.checkout.is_linked:  # a bare repository that is called `.git`
        return
    outer, name = tree.at(around), around.relative(path) or ""
    if outer.ignored([name + "/"]):
        return
    # Another folder may hold the user's own files too.
    pattern = as_pattern(os.path.dirname(name) if os.path.basename(folder) == FOLDER else name) + "/"
    shelter.exclude(tree.home, os.fsencode(f"{COMMENT}{pattern}\n"))
    if not outer.ignored([name + "/"]) and not files.info(own := os.path.join(folder, ".gitignore")):
        files.draft(own, b"/*/\n/.gitignore\n", sync=False)  # a line such as `!*/` outranks the exclude file


def is_half_made(git_dir: str) -> bool:
    """Git locks a worktree until it has written its files, and the index comes last."""
    return os.path.exists(os.path.join(git_dir, "locked")) and not os.path.exists(os.path.join(git_dir, "index"))


def root_on_record(tree: Tree, git_dir: str) -> str:
    """Empty if git has not written that yet."""
    marker = os.fsdecode(tree.files.read(os.path.join(git_dir, "gitdir"), PATH_LIMIT) or b"").strip()
    return marker and os.path.dirname(os.path.normpath(os.path.join(git_dir, marker)))


def on_record(tree: Tree) -> Iterator[Checkout]:
    """The worktrees that git knows of, whatever has become of their folders."""
    common = tree.checkout.common_dir
    for name in sorted({*tree.files.names(os.path.join(common, "worktrees"))} - {STAGE}):
        if root := root_on_record(tree, git_dir := os.path.join(common, "worktrees", name)):
            yield Checkout(root, git_dir, common)


def vanished(tree: Tree) -> Iterator[Checkout]:
    return (each for each in on_record(tree) if not (os.path.isdir(each.root) and tree.files.names(each.root)))


def aside(root: str) -> str:
    """What has this name has been judged to hold no work, so whoever finds it may delete it."""
    return f"{root}.fmlock.removing"


def forget(tree: Tree, root: str) -> None:
    """A worktree that is no longer at `root`. The record goes last, since it leads to whatever a kill leaves."""
    discard(aside(root))
    tree.files.remove_directory(root)
    tree.git("worktree", "remove", "--", root)


def discard(*folders: str) -> None:
    """Git cannot remove a worktree whose making was killed, and may refuse to list any other while that is there."""
    for folder in folders:
        try:
            shutil.rmtree(folder, ignore_errors=True)
            # Some tools leave read-only folders, as Go does its modules.
            for top, inner, _ in os.walk(folder):
                for each in (os.path.join(top, name) for name in inner):
                    os.chmod(each, stat.S_IRWXU) if not os.path.islink(each) else None
            shutil.rmtree(folder) if os.path.lexists(folder) else None
        except OSError as error:
            raise failure("remove", folder, error) from error


def tidy(tree: Tree) -> None:
    """Removes the default folder once it is empty."""
    if os.path.basename(tree.folder) == FOLDER:
        with suppress(OSError):
            os.rmdir(tree.folder)
