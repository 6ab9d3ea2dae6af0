"""Putting a save's files back, byte for byte. Nothing is replaced that has not been saved first."""

import os
import stat
from collections.abc import Iterator

from fmlock.errors import Misuse
from fmlock.git.repository import LINK_MODE, PROGRAM_MODE, SUBMODULE_MODE
from fmlock.home import Home
from fmlock.saves.commits import Save, Saves
from fmlock.system.files import DIRECTORY, FILE, LINK, failure


def restore(home: Home, saves: Saves, save: Save, paths: list[str]) -> Save | None:
    """Restore these paths of `save`, which are keys of `Saves.contents`, after saving the current uncommitted work.

    Returns that new save, or None if there was nothing to save. Raises Misuse, before changing any file, if a path
    belongs to another project or a file in the way cannot be saved.
    """
    root = saves.checkout.root
    if foreign := next((path for path in paths if not saves.is_ours(path)), None):
        raise Misuse(f"{foreign} belongs to another project, so nothing was restored", "Restore it from there.")
    # Save every file to be replaced, even if git calls it unchanged: a filter or `--skip-worktree` can hide edits.
    replaced = list(dict.fromkeys(each for path in paths for each in in_the_way(home, root, path)))
    work = saves.gather()
    known = saves.entries(work.tree)
    work = saves.gather(also=[path for path in replaced if path in known])
    if lost := next((path for path in replaced if path not in known or path in dict(work.skipped)), None):
        fact = f"{lost} is in the way, and is ignored or too large to be saved first, so nothing was restored"
        raise Misuse(fact, "Move it away.")
    entries = saves.entries(save.tree)
    wanted = {path: entries[path] for path in paths if path in entries and entries[path][0] != SUBMODULE_MODE}
    contents = _read_blobs(saves, [blob for _, blob in wanted.values()])
    undo = saves.keep(work, f"Uncommitted before {save.id} was restored") if saves.has_changes(work) else None
    for path in replaced:
        if path not in wanted:
            home.files.remove(os.path.join(root, path))
    for (path, (mode, _)), data in zip(wanted.items(), contents, strict=True):
        _write(home, os.path.join(root, path), mode, data)
    return undo


def in_the_way(home: Home, root: str, path: str) -> Iterator[str]:
    """The files that writing `path` would replace.

    That is the file at `path`, a file where one of its parent folders belongs, or all files in a folder at `path`.
    """
    parts = path.split("/")
    for length in range(1, len(parts) + 1):
        if (found := home.files.info(os.path.join(root, *parts[:length]))) is None:
            return
        if found.kind != DIRECTORY:
            yield "/".join(parts[:length])
            return
    for name in home.files.names(os.path.join(root, path)):
        yield from in_the_way(home, root, f"{path}/{name}")


def _read_blobs(saves: Saves, blobs: list[str]) -> list[bytes]:
    """Read the bytes of these blobs, with one git process."""
    data = os.fsencode(saves.git.run("cat-file", "--batch", text="".join(each + "\n" for each in blobs)))
    at, found = 0, []
    for _ in blobs:
        start = data.index(b"\n", at) + 1
        end = start + int(data[at:start].split()[2])
        found.append(data[start:end])
        at = end + 1
    return found


def _write(home: Home, path: str, mode: str, data: bytes) -> None:
    """Write a file or symlink with this git mode at `path`, in place of whatever is there."""
    files, old = home.files, home.files.info(path)
    if old and old.kind == DIRECTORY:  # only folders are left in it
        for folder, _, _ in os.walk(path, topdown=False):
            files.remove_directory(folder)
    files.make_directory(os.path.dirname(path))
    if mode == LINK_MODE or (old and old.kind == LINK):
        files.remove(path)
    if mode == LINK_MODE:
        files.link(os.fsdecode(data), path)
        return
    try:
        # Git records only the executable bit, so an existing file keeps its other permissions.
        bits = stat.S_IMODE(os.stat(path).st_mode) & 0o666 if old and old.kind == FILE else 0o666
    except OSError as error:
        raise failure("read", path, error) from error
    draft = os.path.join(os.path.dirname(path), f".fmlock-{home.system.nonce()}")
    files.draft(draft, data, sync=False, mode=bits | ((bits & 0o444) >> 2 if mode == PROGRAM_MODE else 0))
    files.rename(draft, path)
