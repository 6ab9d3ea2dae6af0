"""Putting back the files of a checkout that git stopped moving half way. What anyone has edited since is left alone."""

import os
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress

from fmlock.git.repository import SUBMODULE_MODE, Git
from fmlock.git.runner import quoted_paths
from fmlock.system.files import FILE, LINK, Files, folded, lineage

_BLOCK = 4096  # a kill or a full disk cuts a file at a multiple of this


def put_back(git: Git, files: Files, old: str, new: str, *, keep: Sequence[int]) -> None:
    """Undoes a half-done checkout from commit `old` to `new`.

    It can be killed and run again. Git inherits the descriptors in `keep`. Raises GitRefused or StateError.
    """
    # Where HEAD has moved on, the update either went through or was overtaken.
    moved = git.differences(old, "HEAD")
    sparse = {row[2:] for row in git.run("ls-files", "-z", "-t").split("\0") if row[:1] == "S"}
    changes = {path: how for path, how in git.differences(old, new).items() if path not in moved}
    if not changes:
        return
    # After a rename of letter case, a disk may find the one file under both names.
    spellings = Counter(map(folded, changes))
    there = [path for path in changes if spellings[folded(path)] == 1 or files.is_spelt_so(git.checkout.root, path)]
    for path in _written_by_git(git, files, there, old=old, new=new):
        files.remove(os.path.join(git.checkout.root, path))
    _remove_new_folders(git, files, [path for path, how in changes.items() if how == "A"], old=old)
    # Run these two only if needed: whatever made git refuse, such as another's index.lock, would stop them too.
    if staged := (_staged(git, "HEAD") - _staged(git, new)) & changes.keys():
        reset = ("reset", "-q", "HEAD", "--pathspec-from-file=-", "--pathspec-file-nul")
        git.run_uninterruptibly("--literal-pathspecs", *reset, text="\0".join(staged), keep=keep)
    missing = [path for path, how in changes.items() if how != "A" and path not in sparse]
    if missing := [path for path in missing if not files.info(os.path.join(git.checkout.root, path))]:
        git.run_uninterruptibly("checkout-index", "-u", "-z", "--stdin", text="\0".join(missing), keep=keep)


def _staged(git: Git, commit: str) -> set[str]:
    """The paths in which the index differs from this commit."""
    options = ("--cached", "-z", "--name-only", "--no-renames", "--ignore-submodules=none")
    return set(git.run("diff-index", *options, commit, "--").split("\0"))


def _remove_new_folders(git: Git, files: Files, added: list[str], *, old: str) -> None:
    """Removes the empty folders that the update made, since one may stand where a file belongs.

    A folder that `old` has stays, since a shell may be in it.
    """
    older = git.run("ls-tree", "-r", "-d", "-z", "--name-only", old).split("\0")
    folders = {folder for path in added for folder in lineage(path)[1:]} - {"", *older}
    for folder in sorted(folders, reverse=True):
        with suppress(OSError):
            if _has_no_link_above(git, files, folder):
                os.rmdir(os.path.join(git.checkout.root, folder))


def _written_by_git(git: Git, files: Files, paths: list[str], *, old: str, new: str) -> list[str]:
    """Those of `paths` that git wrote: they hold the new version, or the cut-off start of either version."""
    entries = git.entries(new)
    there = {path: files.info(os.path.join(git.checkout.root, path)) for path in paths}
    # Behind a link that has taken a folder's place, a path is some other file.
    found = {path: info for path, info in there.items() if info and _has_no_link_above(git, files, path)}
    plain = [path for path, info in found.items() if info.kind == FILE]
    blobs = dict(zip(plain, git.run("hash-object", "--stdin-paths", text=quoted_paths(plain)).split(), strict=True))
    for path in (path for path, info in found.items() if info.kind == LINK):
        target = files.link_target(os.path.join(git.checkout.root, path)) or ""
        blobs[path] = git.run("hash-object", "--stdin", text=target).strip()
    versions = {new: entries, old: git.entries(old)}

    def whole(commit: str, path: str) -> bytes:
        return os.fsencode(git.run("cat-file", "--filters", f"{commit}:{path}"))

    def is_written_by_git(path: str) -> bool:
        for commit, listed in versions.items():
            if path in listed and blobs[path] == listed[path][1]:
                return commit == new
        if path not in plain:
            return False
        # Compare the bytes: a blob need not survive being checked out and hashed again, as with CRLF under `text=auto`.
        data = files.read(os.path.join(git.checkout.root, path), found[path].size) or b""
        commits = [
            commit for commit, listed in versions.items() if listed.get(path, (SUBMODULE_MODE,))[0] != SUBMODULE_MODE
        ]
        if len(data) % _BLOCK:
            return new in commits and whole(new, path) == data
        return any(whole(commit, path).startswith(data) for commit in commits)

    return list(filter(is_written_by_git, blobs))


def _has_no_link_above(git: Git, files: Files, path: str) -> bool:
    """Is no folder on the way to this path a symbolic link?"""
    return files.real_path(folder := os.path.dirname(os.path.join(git.checkout.root, path))) == folder
