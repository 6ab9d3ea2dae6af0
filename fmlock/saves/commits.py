"""Uncommitted work, saved as commits under `refs/fmlock/`. Neither the index, the stash nor any file is touched.

A save is laid out as a stash is: its tree has the files as they were, its first parent is HEAD, and a second parent
holds the index if that differed from both.
"""

import os
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress

from attrs import frozen

from fmlock.core.codec import short_hash
from fmlock.errors import GitRefused, StateError
from fmlock.git.checkout import Checkout
from fmlock.git.repository import PROGRAM_MODE, Git
from fmlock.git.runner import NO_HOOKS, OWN_NAME, quoted_paths
from fmlock.home import Home
from fmlock.home.locate import Homes, is_within
from fmlock.system.files import DIRECTORY, FILE, LINK

REFS = "refs/fmlock/"
FILE_BYTES, TOTAL_BYTES, MAX_FILES = 10 << 20, 100 << 20, 10_000
KEPT, KEPT_SECONDS = 50, 30 * 24 * 3600
_REUSED_SECONDS = 24 * 3600
_INDEX_BYTES = 1 << 29
# A save must not run the repository's hooks, nor leave the halves of a split index behind.
_GIT_CONFIG = NO_HOOKS | {"core.splitIndex": "false"}


@frozen(slots=False)
class UncommittedWork:
    """A checkout's uncommitted work at one moment, as git trees. Paths are relative to the checkout's root."""

    head: str  # empty before the first commit
    tree: str  # or `head` itself, if nothing differs
    paths: tuple[str, ...] = ()  # all that are uncommitted
    skipped: tuple[tuple[str, str], ...] = ()  # those that are not in `tree`, each with the reason
    staged: str = ""  # the index's tree, if it holds what neither HEAD nor the files do


@frozen(slots=False)
class Save:
    """One saved commit of uncommitted work. `id` is its abbreviated hash."""

    id: str
    ref: str
    at: float
    title: str
    tree: str
    parents: tuple[str, ...]


def _nul_terminated(rows: Sequence[str]) -> str:
    """Join `rows` with a NUL after each, as git's `-z` options expect."""
    return "".join(row + "\0" for row in rows)


class Saves:
    """Makes, lists and compares one home's saves. Any method that runs git may raise GitRefused."""

    def __init__(self, home: Home, checkout: Checkout) -> None:
        self._home, self.checkout, self._homes = home, checkout, Homes(home.system, home)
        self.git = Git(checkout, home.system.environ).using(_GIT_CONFIG, **OWN_NAME)
        self._folder = os.path.relpath(home.files.real_path(home.path), checkout.root)
        name = f"worktrees/{os.path.basename(checkout.git_dir)}" if checkout.is_linked else "main"
        # One checkout can hold several projects.
        if self._folder != ".":
            name += f"+{short_hash(self._folder)}"
        self._prefix = f"{REFS}{name}/"

    @classmethod
    def of(cls, home: Home) -> "Saves | None":
        """The home's saves. None outside a git repository."""
        return cls(home, checkout) if (checkout := Checkout.around(home.files, home.path)) else None

    def is_ours(self, path: str) -> bool:
        """Is `path` in this home, and not in another home below it? A path that ends in a slash is a repository."""
        folder = os.path.normpath(os.path.join(self.checkout.root, os.path.dirname(path)))
        inside = is_within(folder, os.path.normpath(os.path.join(self.checkout.root, self._folder)))
        return inside and not self._homes.is_other(folder)

    def gather(self, also: Sequence[str] = ()) -> UncommittedWork:
        """Write the home's uncommitted files to git as a tree, without making a commit or a ref.

        The files in `also` are read even if git calls them unchanged.
        """
        if sys.platform != "win32" and os.geteuid() == 0 and os.stat(self.checkout.git_dir).st_uid:
            raise GitRefused("root would leave files in .git that the repository's owner could not use")
        listed = self.git.status(untracked=True, within=[self._folder])
        lines = [line for line in listed if self.is_ours(line[3:])]
        # A path can be listed twice: removed from the index, and untracked.
        paths, head = tuple(dict.fromkeys([*(line[3:].rstrip("/") for line in lines), *also])), self._head()
        if not paths:
            return UncommittedWork(head, head)
        skipped = self._unsavable(paths, {line[3:] for line in lines if line[0] == "?"})
        with self._scratch_index() as index:
            git = self.git.using(GIT_INDEX_FILE=index)
            git.run("read-tree", head or "--empty")
            self._update_index(git, [path for path in paths if path not in skipped])
            tree = git.answer("write-tree")
        differs = any(line[0] in "AMT" and line[1] in "MDT" for line in lines)
        return UncommittedWork(
            head, tree, paths, skipped=tuple(skipped.items()), staged=self._staged() if differs else ""
        )

    def _update_index(self, git: Git, paths: list[str]) -> None:
        """Make the index that `git` uses match the disk for these paths."""
        kinds = {path: self._kind(path) for path in paths}
        gone, links, plain = ([path for path in paths if kinds[path] == kind] for kind in ("", LINK, FILE))
        # Deleted paths go first, since a file may have taken a folder's place or the reverse.
        for options, some in (["--force-remove"], gone), (["--add", "--remove", "--replace"], links):
            if some:
                git.run("update-index", "-z", *options, "--stdin", text=_nul_terminated(some))
        # Bypass git's filters: a filter may drop content, and a save must lose nothing.
        names = quoted_paths(plain)
        blobs = git.run("hash-object", "-w", "--no-filters", "--stdin-paths", text=names).split()
        rows = [f"{self._mode(path)} {blob}\t{path}" for path, blob in zip(plain, blobs, strict=True)]
        git.run("update-index", "-z", "--add", "--replace", "--index-info", text=_nul_terminated(rows))

    def _mode(self, path: str) -> str:
        return PROGRAM_MODE if os.access(os.path.join(self.checkout.root, path), os.X_OK) else "100644"

    def has_changes(self, work: UncommittedWork) -> bool:
        """Does `work` hold anything that HEAD does not?"""
        return bool(work.staged or self.differences(work.head, work.tree))

    def _head(self) -> str:
        """HEAD's commit, or "" before the first commit."""
        return self.git.answer("rev-list", "-1", "--ignore-missing", "HEAD", "--")

    def _kind(self, path: str) -> str:
        """The kind of file that git would find at `path`.

        Empty if git would find none: the path is missing, is behind a symlink, or is a folder that is no repository.
        """
        files, full = self._home.files, os.path.join(self.checkout.root, path)
        if files.real_path(os.path.dirname(full)) != os.path.dirname(full) or not (found := files.info(full)):
            return ""
        return "" if found.kind == DIRECTORY and not files.exists(os.path.join(full, ".git")) else found.kind

    def _unsavable(self, paths: Sequence[str], untracked: set[str]) -> dict[str, str]:
        """The paths that a save must leave out, each with the reason.

        Within the total limits, tracked and small files are saved first: they are the likeliest to be someone's
        writing.
        """
        skipped, sizes = {}, {}
        for path in paths:
            full = os.path.join(self.checkout.root, path)
            try:
                kind = self._kind(path)
                sizes[path] = found.size if kind and (found := self._home.files.info(full)) else 0
            except StateError:
                skipped[path] = "unreadable"
                continue
            if kind == DIRECTORY:
                skipped[path] = "a repository of its own"
            elif kind not in ("", LINK) and not (kind == FILE and os.access(full, os.R_OK)):
                skipped[path] = "unreadable"
            elif sizes[path] > FILE_BYTES:
                skipped[path] = f"over {FILE_BYTES >> 20} MiB"
        total = 0
        for number, path in enumerate(
            sorted(sizes.keys() - skipped.keys(), key=lambda each: (each in untracked, sizes[each], each))
        ):
            if total + sizes[path] > TOTAL_BYTES or number >= MAX_FILES:
                skipped[path] = f"past {TOTAL_BYTES >> 20} MiB or {MAX_FILES:,} files in all"
            else:
                total += sizes[path]
        return skipped

    @contextmanager
    def _scratch_index(self) -> Iterator[str]:
        """Yield a temporary path to use as git's index file."""
        try:
            with tempfile.TemporaryDirectory(prefix="fmlock-") as folder:
                yield os.path.join(folder, "index")
        except OSError as error:
            raise GitRefused(f"there is no room for a scratch index: {error}") from error

    def _staged(self) -> str:
        """Write the real index as a tree and return its id, or "" if that fails, as in a conflicted merge.

        It works on a copy, since `write-tree` updates the index that it reads.
        """
        files = self._home.files
        with suppress(GitRefused), self._scratch_index() as index:
            files.draft(
                index, files.read(os.path.join(self.checkout.git_dir, "index"), _INDEX_BYTES) or b"", sync=False
            )
            return self.git.using(GIT_INDEX_FILE=index).answer("write-tree")
        return ""

    def keep(self, work: UncommittedWork, title: str) -> Save:
        """Commit `work` under a new ref, and delete the saves that are too old or too many.

        If a recent save already holds the same work, it is returned instead. An older one would expire too soon.
        """
        saves, now = self.listed(everywhere=True), self._home.system.now()
        own = [each for each in saves if each.ref.startswith(self._prefix)]
        parents = [work.head] if work.head else []
        is_recent = own and now - own[0].at < _REUSED_SECONDS
        if is_recent and not work.staged and (own[0].tree, own[0].parents) == (work.tree, tuple(parents)):
            return own[0]
        if work.staged:
            parents = [work.head or self._commit(self.git.answer("mktree"), [], "Nothing yet")]
            parents.append(self._commit(work.staged, parents, "The index"))
        commit = self._commit(work.tree, parents, title)
        stamp = time.strftime("%Y%m%d-%H%M%S", time.gmtime(now)) + f"-{int(now * 1000) % 1000:03}"
        self.git.answer("update-ref", ref := f"{self._prefix}{stamp}-{commit[:4]}", commit)
        if old := {each.ref for each in own[KEPT - 1 :] + [each for each in saves if now - each.at > KEPT_SECONDS]}:
            with suppress(GitRefused):  # the next save tries again
                self.git.answer(
                    "update-ref", "-z", "--stdin", text=_nul_terminated([f"delete {each}\0" for each in old])
                )
        return Save(commit[:10], ref, now, title=title, tree=work.tree, parents=tuple(parents))

    def _commit(self, tree: str, parents: list[str], title: str) -> str:
        return self.git.answer("commit-tree", "--no-gpg-sign", *(f"-p{each}" for each in parents), "-m", title, tree)

    def listed(self, *, everywhere: bool = False) -> list[Save]:
        """This home's saves, newest first. With `everywhere`, those of every home in the repository."""
        fields = "--format=%(objectname)%00%(refname)%00%(committerdate:unix)%00%(subject)%00%(tree)%00%(parent)"
        rows = [line.split("\0") for line in self.git.answer("for-each-ref", fields, REFS).split("\n") if line]
        saves = [
            Save(commit[:10], ref, float(at), title=title, tree=tree, parents=tuple(parents.split()))
            for commit, ref, at, title, tree, parents in rows
            if tree and ref.startswith((f"{REFS}main", f"{REFS}worktrees/") if everywhere else self._prefix)
        ]
        return sorted(saves, key=lambda each: each.ref.rpartition("/")[2], reverse=True)

    def differences(self, old: str, new: str) -> dict[str, str]:
        """Each path that differs between two trees, with git's letter for how. An empty name is the empty tree."""
        if old == new:
            return {}
        return self.git.differences(*(each or self.git.answer("mktree") for each in (old, new)))

    def contents(self, save: Save) -> dict[str, str]:
        """Each path that the save changes from its first parent, with git's letter for how."""
        return self.differences(save.parents[0] if save.parents else "", save.tree)

    def entries(self, tree: str) -> dict[str, tuple[str, str]]:
        """The mode and object id of each path in `tree`. An empty name is the empty tree."""
        return self.git.entries(tree) if tree else {}
