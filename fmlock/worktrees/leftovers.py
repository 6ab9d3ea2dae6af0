"""What a worktree holds that git does not: which of it can be made again, and which would be lost with it."""

import filecmp
import os
import stat
from collections.abc import Container, Iterable, Iterator
from contextlib import contextmanager, suppress

import attrs

from fmlock.core import structured
from fmlock.errors import StateError
from fmlock.git import submodules
from fmlock.git.checkout import Checkout
from fmlock.git.repository import Git
from fmlock.git.runner import GitRefused, quoted_paths
from fmlock.home import OWN_STATE
from fmlock.home.locate import is_within
from fmlock.system import folders
from fmlock.worktrees import ecosystems
from fmlock.worktrees.tree import Tree

UNPUSHED = "(unpushed commits)"
_RECORD_BYTES = 1 << 26


@attrs.frozen
class Made:
    """The ignored files that fmlock has put in a worktree, each with what tells whether it has been touched since."""

    copied: dict[str, str] = attrs.Factory(dict)
    set_up: dict[str, str] = attrs.Factory(dict)


def _read(tree: Tree) -> Made:
    with suppress(ValueError, StateError):
        return structured.loads(tree.files.read(tree.state.made, _RECORD_BYTES) or b"{}", Made)
    return Made()


def _write(tree: Tree, made: Made) -> None:
    tree.files.make_directory(tree.state.root, parents=False)
    tree.files.publish(tree.state.made, structured.dumps(made).encode(), durable=False)


def _stamp(path: str) -> str:
    """Changes with any write, and when another file takes the place. Empty for what holds no content of its own."""
    with suppress(FileNotFoundError):
        if stat.S_ISREG((found := os.lstat(path)).st_mode):
            return f"{found.st_size} {found.st_ino} {found.st_mtime_ns} {found.st_ctime_ns}"
    return ""


def _has_git(folder: str) -> bool:
    """Some caches hold an empty `.git`, to stop git's search."""
    with suppress(OSError):
        return os.path.isdir(marker := os.path.join(folder, ".git")) or os.path.getsize(marker) > 0
    return False


class _Survey:
    """The untracked files of a checkout that no tool is known to make, and the clones among them."""

    def __init__(self, git: Git, *, with_clones: bool) -> None:
        self._root, self._with_clones = git.checkout.root, with_clones
        self.files: dict[str, str] = {}  # each with its stamp
        self.clones: list[str] = []
        for name in git.rows("ls-files", "-z", "--others", "--directory"):
            path = os.path.normpath(os.path.join(self._root, name))
            if not name.endswith("/"):
                self._add(path)
            elif self._enters(path):
                for entry in folders.walk(path, lambda each: self._enters(each.path)):
                    self._add(entry.path)

    def _add(self, path: str) -> None:
        if not ecosystems.is_remade_file(path) and (stamp := _stamp(path)):
            self.files[os.path.relpath(path, self._root).replace(os.sep, "/")] = stamp

    def _enters(self, folder: str) -> bool:
        if folder.endswith(os.sep + OWN_STATE) or self._is_clone(folder):
            return False
        if not ecosystems.is_remade_folder(folder):
            return True
        # `pip install -e git+...` puts a clone in the environment, for people to work in.
        for _ in folders.walk(folder, lambda each: not self._is_clone(each.path)) if self._with_clones else ():
            pass
        return False

    def _is_clone(self, folder: str) -> bool:
        if is_clone := _has_git(folder):
            self.clones.append(folder)
        return is_clone


def note_copies(tree: Tree, paths: Iterable[str]) -> None:
    if stamps := {path: _stamp(os.path.join(tree.root, path)) for path in paths if "node_modules/" not in path}:
        made = _read(tree)
        _write(tree, attrs.evolve(made, copied=made.copied | stamps))


@contextmanager
def noting_output(tree: Tree) -> Iterator[None]:
    """Around a set-up. A file that was there before, and was not as fmlock had left it, never counts as its output."""
    made = _read(tree)
    before = _Survey(tree.git, with_clones=False).files
    others = {path for path, stamp in before.items() if stamp not in (made.copied.get(path), made.set_up.get(path))}
    journal = _stamp(tree.home.state.journal)
    try:
        yield
    finally:
        # A session that has come meanwhile may have written any of them.
        after = _Survey(tree.git, with_clones=False).files if journal == _stamp(tree.home.state.journal) else {}
        output = {path: stamp for path, stamp in after.items() if path not in others and stamp != made.copied.get(path)}
        _write(tree, attrs.evolve(made, set_up=output))


def uncommitted(git: Git) -> list[str]:
    """A repository that was cloned into the checkout counts, and so does an edit that git was told to overlook."""
    paths = [line[3:] for line in git.status(untracked=True)]
    overlooked = [row[2:] for row in git.rows("ls-files", "-z", "-v") if row[:1] in ("h", "s", "S")]
    if overlooked := [path for path in overlooked if os.path.isfile(os.path.join(git.checkout.root, path))]:
        now, saved = git.run("hash-object", "--stdin-paths", text=quoted_paths(overlooked)).split(), git.entries("HEAD")
        paths += [path for path, blob in zip(overlooked, now, strict=True) if blob not in saved.get(path, ())]
    return list(dict.fromkeys(paths))


def only_copies(tree: Tree, others: Iterable[Tree]) -> list[str]:
    """The ignored files, clones and submodules holding what neither `others` nor any tool can give back."""
    judge = _Judge(tree, [each.root for each in others if each.root != tree.root])
    found = {*judge.in_checkout(tree.git, "")}
    found |= {f"the commit {each[:12]} (on no branch)" for each in tree.git.stranded()}
    return sorted({*found, *in_submodule_repositories(tree, tree.checkout, judge.seen)})


def in_submodule_repositories(tree: Tree, worktree: Checkout, skipped: Container[str] = ()) -> list[str]:
    """Those with commits of their own. They lie in the worktree's record, even when its folders are empty or gone."""
    top, found = os.path.join(worktree.git_dir, "modules"), []
    for entry in folders.walk(top, lambda each: each.name not in ("objects", "refs", "logs")):
        if entry.name == "HEAD" and (folder := os.path.dirname(entry.path)) not in skipped:
            git = tree.git.at(Checkout(folder, folder, folder)).using(GIT_WORK_TREE=folder)
            found += (
                [f"the submodule {os.path.relpath(folder, top)} {UNPUSHED}"] if submodules.has_own_commits(git) else []
            )
    return found


class _Judge:
    def __init__(self, tree: Tree, roots: list[str]) -> None:
        self._tree, self._roots, self._made = tree, roots, _read(tree)
        self.seen: set[str] = set()  # git folders

    def in_checkout(self, git: Git, above: str) -> Iterator[str]:
        survey, root = _Survey(git, with_clones=True), git.checkout.root
        yield from (above + path for path, stamp in survey.files.items() if not self._is_spare(above + path, stamp))
        listed = submodules.listed(git, "HEAD") if git.commit("HEAD") else {}
        for folder in [*survey.clones, *(os.path.join(root, path) for path in listed)]:
            name = os.path.relpath(folder, self._tree.root).replace(os.sep, "/") + "/"
            if checkout := Checkout.at(self._tree.files, folder):
                yield from self._in_clone(git.at(checkout), name)
            elif self._tree.files.names(folder):  # git sees nothing in the folder of a submodule that is not filled
                yield name

    def _in_clone(self, git: Git, name: str) -> Iterator[str]:
        self.seen.add(git.checkout.git_dir)
        try:
            if submodules.has_own_commits(git):
                yield f"{name} {UNPUSHED}"
            elif paths := uncommitted(git):
                yield from (name + path for path in paths)
            else:
                yield from self.in_checkout(git, name)
        except GitRefused:
            yield name

    def _is_spare(self, path: str, stamp: str) -> bool:
        if stamp == self._made.set_up.get(path):
            return True
        # Behind a link, another checkout's file may be this very one.
        paths = (os.path.realpath(os.path.join(root, path)) for root in self._roots)
        originals = [each for each in paths if _stamp(each) and not is_within(each, self._tree.root)]
        if stamp == self._made.copied.get(path) and any(map(os.path.getsize, originals)):
            return True
        with suppress(OSError):
            return any(filecmp.cmp(os.path.join(self._tree.root, path), each, shallow=False) for each in originals)
        return False
