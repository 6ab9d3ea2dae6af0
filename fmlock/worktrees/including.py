"""Copying the ignored files that `.worktreeinclude` names, such as `.env`, into another checkout."""

import os
import shutil
import stat
import tempfile
from collections.abc import Sequence
from contextlib import suppress

from fmlock.errors import StateError
from fmlock.home import FOLDER
from fmlock.home.locate import is_within
from fmlock.home.settings import SETTINGS_BYTES
from fmlock.home.settings.parsing import decode
from fmlock.system.files import DIRECTORY, failure
from fmlock.system.git import lineage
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
            listed = tree.git("ls-files", "-z", "--others", "--ignored", f"--exclude-from={clean}").split("\0")
    except ValueError as error:
        raise StateError("read", path, str(error), "Save it as UTF-8.") from None
    except OSError as error:
        raise failure("read", path, error) from error
    # A name that ends in a slash is a repository, such as another worktree.
    paths = [each for each in listed if each and not each.endswith("/") and FOLDER not in each.split("/")]
    return sorted(tree.ignored(paths)) if paths else []


def copy(
    sources: Sequence[Tree], into: Tree, also: Sequence[str] = (), *, listed: bool = True
) -> tuple[list[str], list[str]]:
    """From the first source that has it. Returns what was copied, and what was not because git would see it there."""
    found: dict[str, Tree] = {}
    for source in reversed({each.root: each for each in sources}.values()):
        extra = [path for path in also if source.files.info(os.path.join(source.root, path))]
        found |= dict.fromkeys([*(named(source) if listed else ()), *(source.ignored(extra) if extra else ())], source)
    wanted = sorted(path for path in found if _is_vacant(into, path))
    hidden = into.ignored(wanted) if wanted else set()
    for path in sorted(hidden):
        _copy(found[path], into, path)
    return sorted(hidden), [path for path in wanted if path not in hidden]


def _is_vacant(tree: Tree, path: str) -> bool:
    """The branch may have a file or a link where the source has a folder."""
    full = os.path.join(tree.root, path)
    above = [tree.files.info(each) for each in lineage(full)[1 : path.count("/") + 1]]
    return not tree.files.info(full) and all(each.kind == DIRECTORY for each in above if each)


def _copy(source: Tree, into: Tree, path: str) -> None:
    files, old, new = into.files, os.path.join(source.root, path), os.path.join(into.root, path)
    for model, folder in reversed(list(zip(lineage(old), lineage(new), strict=False))[1 : path.count("/") + 1]):
        if not files.info(folder):
            files.make_directory(folder)
            with suppress(OSError):  # a folder's mode may be all that hides a secret
                os.chmod(folder, os.stat(model).st_mode | stat.S_IRWXU)
    if link := files.link_target(old):
        aim = os.path.normpath(os.path.join(os.path.dirname(old), link))
        files.link(link if is_within(aim, source.root) else aim, new)
        return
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
