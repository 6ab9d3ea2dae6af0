"""Copying the ignored files that `.worktreeinclude` names, such as `.env`, into another checkout."""

import os
import shutil
import stat
import tempfile
from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

from fmlock.errors import StateError
from fmlock.git.repository import Git
from fmlock.home import FOLDER
from fmlock.home.locate import is_within
from fmlock.home.settings import SETTINGS_BYTES
from fmlock.home.settings.parsing import decode
from fmlock.system import folders
from fmlock.system.files import DIRECTORY, Files, failure, lineage
from fmlock.worktrees import ecosystems
from fmlock.worktrees.elsewhere import Elsewhere
from fmlock.worktrees.tree import Tree

FILE = ".worktreeinclude"


def named(tree: Tree) -> list[str]:
    """The files that match and are ignored. A worktree without the list uses the main checkout's."""
    path = next(filter(tree.files.kind, (os.path.join(each.root, FILE) for each in (tree, tree.main))), "")
    if not path:
        return []
    try:
        patterns = decode(tree.files.read(path, SETTINGS_BYTES, follow=True) or b"")
        with tempfile.TemporaryDirectory(prefix="fmlock-") as folder:
            tree.files.draft(clean := os.path.join(folder, FILE), patterns.encode(), sync=False)
            listed = tree.git.rows("ls-files", "-z", "--others", "--ignored", f"--exclude-from={clean}")
    except ValueError as error:
        raise StateError("read", path, str(error), "Save it as UTF-8.") from None
    except OSError as error:
        raise failure("read", path, error) from error
    # A name that ends in a slash is a repository, such as another worktree.
    paths = [each for each in listed if not each.endswith("/") and FOLDER not in each.split("/")]
    # A Python environment holds its own path, so a copy would run and change the original.
    venvs = tuple(f"{each}/" for each in folders_of(paths) if ecosystems.is_venv(os.path.join(tree.root, each)))
    return sorted(tree.git.ignored([each for each in paths if not each.startswith(venvs)], are_untracked=True))


def folders_of(paths: Iterable[str]) -> set[str]:
    return {each for folder in set(map(os.path.dirname, paths)) for each in lineage(folder)} - {""}


def find(sources: Sequence[Tree], also: Sequence[str] = (), *, listed: bool = True) -> dict[str, Tree]:
    """The files to copy, each with the first source that has it."""
    found: dict[str, Tree] = {}
    sources = list({each.root: each for each in sources}.values())[::-1]
    with ThreadPoolExecutor() as pool:
        lists = list(pool.map(lambda each: named(each) if listed else [], sources))
    for source, names in zip(sources, lists, strict=True):
        extra = [path for path in also if source.files.info(os.path.join(source.root, path))]
        paths = [*names, *source.git.ignored(extra)]
        # A link to a later source's own file or folder would lead to itself, once it is moved.
        taken = {*found, *folders_of(found)}
        found |= {
            path: source for path in paths if not (path in taken and os.path.islink(os.path.join(source.root, path)))
        }
    return found


def refresh(found: Mapping[str, Tree], into: Tree, git: Git) -> list[str]:
    """Leaves only what is as in its source in the ignored folders of an earlier copy, and returns those folders."""
    wanted = folders_of(found)
    hidden = git.ignored([each for each in wanted if _is_folder(into, each)])
    tops = sorted(each for each in hidden if hidden.isdisjoint(lineage(each)[1:]))

    def name_of(entry: os.DirEntry[str]) -> str:
        return entry.path[len(into.root) + 1 :].replace(os.sep, "/")

    def stays(entry: os.DirEntry[str]) -> bool:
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


def _is_folder(tree: Tree, path: str) -> bool:
    return os.path.isdir(full := os.path.join(tree.root, path)) and tree.files.real_path(full) == os.path.normpath(full)


def _signature(path: str) -> tuple[int, ...]:
    """What a copy has of its original."""
    with suppress(OSError):
        found = os.lstat(path)
        return found.st_mode, found.st_size, found.st_mtime_ns
    return ()


def copy(found: Mapping[str, Tree], into: Tree) -> tuple[list[str], list[str]]:
    """Returns what was copied, and what was not because git would see it there."""
    wanted = sorted(path for path in found if _is_vacant(into, path))
    if not (hidden := into.git.ignored(wanted, are_untracked=True)):
        return [], wanted
    elsewhere = Elsewhere(next(iter(found.values())), into.root)
    for path in sorted(hidden):
        _copy(found[path], into, path, elsewhere)
    return sorted(hidden), [path for path in wanted if path not in hidden]


def _is_vacant(tree: Tree, path: str) -> bool:
    """The branch may have a file or a link where the source has a folder."""
    full = os.path.join(tree.root, path)
    above = (tree.files.info(each) for each in lineage(full)[1 : path.count("/") + 1])
    return not os.path.lexists(full) and all(each.kind == DIRECTORY for each in above if each)


def _copy(source: Tree, into: Tree, path: str, elsewhere: Elsewhere) -> None:
    files, old, new = into.files, os.path.join(source.root, path), os.path.join(into.root, path)
    for model, folder in reversed(list(zip(lineage(old), lineage(new), strict=False))[1 : path.count("/") + 1]):
        if not files.info(folder):
            files.make_directory(folder)
            with suppress(OSError):  # a folder's mode may be all that hides a secret
                os.chmod(folder, os.stat(model).st_mode | stat.S_IRWXU)
    if link := files.link_target(old):
        aim = os.path.normpath(os.path.join(os.path.dirname(old), link))
        if is_within(aim, source.root) and not os.path.isabs(link):
            files.link(link, new)
        elif (moved := elsewhere.moved(aim)) != new:
            files.link(moved if os.path.lexists(moved) or os.path.isdir(aim) else aim, new)
        elif os.path.isfile(aim):
            _copy_file(files, aim, new)
    else:
        _copy_file(files, old, new)


def _copy_file(files: Files, old: str, new: str) -> None:
    # By a rename, or the next run would keep the half of a file that a kill left.
    files.remove(draft := os.path.join(os.path.dirname(new), ".fmlock-copy"))
    try:
        files.draft(draft, b"", sync=False, mode=0o600)  # it may be a secret
        shutil.copy2(old, draft)
        files.rename(draft, new)
    except FileNotFoundError:
        pass  # its owner has just removed it
    except OSError as error:
        hint = f"Check its permissions and the free space, or take it out of {FILE}."
        raise StateError("copy", old, error.strerror or str(error), hint) from error
    finally:
        files.remove(draft)
