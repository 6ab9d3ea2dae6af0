"""The ignored files that `.worktreeinclude` names, such as `.env`: finding them, and giving them to another checkout.

A path is from the top of its checkout. One that ends in a slash is an empty folder.
"""

import os
import tempfile
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

from fmlock.core.text import decode_user_text
from fmlock.errors import StateError
from fmlock.git.checkout import Checkout, line_in
from fmlock.git.repository import Git, pathspecs
from fmlock.home import FOLDER
from fmlock.home.locate import is_within
from fmlock.recipes import ecosystems
from fmlock.settings import SETTINGS_BYTES
from fmlock.system import folders
from fmlock.system.files import failure, lineage
from fmlock.worktrees.delivering import DRAFTS, Delivery
from fmlock.worktrees.tree import ProjectCheckout

FILE = ".worktreeinclude"
_EVERYTHING = ("*", "**", "/*", "/**")


def named(tree: ProjectCheckout) -> list[str]:
    """The ignored files that `.worktreeinclude` matches. A worktree without that list uses the main checkout's."""
    path = next(filter(tree.files.kind, (os.path.join(each.root, FILE) for each in (tree, tree.main))), "")
    if not path:
        return []
    try:
        patterns = decode_user_text(tree.files.read(path, SETTINGS_BYTES, follow=True) or b"")
        with tempfile.TemporaryDirectory(prefix="fmlock-") as folder:
            tree.files.draft(clean := os.path.join(folder, FILE), patterns.encode(), sync=False)
            listed = tree.git.rows("ls-files", "-z", "--others", "--ignored", "--directory", f"--exclude-from={clean}")
    except ValueError as error:
        raise StateError("read", path, str(error), "Save it as UTF-8.") from None
    except OSError as error:
        raise failure("read", path, error) from error
    # Git also lists a folder that does not match, if all that is in it does.
    above = folders_of(each.rstrip("/") for each in listed)
    return ignored_in(tree, [each for each in listed if each.rstrip("/") not in above])


def ignored_in(tree: ProjectCheckout, untracked: Sequence[str]) -> list[str]:
    """The ignored files that may be copied, among these untracked paths and inside those that end in a slash."""
    contents = _Contents(tree)
    barred = tuple(f"{each}/" for each in folders_of(untracked) if contents.is_barred(each))
    names = [each for each in untracked if not each.startswith(barred) and os.path.basename(each) != FOLDER]
    # Without the slash, with which `data/*` would match the folder itself.
    hidden = tree.git.ignored([each.rstrip("/") for each in names], are_untracked=True)
    found = [path for each in names if each.rstrip("/") in hidden for path in contents.of(each)]
    doubtful = [path for each in names if each[-1] == "/" and each[:-1] not in hidden for path in contents.of(each)]
    return sorted([*found, *_ignored_among(tree.git, doubtful)])


class _Contents:
    """What a checkout's folders hold that can be copied."""

    def __init__(self, tree: ProjectCheckout) -> None:
        self._tree, self._top = tree, os.path.join(tree.root, "")
        self._worktrees = tree.folder

    def is_barred(self, folder: str) -> bool:
        """Must this folder never be copied?

        That goes for fmlock's own folders, the folder for worktrees, and a Python environment, which holds its own
        path, so that a copy would run and change the original.
        """
        path = os.path.normpath(self._top + folder)
        return os.path.basename(folder) in (FOLDER, DRAFTS) or path == self._worktrees or ecosystems.is_venv(path)

    def of(self, name: str) -> Iterator[str]:
        """Yields `name` if it is a file, or else the files, links and empty folders in it that can be copied."""
        if not name.endswith("/"):
            yield name
            return
        pending = [name]
        while pending:
            folder = pending.pop()
            entries = {each.name: each for each in folders.entries(self._top + folder)}
            if not entries:
                yield folder
            elif not self._is_left_out(folder, entries, name):
                is_of_git = "/.git/" in folder
                for entry in entries.values():
                    if entry.is_dir(follow_symlinks=False):
                        pending.append(f"{folder}{entry.name}/")
                    elif is_of_git and entry.name.endswith(".lock"):
                        continue  # nothing would ever remove the copy
                    elif entry.is_file(follow_symlinks=False) or entry.is_symlink():
                        yield folder + entry.name

    def _is_left_out(self, folder: str, entries: Mapping[str, os.DirEntry[str]], included: str) -> bool:
        """Is this folder barred, or a checkout whose git folder would not be copied with the folder `included`?"""
        if folder.endswith("/.git/worktrees/") or self.is_barred(folder[:-1]):  # those worktrees are the original's
            return True
        if ".git" not in entries or entries[".git"].is_dir(follow_symlinks=False):
            return False
        # Its git folder is elsewhere, and the copy must not share a head and an index with the original.
        files, marker = self._tree.files, entries[".git"].path
        pointer = files.link_target(marker) or line_in(files, marker).removeprefix("gitdir:").strip()
        if os.path.basename(os.path.dirname(pointer)) == "worktrees":
            return True
        if not (checkout := Checkout.at(files, os.path.normpath(self._top + folder))):
            return False
        is_along = is_within(checkout.git_dir, os.path.normpath(self._top + included)) and not os.path.isabs(pointer)
        return checkout.is_linked or not is_along


def folders_of(paths: Iterable[str]) -> set[str]:
    """Every folder above any of these paths, except the top."""
    found = {""}
    for path in paths:
        while (path := path.rpartition("/")[0]) not in found:
            found.add(path)
    return found - {""}


def clones_of(paths: Iterable[str]) -> tuple[str, ...]:
    """The folders of the git clones among these files, each with its slash."""
    return tuple(path.removesuffix(".git/HEAD") for path in paths if path.endswith("/.git/HEAD"))


def _ignored_among(git: Git, paths: Collection[str], known: tuple[str, ...] = ()) -> set[str]:
    """Those of `paths` that git ignores, or that lie in the `known` folders. A clone counts whole or not at all."""
    asked = [path for path in paths if not path.startswith(known)]
    hidden = git.using(GIT_FLUSH="0").ignored(asked, are_untracked=True)
    seen = clones_of(path for path in asked if path not in hidden)
    return {path for path in paths if (path in hidden or path.startswith(known)) and not path.startswith(seen)}


def _self_ignoring_folders(found: Mapping[str, ProjectCheckout], paths: Iterable[str]) -> tuple[str, ...]:
    """The folders, each with its slash, whose own `.gitignore` is among `paths` and ignores all that they hold."""
    hiding = []
    for path in (each for each in paths if each.endswith("/.gitignore")):
        folder, source = path.removesuffix(".gitignore"), found[path]
        if f"{folder}.git/HEAD" not in found and not os.path.islink(full := os.path.join(source.root, path)):
            lines = os.fsdecode(source.files.read_part(full, 0, SETTINGS_BYTES) or b"").splitlines()
            rules = [line.rstrip() for line in lines if line.strip() and not line.startswith("#")]
            if rules and rules[-1] in _EVERYTHING:
                hiding.append(folder)
    return tuple(hiding)


def find(
    sources: Sequence[ProjectCheckout], also: Sequence[str] = (), *, listed: bool = True
) -> dict[str, ProjectCheckout]:
    """The files to copy, each with the first source that has it.

    They are the ignored files among `also` and, if `listed`, those that `.worktreeinclude` names.
    """
    found: dict[str, ProjectCheckout] = {}
    sources = list({each.root: each for each in sources}.values())[::-1]
    with ThreadPoolExecutor() as pool:
        lists = list(pool.map(lambda each: named(each) if listed else [], sources))
    for source, names in zip(sources, lists, strict=True):
        extra = [path for path in also if source.files.info(os.path.join(source.root, path))]
        paths = [*names, *source.git.ignored(extra)]
        found = _laid_over(found, paths, source) if found else dict.fromkeys(paths, source)
    return found


def _laid_over(
    found: Mapping[str, ProjectCheckout], paths: Sequence[str], source: ProjectCheckout
) -> dict[str, ProjectCheckout]:
    """Adds the `paths` of a preferred source to `found`, and drops the entries that they replace."""
    # A link to a later source's own file or folder would lead to itself, once it is moved.
    taken = {*found, *folders_of(found)}
    links = {path for path in paths if path in taken and os.path.islink(os.path.join(source.root, path))}
    own = dict.fromkeys((path for path in paths if path not in links), source)
    # A mixture of two clones would be neither.
    above = folders_of(own)
    replaced = clones_of(own) + tuple(each for each in clones_of(found) if each[:-1] in above)
    if own_files := {path for path in own if path in taken and path not in found}:  # where the other has a folder
        replaced += tuple(f"{path}/" for path in own_files)
    return {path: each for path, each in found.items() if not path.startswith(replaced) and path not in above} | own


def refresh(found: Mapping[str, ProjectCheckout], into: ProjectCheckout, git: Git) -> list[str]:
    """Deletes from the ignored folders of an earlier copy all that differs from its source. Returns those folders."""
    wanted = folders_of(found)
    present = {""}
    for folder in sorted(wanted):
        path = os.path.join(into.root, folder)
        if os.path.dirname(folder) in present and os.path.isdir(path) and not os.path.islink(path):
            present.add(folder)
    hidden = git.ignored(sorted(present - {""}))
    if hiding := [each[:-1] for each in _self_ignoring_folders(found, found) if each[:-1] in present - hidden]:
        hidden |= {*hiding} - folders_of(git.rows("ls-files", "-z", "--", *pathspecs(hiding)))
    tops = sorted(each for each in hidden if hidden.isdisjoint(lineage(each)[1:]))

    def name_of(entry: os.DirEntry[str]) -> str:
        return entry.path[len(into.root) + 1 :].replace(os.sep, "/")

    def stays(entry: os.DirEntry[str]) -> bool:
        """Deletes a folder that is not wanted, and says whether to walk into it."""
        if name_of(entry) not in wanted:
            folders.remove(entry.path)
        return name_of(entry) in wanted

    for entry in (entry for top in tops for entry in folders.walk(os.path.join(into.root, top), stays)):
        source = found.get(name_of(entry))
        if (
            not source
            or entry.is_symlink()
            or _signature(entry.path) != _signature(os.path.join(source.root, name_of(entry)))
        ):
            into.files.remove(entry.path)
    return tops


def _signature(path: str) -> tuple[int, ...]:
    """The mode, size and time of a file, which a copy shares with its original. Empty if it cannot be read."""
    with suppress(OSError):
        found = os.lstat(path)
        return found.st_mode, found.st_size, found.st_mtime_ns
    return ()


def copy(
    found: Mapping[str, ProjectCheckout], into: ProjectCheckout, *, is_refreshed: bool = False
) -> tuple[list[str], list[str]]:
    """Copies the files that `into` lacks. Returns those copied, and those left out since git would not ignore them.

    A clone that is there already may have been worked in, so it gets nothing unless `refresh` has been through it.
    """
    delivery = Delivery(found, into)
    theirs = tuple(each for each in clones_of(found) if not (is_refreshed or delivery.is_vacant(f"{each}.git")))
    wanted = [path for path in sorted(found) if delivery.is_vacant(path) and not path.startswith(theirs)]
    hidden = _ignored_among(into.git, wanted, _self_ignoring_folders(found, wanted))
    copied = delivery.deliver([path for path in wanted if path in hidden])
    return copied, [path for path in wanted if path not in hidden and not path.endswith("/")]
