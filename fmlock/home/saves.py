"""Uncommitted work, saved as commits under `refs/fmlock/`. Neither the index, the stash nor any file is touched.

A save is laid out as a stash is: its tree has the files as they were, its first parent is HEAD, and a second parent
holds the index if that differed from both.
"""

import os
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress

from fmlock.core.value import Value
from fmlock.errors import StateError
from fmlock.home import Home
from fmlock.system.files import DIRECTORY, FILE, LINK
from fmlock.system.git import Checkout, GitRefused

REFS = "refs/fmlock/"
FILE_BYTES, TOTAL_BYTES, MAX_FILES = 10 << 20, 100 << 20, 10_000
KEPT, KEPT_SECONDS = 50, 30 * 24 * 3600
_INDEX_BYTES = 1 << 29
_AUTHOR = {f"GIT_{role}_{part}": "fmlock" for role in ("AUTHOR", "COMMITTER") for part in ("NAME", "EMAIL")}
# A save must not run the repository's hooks, nor leave the halves of a split index behind.
_QUIET = ("-c", f"core.hooksPath={os.devnull}", "-c", "core.splitIndex=false", "-c", "core.safecrlf=false")


class Work(Value):
    """A checkout at one moment. Paths are from its top."""

    head: str  # empty before the first commit
    tree: str  # or `head` itself, if nothing differs
    paths: tuple[str, ...] = ()  # all that are uncommitted
    skipped: tuple[tuple[str, str], ...] = ()  # those that are not in `tree`, each with the reason
    staged: str = ""  # the index's tree, if it holds what neither HEAD nor the files do


class Save(Value):
    id: str
    ref: str
    at: float
    title: str
    tree: str
    parents: tuple[str, ...]


class Saves:
    """Every method raises GitRefused."""

    def __init__(self, home: Home, checkout: Checkout) -> None:
        self._home, self.checkout = home, checkout
        name = f"worktrees/{os.path.basename(checkout.git_dir)}" if checkout.is_linked else "main"
        self._prefix = f"{REFS}{name}/"

    @classmethod
    def of(cls, home: Home) -> "Saves | None":
        """None outside a git repository."""
        return cls(home, checkout) if (checkout := Checkout.around(home.files, home.path)) else None

    def git(self, *arguments: str, paths: Sequence[str] = (), **variables: str) -> str:
        text = "".join(path + "\0" for path in paths)
        environ = self._home.system.environ
        return self.checkout.git(environ, *_QUIET, *arguments, text=text, variables=_AUTHOR | variables).rstrip("\n")

    def gather(self) -> Work:
        """Writes the objects, and no ref."""
        if os.name == "posix" and os.geteuid() == 0 and os.stat(self.checkout.git_dir).st_uid:
            raise GitRefused("root would leave files in .git that the repository's owner could not use")
        within = os.path.relpath(self._home.files.real_path(self._home.path), self.checkout.root)
        listed = self.git("status", "--porcelain", "-z", "--no-renames", "-uall", "--", within).split("\0")
        # A folder is another checkout. A path can be listed twice: removed from the index, and untracked.
        lines = [line for line in listed if line[-1:] not in ("", "/")]
        paths, head = tuple(dict.fromkeys(line[3:] for line in lines)), self._head()
        if not paths:
            return Work(head, head)
        skipped = self._unsavable(paths)
        with self._scratch_index() as index:
            self.git("read-tree", head or "--empty", GIT_INDEX_FILE=index)
            # What is gone goes first, since a file may have taken a folder's place or the reverse.
            gone = [path for path in paths if path not in skipped and not self._kind(path)]
            self.git("update-index", "-z", "--force-remove", "--stdin", paths=gone, GIT_INDEX_FILE=index) if gone else 0
            there = [path for path in paths if path not in skipped and self._kind(path)]
            self.git(
                "update-index", "-z", "--add", "--remove", "--replace", "--stdin", paths=there, GIT_INDEX_FILE=index
            )
            tree = self.git("write-tree", GIT_INDEX_FILE=index)
        differs = any(line[0] in "AMT" and line[1] in "MDT" for line in lines)
        return Work(head, tree, paths, skipped=tuple(skipped.items()), staged=self._staged() if differs else "")

    def _head(self) -> str:
        return self.git("rev-list", "-1", "--ignore-missing", "HEAD", "--")

    def _kind(self, path: str) -> str:
        """What git would find there. Empty for nothing, as behind a link or where a plain folder now is."""
        files, full = self._home.files, os.path.join(self.checkout.root, path)
        if files.real_path(os.path.dirname(full)) != os.path.dirname(full) or not (found := files.info(full)):
            return ""
        return "" if found.kind == DIRECTORY and not files.exists(os.path.join(full, ".git")) else found.kind

    def _unsavable(self, paths: Sequence[str]) -> dict[str, str]:
        """The smallest are saved first: they are the likeliest to be someone's writing."""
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
        for number, path in enumerate(sorted(sizes.keys() - skipped.keys(), key=lambda each: (sizes[each], each))):
            if (total := total + sizes[path]) > TOTAL_BYTES or number >= MAX_FILES:
                skipped[path] = f"past {TOTAL_BYTES >> 20} MiB or {MAX_FILES:,} files in all"
        return skipped

    @contextmanager
    def _scratch_index(self) -> Iterator[str]:
        import tempfile

        try:
            with tempfile.TemporaryDirectory(prefix="fmlock-") as folder:
                yield os.path.join(folder, "index")
        except OSError as error:
            raise GitRefused(f"there is no room for a scratch index: {error}") from error

    def _staged(self) -> str:
        """From a copy, since `write-tree` updates the index that it reads. In a conflicted merge there is none."""
        files = self._home.files
        with suppress(GitRefused), self._scratch_index() as index:
            files.draft(
                index, files.read(os.path.join(self.checkout.git_dir, "index"), _INDEX_BYTES) or b"", sync=False
            )
            return self.git("write-tree", GIT_INDEX_FILE=index)
        return ""

    def keep(self, work: Work, title: str) -> Save:
        """The newest save serves again if it holds the same. Those past the limits go."""
        saves, now = self.listed(everywhere=True), self._home.system.now()
        own = [each for each in saves if each.ref.startswith(self._prefix)]
        parents = [work.head] if work.head else []
        if own and not work.staged and (own[0].tree, own[0].parents) == (work.tree, tuple(parents)):
            return own[0]
        if work.staged:
            parents = [work.head or self._commit(self.git("mktree"), [], "Nothing yet")]
            parents.append(self._commit(work.staged, parents, "The index"))
        commit = self._commit(work.tree, parents, title)
        stamp = time.strftime("%Y%m%d-%H%M%S", time.gmtime(now)) + f"-{int(now * 1000) % 1000:03}"
        self.git("update-ref", ref := f"{self._prefix}{stamp}-{commit[:4]}", commit)
        if old := {each.ref for each in own[KEPT - 1 :] + [each for each in saves if now - each.at > KEPT_SECONDS]}:
            with suppress(GitRefused):  # the next save tries again
                self.git("update-ref", "-z", "--stdin", paths=[f"delete {each}\0" for each in old])
        return Save(commit[:10], ref, now, title=title, tree=work.tree, parents=tuple(parents))

    def _commit(self, tree: str, parents: list[str], title: str) -> str:
        return self.git("commit-tree", "--no-gpg-sign", *(f"-p{each}" for each in parents), "-m", title, tree)

    def listed(self, *, everywhere: bool = False) -> list[Save]:
        """Newest first: this checkout's, or those of all the repository's."""
        fields = "--format=%(objectname)%00%(refname)%00%(committerdate:unix)%00%(subject)%00%(tree)%00%(parent)"
        rows = [line.split("\0") for line in self.git("for-each-ref", fields, REFS).split("\n") if line]
        saves = [
            Save(commit[:10], ref, float(at), title=title, tree=tree, parents=tuple(parents.split()))
            for commit, ref, at, title, tree, parents in rows
            if tree and ref.startswith((f"{REFS}main/", f"{REFS}worktrees/") if everywhere else self._prefix)
        ]
        return sorted(saves, key=lambda each: each.ref.rpartition("/")[2], reverse=True)

    def differences(self, old: str, new: str) -> dict[str, str]:
        """Each path that differs between two trees, with git's letter for how. An empty name is the empty tree."""
        if old == new:
            return {}
        trees = [each or self.git("mktree") for each in (old, new)]
        words = self.git("diff-tree", "-r", "-z", "--no-renames", "--name-status", *trees, "--").split("\0")
        return dict(zip(words[1::2], words[::2], strict=False))

    def contents(self, save: Save) -> dict[str, str]:
        return self.differences(save.parents[0] if save.parents else "", save.tree)

    def restore(self, save: Save, wanted: dict[str, str]) -> Save | None:
        """`wanted` is from `contents`. Returns the save of what was there, and changes nothing that is not in one."""
        work, root = self.gather(), self.checkout.root
        known = set(self.git("ls-tree", "-r", "-z", "--name-only", work.tree).split("\0")) if work.tree else set()
        known -= {path for path, _ in work.skipped}
        if lost := next((each for path in wanted for each in self._in_the_way(path) if each not in known), None):
            raise GitRefused(f"{lost} is in the way, and is ignored or too large to be saved first", "Move it away.")
        undo = self.keep(work, f"Uncommitted before {save.id} was restored") if work.paths else None
        for path in (path for path, how in wanted.items() if how == "D" and self._kind(path) in (FILE, LINK)):
            self._home.files.remove(os.path.join(root, path))
        with self._scratch_index() as index:
            self.git("read-tree", save.tree, GIT_INDEX_FILE=index)
            paths = [path for path, how in wanted.items() if how != "D"]
            self.git("checkout-index", "--force", "-z", "--stdin", paths=paths, GIT_INDEX_FILE=index)
        return undo

    def _in_the_way(self, path: str) -> Iterator[str]:
        """The files that writing `path` would replace: itself, one where a folder of it belongs, or a folder's."""
        root, parts = self.checkout.root, path.split("/")
        for length in range(1, len(parts) + 1):
            if (found := self._home.files.info(os.path.join(root, *parts[:length]))) is None:
                return
            if found.kind != DIRECTORY:
                yield "/".join(parts[:length])
                return
        for folder, _, names in os.walk(os.path.join(root, path)):
            yield from (os.path.relpath(os.path.join(folder, name), root).replace(os.sep, "/") for name in names)
