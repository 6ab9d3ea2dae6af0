"""Submodules: which of them a checkout has filled (checked out), and moving those when their pointers move."""

import os
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress

from attrs import frozen

from fmlock.errors import GitRefused
from fmlock.git.checkout import Checkout
from fmlock.git.repository import SUBMODULE_MODE, Change, Git
from fmlock.git.runner import NO_HOOKS
from fmlock.system import folders
from fmlock.system.files import FILE, Files


@frozen(slots=False)
class Pointer:
    """A filled submodule whose pointer moves. `path` is from the top of the outermost checkout."""

    git: Git
    path: str
    old: str
    new: str


def filled(git: Git, files: Files, path: str) -> Git | None:
    """Git in the submodule at this path, unless its folder is empty."""
    checkout = Checkout.at(files, os.path.normpath(os.path.join(git.checkout.root, path)))
    return git.at(checkout) if checkout else None


def listed(git: Git, commit: str) -> dict[str, str]:
    """The commit that each submodule points at."""
    return {path: pointer for path, pointer in git.folders(commit).items() if pointer}


def moved(git: Git, files: Files, changes: Mapping[str, Change], above: str = "") -> Iterator[Pointer]:
    """Yields each filled submodule whose pointer these changes move, outer ones first.

    Nested submodules are looked for only after the caller has dealt with the outer one.
    """
    for path, change in changes.items():
        if change.old_mode == change.new_mode == SUBMODULE_MODE and (inner := filled(git, files, path)):
            yield Pointer(inner, above + path, change.old, change.new)
            if inner.commit(change.old) and inner.commit(change.new):
                yield from moved(inner, files, inner.compare(change.old, change.new), f"{above}{path}/")


def is_published(git: Git, commit: str) -> bool:
    """Could a fresh clone get this commit, which this clone has?

    A remote is asked only if no remote-tracking branch has the commit.
    """
    if git.run("for-each-ref", "--count=1", f"--contains={commit}", "refs/remotes"):
        return True
    kind = git.answer("rev-parse", "--show-object-format")
    for _, url in git.settings(r"^remote\..*\.url$"):
        with suppress(GitRefused, OSError), tempfile.TemporaryDirectory(prefix="fmlock-") as folder:
            empty = _unattended(git.at(Checkout(folder, folder, folder))).using(NO_HOOKS)
            empty.run("init", "-q", "--bare", "--template=", f"--object-format={kind}")
            empty.run("fetch", "-q", "--no-tags", "--depth=1", "--", url, commit)
            return True
    return False


def has_own_commits(git: Git) -> bool:
    """Would commits be lost with this clone?"""
    if git.commits("-1", "--exclude=refs/tags/*", "--all", "--not", "--remotes") or git.stranded():
        return True
    # A remote's tags may be on none of its branches, so a tag counts only for a commit that was made here.
    written = {each.commit for each in git.reflog("HEAD") if each.is_writing}
    return not written.isdisjoint(git.commits("--tags", "--not", "--remotes"))


def obtain(git: Git, commit: str, donors: Iterable[Git]) -> bool:
    """Fetches the commit unless this clone has it: from one of the other clones, or else from its remote."""
    if git.commit(commit):
        return True
    sources = [each.checkout.root for each in donors if each.commit(commit)]
    for source in [*sources, *git.run("remote").split()]:
        with suppress(GitRefused):
            _unattended(git).run("fetch", "-q", "--no-tags", "--no-recurse-submodules", "--", source, commit)
            return True
    return False


def _unattended(git: Git) -> Git:
    return git.using(GIT_TERMINAL_PROMPT="0")


def reconnect(git: Git, files: Files, checkout: Checkout, former: Checkout) -> None:
    """Repairs a worktree's submodules after it or its repository has moved.

    Each submodule and its git folder name each other by a path.
    """
    top = os.path.join(checkout.git_dir, "modules")
    for entry in folders.walk(top, lambda each: each.name not in ("objects", "refs", "logs")):
        if entry.name != "config":
            continue
        git_dir, setting = os.path.dirname(entry.path), ("config", "--file", entry.path, "core.worktree")
        named = git.answer(*setting, may_say_no=True)
        was = os.path.normpath(os.path.join(former.git_dir + git_dir.removeprefix(checkout.git_dir), named))
        root = os.path.normpath(os.path.join(checkout.root, os.path.relpath(was, former.root)))
        if named and checkout.relative(root) and files.kind(marker := os.path.join(root, ".git")) == FILE:
            files.publish(marker, os.fsencode(f"gitdir: {os.path.relpath(git_dir, root)}\n"))
            git.run(*setting, os.path.relpath(root, git_dir))
