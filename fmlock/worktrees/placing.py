"""A worktree's folder and git's record of it: adding both, hiding the folder from git, and taking both away."""

import os
from collections.abc import Iterator
from contextlib import suppress

from attrs import evolve

from fmlock.errors import GitRefused, StateError
from fmlock.git import locks, mirror, worktrees
from fmlock.git.checkout import Checkout, as_pattern, line_in
from fmlock.git.runner import NO_HOOKS
from fmlock.home import git_clean_guard
from fmlock.system import folders, quoting
from fmlock.worktrees import location, origins
from fmlock.worktrees.origins import Origin
from fmlock.worktrees.tree import ProjectCheckout

COMMENT = "# fmlock's worktrees\n"  # in git's exclude file, above each pattern
LOCK = "worktree"  # held while a worktree is made or removed
# The lock reason of a worktree that we are making. Git writes it first, so it proves that the worktree is ours.
_MAKING = "fmlock is making it"
_REMOVING = "fmlock-removing"  # a file in git's record, which tells a killed removal from a moved folder


def hide(tree: ProjectCheckout, path: str) -> None:
    """Has the repository's checkout around `path`, if any, ignore the worktree that is about to be made there."""
    files, folder = tree.files, os.path.dirname(path)
    files.make_directory(folder)
    around = Checkout.around(files, folder)
    if around is None or around.common_dir != tree.checkout.common_dir:
        return
    if not around.is_linked and tree.main.checkout.is_linked:  # a bare repository that is called `.git`
        return
    outer, name = tree.git.at(around), around.relative(path) or ""
    if outer.ignored([name + "/"]):
        return
    # Another folder may hold the user's own files too.
    pattern = as_pattern((os.path.dirname(name) if location.is_chosen_by_us(folder) else name) + "/")
    git_clean_guard.exclude(tree.home, os.fsencode(f"{COMMENT}{pattern}\n"))
    if not outer.ignored([name + "/"]) and not files.info(own := os.path.join(folder, ".gitignore")):
        files.draft(own, b"/*/\n/.gitignore\n", sync=False)  # a line such as `!*/` outranks the exclude file


def add(here: ProjectCheckout, path: str, origin: Origin, start: str) -> ProjectCheckout:
    """Adds a worktree of `origin.branch` at `path`, making the branch from `start` if given.

    A failure leaves nothing.
    """
    branch = origin.branch
    words = ["--no-track", "-b", branch, "--", path, start] if start else ["--", path, branch]
    try:
        hide(here, path)
        here.git.run_uninterruptibly("worktree", "add", "-q", "--no-checkout", "--lock", "--reason", _MAKING, *words)
        checkout = Checkout.at(here.files, path)
        assert checkout
        origins.write(added := here.at(checkout), origin)
        mirror.share_keys(here.files, here.checkout, checkout.git_dir)
        added.git.run_uninterruptibly("reset", "-q", "--hard", "--no-recurse-submodules")
    except (GitRefused, StateError, KeyboardInterrupt):
        for each in half_made(here):
            _abandon(here, each)
        if start:
            delete_branch(here, branch, origin.start)
        tidy(here.folder)
        raise
    here.git.run("worktree", "unlock", "--", path)
    return added


def _records(tree: ProjectCheckout) -> Iterator[Checkout]:
    return (tree.checkout.on_record(tree.files, name) for name in tree.checkout.record_names(tree.files))


def half_made(tree: ProjectCheckout) -> list[Checkout]:
    """The worktrees whose making is under way, or was cut short."""
    return [each for each in _records(tree) if line_in(tree.files, each.git_dir, "locked") == _MAKING]


def clear_half_made(tree: ProjectCheckout) -> None:
    """Deletes the half-made worktrees, or unlocks those whose files are whole.

    The caller holds `LOCK`. Git cannot remove such a worktree, and may refuse to list any other beside it.
    """
    for each in half_made(tree):
        # A git that outlived its fmlock may still be at it.
        began = tree.files.info(os.path.join(each.git_dir, "locked"))
        locks.clear(tree.system, each, "", since=began.modified if began else tree.system.now())
        if tree.files.kind(os.path.join(each.git_dir, "index")) and _is_there(tree, each):
            tree.git.run("worktree", "unlock", "--", each.root)  # its files are whole, and may have been edited since
        else:
            _abandon(tree, each)


def _is_there(tree: ProjectCheckout, checkout: Checkout) -> bool:
    return bool(checkout.root) and Checkout.at(tree.files, checkout.root) == checkout


def _abandon(tree: ProjectCheckout, checkout: Checkout) -> None:
    """Deletes a half-made worktree's folder and git's record of it."""
    folders.remove(*([checkout.root] if _is_there(tree, checkout) else []), checkout.git_dir)


def is_locked(tree: ProjectCheckout, checkout: Checkout) -> bool:
    """Has the worktree been locked, as by `git worktree lock`?"""
    return bool(tree.files.kind(os.path.join(checkout.git_dir, "locked")))


def on_record(tree: ProjectCheckout) -> Iterator[Checkout]:
    """The worktrees that git knows of, whatever has become of their folders."""
    return (each for each in _records(tree) if each.root)


def vanished(tree: ProjectCheckout) -> Iterator[Checkout]:
    """The worktrees on git's record whose folders are gone or empty."""
    return (each for each in on_record(tree) if not (os.path.isdir(each.root) and tree.files.names(each.root)))


def of_record(tree: ProjectCheckout, checkout: Checkout) -> ProjectCheckout:
    """A ProjectCheckout that runs git in a worktree's git folder, for asking about a worktree that is gone."""
    return tree.for_project(tree.home, evolve(checkout, root=checkout.git_dir))


def _aside(root: str) -> str:
    """The path to which a worktree is renamed before it is deleted."""
    return f"{root}.fmlock.removing"


def is_being_removed(tree: ProjectCheckout, checkout: Checkout) -> bool:
    """Has `set_aside` begun this worktree's removal?"""
    return bool(tree.files.kind(os.path.join(checkout.git_dir, _REMOVING)))


def set_aside(tree: ProjectCheckout) -> None:
    """Takes a worktree out of use by one rename, once it has been judged to hold no work."""
    tree.files.overwrite(mark := os.path.join(tree.checkout.git_dir, _REMOVING), b"")
    try:
        tree.files.rename(tree.root, _aside(tree.root))
    except StateError:
        tree.files.remove(mark)
        raise


def forget(tree: ProjectCheckout, checkout: Checkout) -> None:
    """Removes what is left of a worktree that was set aside or has vanished.

    Git's record goes last, since it leads to whatever a kill leaves.
    """
    if is_being_removed(tree, checkout):
        try:
            folders.remove(aside := _aside(checkout.root))
        except StateError as error:
            hint = f"If a container left files as root, run: sudo rm -rf {quoting.quote(aside)}"
            raise StateError(error.action, error.path, f"{error.reason}. {hint}") from error
    tree.files.remove_directory(checkout.root)
    tree.git.at(worktrees.git_folder(checkout)).run("worktree", "remove", "--", checkout.root)


def delete_branch(tree: ProjectCheckout, branch: str, commit: str) -> None:
    """Deletes a branch if it is still at `commit` and in no checkout. A failure is ignored: the branch does no harm."""
    with suppress(GitRefused):
        if not tree.using(branch):
            tree.git.using(NO_HOOKS).run("update-ref", "-d", f"refs/heads/{branch}", commit)
            tree.git.run("config", "--remove-section", f"branch.{branch}")


def tidy(folder: str) -> None:
    """Removes the folder for worktrees once it is empty, if it is the default one."""
    if location.is_chosen_by_us(folder):
        with suppress(OSError):
            os.rmdir(folder)
