"""What a worktree holds that git does not: which of it can be made again, and which would be lost with it."""

import filecmp
import os
import stat
from collections.abc import Container, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress

from attrs import Factory, evolve, frozen

from fmlock.core import codec
from fmlock.errors import GitRefused, StateError
from fmlock.git import submodules
from fmlock.git.checkout import Checkout
from fmlock.git.repository import Git
from fmlock.git.runner import quoted_paths
from fmlock.home import OWN_STATE
from fmlock.home.locate import is_within
from fmlock.recipes import ecosystems
from fmlock.system import folders
from fmlock.worktrees import including
from fmlock.worktrees.delivering import DRAFTS
from fmlock.worktrees.tree import ProjectCheckout

UNPUSHED = "(unpushed commits)"
_SERVICE_FILES = (".log", ".pid", "nohup.out")  # these change for as long as what a set-up has started runs
_RECORD_BYTES = 1 << 26


@frozen(slots=False)
class PlacedFiles:
    """The ignored files that fmlock has put in a worktree, each with a stamp that shows any later change."""

    copied: dict[str, str] = Factory(dict)
    set_up: dict[str, str] = Factory(dict)
    hooks: list[str] = Factory(list)  # those of `copied` that are git's hooks
    created: list[str] = Factory(list)  # by a set-up, whatever has become of them


def _read(tree: ProjectCheckout) -> PlacedFiles:
    with suppress(ValueError, StateError):
        return codec.loads(tree.files.read(tree.state.made, _RECORD_BYTES) or b"{}", PlacedFiles)
    return PlacedFiles()


def _write(tree: ProjectCheckout, made: PlacedFiles) -> None:
    tree.files.make_directory(tree.state.root, parents=False)
    tree.files.publish(tree.state.made, codec.dumps(made).encode(), durable=False)


def _stamp(path: str) -> str:
    """A string that changes when the file is written or replaced. Empty unless the path is a regular file."""
    try:
        found = os.lstat(path)
    except (FileNotFoundError, NotADirectoryError):
        return ""
    if not stat.S_ISREG(found.st_mode):
        return ""
    return f"{found.st_size} {found.st_ino} {found.st_mtime_ns} {found.st_ctime_ns}"


def _has_git(folder: str) -> bool:
    """Is this folder a git checkout?

    An empty `.git` file does not count: some caches hold one, to stop git's search.
    """
    with suppress(OSError):
        return os.path.isdir(marker := os.path.join(folder, ".git")) or os.path.getsize(marker) > 0
    return False


class _UntrackedFiles:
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
            self.files[path[len(self._root) + 1 :].replace(os.sep, "/")] = stamp

    def _enters(self, folder: str) -> bool:
        """Should the survey list this folder's files? Notes the clones that it finds on the way."""
        if folder.endswith((os.sep + OWN_STATE, os.sep + DRAFTS)) or self._is_clone(folder):
            return False
        if not ecosystems.is_remade_folder(folder):
            return True
        # `pip install -e git+...` puts a clone in the environment, for people to work in.
        for _ in folders.walk(folder, lambda each: not self._is_clone(each.path)) if self._with_clones else ():
            pass
        return False

    def _is_clone(self, folder: str) -> bool:
        """Is this folder a clone? If so, adds it to `clones`."""
        if is_clone := _has_git(folder):
            self.clones.append(folder)
        return is_clone


def note_copies(tree: ProjectCheckout, paths: Sequence[str], *, are_hooks: bool = False) -> None:
    """Records the stamps of files that were just copied into the worktree, so that pruning can tell them from work."""
    clones = including.clones_of(paths)
    judged = (path for path in paths if "node_modules/" not in path or path.startswith(clones))
    if stamps := {path: _stamp(f"{tree.root}/{path}") for path in judged}:
        made = _read(tree)
        hooks = sorted({*made.hooks, *stamps}) if are_hooks else made.hooks
        _write(tree, evolve(made, copied=made.copied | stamps, hooks=hooks))


@contextmanager
def noting_output(tree: ProjectCheckout) -> Iterator[None]:
    """Records the untracked files that a set-up writes during the block.

    A file that was there before, and was not as fmlock had left it, never counts as its output.
    """
    made = _read(tree)
    before = _UntrackedFiles(tree.git, with_clones=False).files
    others = {path for path, stamp in before.items() if stamp not in (made.copied.get(path), made.set_up.get(path))}
    journal = _stamp(tree.home.state.journal)
    try:
        yield
    finally:
        # A session that has come meanwhile may have written any of them.
        after = _UntrackedFiles(tree.git, with_clones=False).files if journal == _stamp(tree.home.state.journal) else {}
        output = {path: stamp for path, stamp in after.items() if path not in others and stamp != made.copied.get(path)}
        created = sorted({*made.created, *(path for path in after if path not in before)})
        _write(tree, evolve(made, set_up=output, created=created))


def uncommitted(git: Git) -> list[str]:
    """The paths with uncommitted changes.

    A repository that was cloned into the checkout counts, and so does an edit that git was told to overlook.
    """
    paths = [line[3:] for line in git.status(untracked=True)]
    overlooked = [row[2:] for row in git.rows("ls-files", "-z", "-v") if row[:1] in ("h", "s", "S")]
    if overlooked := [path for path in overlooked if os.path.isfile(os.path.join(git.checkout.root, path))]:
        now, saved = git.run("hash-object", "--stdin-paths", text=quoted_paths(overlooked)).split(), git.entries("HEAD")
        paths += [path for path, blob in zip(overlooked, now, strict=True) if blob not in saved.get(path, ())]
    return list(dict.fromkeys(paths))


def only_copies(tree: ProjectCheckout, others: Iterable[ProjectCheckout]) -> list[str]:
    """The ignored files, clones and commits that would be lost with the worktree.

    Those are what neither `others` nor any tool can give back.
    """
    finder = _LossFinder(tree, [each.root for each in others if each.root != tree.root])
    found = {*finder.in_checkout(tree.git, "")}
    found |= {f"the commit {each[:12]} (on no branch)" for each in tree.git.stranded()}
    return sorted({*found, *in_submodule_repositories(tree, tree.checkout, finder.seen)})


def in_submodule_repositories(tree: ProjectCheckout, worktree: Checkout, skipped: Container[str] = ()) -> list[str]:
    """Describes the worktree's submodule repositories that have commits of their own.

    They lie in git's record of the worktree, even when its folders are empty or gone.
    """
    top, found = os.path.join(worktree.git_dir, "modules"), []
    for entry in folders.walk(top, lambda each: each.name not in ("objects", "refs", "logs")):
        if entry.name == "HEAD" and (folder := os.path.dirname(entry.path)) not in skipped:
            git = tree.git.at(Checkout(folder, folder, folder)).using(GIT_WORK_TREE=folder)
            found += (
                [f"the submodule {os.path.relpath(folder, top)} {UNPUSHED}"] if submodules.has_own_commits(git) else []
            )
    return found


def _has_commits_of(original: Git, copy: Git) -> bool:
    """Does `original` have all the unpushed commits and stashes of `copy`?

    Its reflogs count, since what it has amended or dropped since was given up on purpose.
    """
    stashes = (each.commit for each in copy.reflog("refs/stash"))
    commits = [*copy.commits("--all", "--not", "--remotes"), *copy.stranded(), *stashes]
    with suppress(GitRefused):  # one of them is unknown to it
        return not original.run("rev-list", "-1", "--stdin", "--not", "--all", "--reflog", text="\n".join(commits))
    return False


class _LossFinder:
    """Finds what only this worktree holds. `roots` are the other checkouts, which may have the same files."""

    def __init__(self, tree: ProjectCheckout, roots: list[str]) -> None:
        self._tree, self._roots, self._made = tree, roots, _read(tree)
        self.seen: set[str] = set()  # git folders

    def in_checkout(self, git: Git, above: str) -> Iterator[str]:
        """Yields what would be lost with this checkout or clone. `above` is its path within the worktree."""
        survey, root = _UntrackedFiles(git, with_clones=True), git.checkout.root
        yield from (
            above + path for path, stamp in survey.files.items() if not self._is_replaceable(above + path, stamp)
        )
        listed = submodules.listed(git, "HEAD") if git.commit("HEAD") else {}
        for folder in [*survey.clones, *(os.path.join(root, path) for path in listed)]:
            name = os.path.relpath(folder, self._tree.root).replace(os.sep, "/") + "/"
            if checkout := Checkout.at(self._tree.files, folder):
                yield from self._in_clone(git.at(checkout), name)
            elif self._tree.files.names(folder):  # git sees nothing in the folder of a submodule that is not filled
                yield name

    def _in_clone(self, git: Git, name: str) -> Iterator[str]:
        """Yields what would be lost with a nested clone, or its name if git cannot tell."""
        self.seen.add(git.checkout.git_dir)
        try:
            originals = self._originals(git, name)
            if submodules.has_own_commits(git) and not any(_has_commits_of(each, git) for each in originals):
                yield f"{name} {UNPUSHED}"
            elif paths := self._changed_since_copy(git, name, originals) if originals else uncommitted(git):
                yield from (name + path for path in paths)
            else:
                yield from self.in_checkout(git, name)
        except GitRefused:
            yield name

    def _originals(self, git: Git, name: str) -> list[Git]:
        """The same clone in the other checkouts, if this one is a copy."""
        if not any(name + marker in self._made.copied for marker in (".git/HEAD", ".git")):
            return []
        found = (Checkout.at(self._tree.files, os.path.realpath(os.path.join(root, name))) for root in self._roots)
        return [git.at(each) for each in found if each and not is_within(each.common_dir, self._tree.root)]

    def _changed_since_copy(self, git: Git, name: str, originals: Sequence[Git]) -> list[str]:
        """A copied clone's uncommitted changes, but for those that came with it."""
        index = os.path.join(git.checkout.git_dir, "index")
        staged: set[str] = set()
        if _stamp(index) != self._made.copied.get(os.path.relpath(index, self._tree.root).replace(os.sep, "/")):
            theirs = {row for each in originals for row in each.rows("ls-files", "-z", "--stage")}
            own = {row.partition("\t")[2] for row in git.rows("ls-files", "-z", "--stage") if row not in theirs}
            staged = own & {line[3:] for line in git.status(untracked=False) if line[0] != " "}
        return [path for path in uncommitted(git) if path in staged or not self._is_as_copied(name + path)]

    def _is_as_copied(self, path: str) -> bool:
        """Is this changed path of a copied clone still as it was copied, or otherwise safe to lose?"""
        if stamp := _stamp(full := os.path.join(self._tree.root, path)):
            return self._is_replaceable(path, stamp)
        if os.path.isdir(full) and not os.path.islink(full):
            return True  # a clone within the clone, which is judged by itself
        return os.path.lexists(full) == (path in self._made.copied)

    def _is_replaceable(self, path: str, stamp: str) -> bool:
        """Can this file be deleted without loss, since a set-up made it or another checkout has its original?"""
        if stamp == self._made.set_up.get(path) or (stamp == self._made.copied.get(path) and path in self._made.hooks):
            return True
        if path in self._made.created and path.endswith(_SERVICE_FILES):
            return True
        # Behind a link, another checkout's file may be this very one.
        paths = (os.path.realpath(os.path.join(root, path)) for root in self._roots)
        originals = [each for each in paths if _stamp(each) and not is_within(each, self._tree.root)]
        if stamp == self._made.copied.get(path) and any(map(os.path.getsize, originals)):
            return True
        with suppress(OSError):
            return any(filecmp.cmp(os.path.join(self._tree.root, path), each, shallow=False) for each in originals)
        return False
