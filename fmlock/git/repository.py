"""The questions that fmlock asks git about a checkout: its branch, its history and its files."""

import os
from collections import deque
from collections.abc import Sequence
from itertools import pairwise

from attrs import frozen

from fmlock.errors import GitRefused
from fmlock.git.checkout import line_in
from fmlock.git.runner import Runner
from fmlock.system.files import Files

# The first version with `merge-tree --write-tree`, which tells whether a branch's content has landed.
LEAST_VERSION = (2, 38)
PROGRAM_MODE, LINK_MODE, SUBMODULE_MODE = "100755", "120000", "160000"
DETACHED = "(no branch)"  # as git words it in a stash's title
_LOG_ENTRIES, _COMPARISONS, _PATHS_AS_ARGUMENTS = 2000, 16, 200
# Some unfinished commands leave a ref. Git has no query for the others, but they leave a file under every ref format.
_OPERATION_REFS = {"CHERRY_PICK_HEAD": "cherry-pick", "REVERT_HEAD": "revert", "MERGE_HEAD": "merge"}
_OPERATION_FILES = {
    "rebase-apply/applying": "am",
    "rebase-merge": "rebase",
    "rebase-apply": "rebase",
    "sequencer": "cherry-pick",
    "BISECT_LOG": "bisect",
}


def pathspecs(paths: Sequence[str]) -> Sequence[str]:
    """Arguments that cover these paths: all of the checkout, if they are too many for a command line."""
    return paths if 0 < len(paths) <= _PATHS_AS_ARGUMENTS else ["."]


@frozen(slots=False)
class LogEntry:
    """One entry of a reflog."""

    commit: str
    time: int
    message: str

    @property
    def is_writing(self) -> bool:
        """Did this entry's command commit someone's work? A rebase counts only where a conflict was resolved."""
        return self.message.startswith(("commit", "cherry-pick", "revert", "am:", "rebase (continue)"))


@frozen(slots=False)
class Change:
    """How one path differs between two trees.

    `how` is git's status letter. The mode and object of a missing side are zeros.
    """

    old_mode: str
    new_mode: str
    old: str
    new: str
    how: str


# Caches of the latest answers about two object ids, which never change. A landing repeats some questions many times.
_compared: dict[tuple[str, str], dict[str, Change]] = {}
_contained: deque[tuple[str, str]] = deque(maxlen=_COMPARISONS)


def _is_id(name: str) -> bool:
    return len(name) >= 40 and not name.strip("0123456789abcdef")


class Git(Runner):
    """Queries about one checkout. Every method raises GitRefused."""

    def version(self) -> tuple[int, ...]:
        return tuple(int(part) for part in self.answer("version").split()[2].split(".")[:2])

    def settings(self, pattern: str, *scope: str) -> list[tuple[str, str]]:
        """The name and value of each setting that matches, in the order in which git reads them."""
        found = self.rows("config", *scope, "-z", "--get-regexp", pattern, may_say_no=True)
        rows = (row.partition("\n") for row in found)
        return [(name, value if has_value else "true") for name, has_value, value in rows]

    def branch(self) -> str:
        """The current branch. Empty for a detached head."""
        return self.answer("symbolic-ref", "-q", "HEAD", may_say_no=True).partition("refs/heads/")[2]

    def operation(self, files: Files) -> str:
        """The name of a git command that was left unfinished here, if any."""
        git_dir = self.checkout.git_dir
        by_file = next((verb for name, verb in _OPERATION_FILES.items() if files.kind(os.path.join(git_dir, name))), "")
        if by_file in ("am", "rebase"):
            return by_file
        found = self.answer("cat-file", "--batch-check=%(objecttype)", text="\n".join(_OPERATION_REFS)).split("\n")
        verbs = (verb for verb, kind in zip(_OPERATION_REFS.values(), found, strict=True) if kind == "commit")
        return next(verbs, by_file)

    def suspended_branch(self, files: Files) -> str:
        """The branch that a detached head goes back to when its rebase or bisection ends."""
        names = ("rebase-merge/head-name", "rebase-apply/head-name", "BISECT_START")
        found = next(filter(None, (line_in(files, self.checkout.git_dir, name) for name in names)), "")
        return "" if found == "detached HEAD" else found.removeprefix("refs/heads/")

    def commit(self, name: str) -> str:
        """The id of the commit that this revision names. Empty if there is none."""
        return self.answer("rev-parse", "-q", "--verify", "--end-of-options", f"{name}^{{commit}}", may_say_no=True)

    def _branch_field(self, branch: str, field: str) -> str:
        """One `for-each-ref` field of a branch. Empty if there is no such branch."""
        ref = f"refs/heads/{branch}"
        rows = (row.partition(" ") for row in self.run("for-each-ref", f"--format=%(refname) {field}", ref).split("\n"))
        return next((value for name, _, value in rows if name == ref), "")

    def tip(self, branch: str) -> str:
        """The commit that a branch is at, or empty. Unlike `commit`, it does not take `main~1` for a branch."""
        return self._branch_field(branch, "%(objectname)")

    def real_branch(self, branch: str) -> str:
        """The branch that `branch` is a symbolic ref to, or else `branch` itself."""
        return self._branch_field(branch, "%(symref)").removeprefix("refs/heads/") or branch

    def branches(self) -> list[str]:
        return self.run("for-each-ref", "--format=%(refname:lstrip=2)", "refs/heads").split("\n")[:-1]

    def upstream(self, branch: str) -> str:
        """The ref of the remote branch that `branch` tracks, if any."""
        ref = self._branch_field(branch, "%(upstream)")
        return ref if ref.startswith("refs/remotes/") else ""

    def commits(self, *revisions: str) -> list[str]:
        """The commits that `git rev-list` selects with these arguments, newest first."""
        return self.run("rev-list", "--topo-order", *revisions, "--").split()

    def contains(self, tip: str, commit: str) -> bool:
        """Is `commit` the same as `tip`, or one of its ancestors?"""
        if tip == commit or (tip, commit) in _contained:
            return True
        if (found := not self.run("rev-list", "-1", commit, f"^{tip}", "--")) and _is_id(tip) and _is_id(commit):
            _contained.append((tip, commit))
        return found

    def titles(self, old: str, new: str) -> list[str]:
        """A line for each commit that `new` has and `old` lacks."""
        return self.run("log", "--no-show-signature", "--format=%h %s", f"{old}..{new}", "--").splitlines()

    def reflog(self, ref: str) -> list[LogEntry]:
        """The latest entries of a ref's reflog, oldest first. Empty if there is no such ref."""
        options = ("-z", "--no-show-signature", "--date=unix", "--format=%H %gd %gs", f"-{_LOG_ENTRIES}")
        try:
            rows = [row.split(" ", 2) for row in self.rows("log", "-g", *options, ref, "--")]
        except GitRefused:
            if self.commit(ref):
                raise
            return []
        return [LogEntry(commit, int(at.rpartition("{")[2][:-1]), message) for commit, at, message in reversed(rows)]

    def stranded(self) -> list[str]:
        """The commits that were made here on a detached head, and left there on no branch or tag."""
        log = self.reflog("HEAD")
        left = (each for each, then in pairwise(log) if each.is_writing and switch_in(then)[0] == DETACHED)
        return [each.commit for each in left if self.commits("-1", each.commit, "--not", "--all")]

    def branches_at(self, time: int) -> set[str]:
        """The branches that this checkout was on during that second, by its reflog. DETACHED stands for none."""
        log, found = self.reflog("HEAD"), set()
        if self.checkout.is_linked and log and log[0].time > time:
            return set()  # the worktree was made later
        for entry in log:
            if entry.time >= time and (left := switch_in(entry)[0]):
                found.add(left)
                if entry.time > time:
                    return found
        return found | {self.branch() or DETACHED}

    def compare(self, old: str, new: str) -> dict[str, Change]:
        """Each path that differs between two trees."""
        if old == new:
            return {}
        if (found := _compared.get((old, new))) is None:
            words = self.rows("diff-tree", "-r", "-z", "--no-renames", "--ignore-submodules=none", old, new, "--")
            found = {path: Change(*facts[1:].split()) for facts, path in zip(words[::2], words[1::2], strict=True)}
            if len(_compared) >= _COMPARISONS:
                _compared.clear()
            if _is_id(old) and _is_id(new):
                _compared[old, new] = found
        return found

    def differences(self, old: str, new: str) -> dict[str, str]:
        """Each path that differs between two trees, with git's letter for how."""
        return {path: change.how for path, change in self.compare(old, new).items()}

    def entries(self, tree: str) -> dict[str, tuple[str, str]]:
        """The mode and object id of each path in a tree."""
        rows = (row.partition("\t") for row in self.rows("ls-tree", "-r", "-z", tree))
        return {path: (facts.split()[0], facts.split()[2]) for facts, _, path in rows}

    def folders(self, tree: str) -> dict[str, str]:
        """Every folder and submodule in a tree. A submodule maps to its commit, and a folder to an empty string."""
        rows = (row.partition("\t") for row in self.rows("ls-tree", "-r", "-d", "-z", tree))
        return {path: facts.split()[2] if facts.startswith(SUBMODULE_MODE) else "" for facts, _, path in rows}

    def status(self, *, untracked: bool, within: Sequence[str] = (".",)) -> list[str]:
        """Git's two letters, a space and the path, for each uncommitted change."""
        options = "--porcelain", "-z", "--no-renames", "-uall" if untracked else "-uno"
        return self.rows("status", *options, "--", *within)

    def changes(self, *, untracked: bool, within: Sequence[str] = (".",)) -> list[str]:
        """The lines of `status` that name files. A folder in that list is another checkout."""
        return [line for line in self.status(untracked=untracked, within=within) if not line.endswith("/")]

    def ignored(self, paths: Sequence[str], *, are_untracked: bool = False) -> set[str]:
        """Those of these paths that git ignores.

        That is never a tracked path, or a folder that holds one. `are_untracked` lets git skip reading the index.
        """
        if not paths:
            return set()
        text = "".join(f"./{path}\0" for path in paths)  # so that git takes no name for a pattern
        options = ["--no-index"] if are_untracked else []
        found = self.rows(
            "--no-literal-pathspecs", "check-ignore", "-z", "--stdin", *options, text=text, may_say_no=True
        )
        return {path.removeprefix("./") for path in found}


def switch_in(entry: LogEntry) -> tuple[str, str]:
    """The branches that HEAD moved from and to in this reflog entry. Both are empty if it is not a switch."""
    words = entry.message.split()
    if words[:3] != ["checkout:", "moving", "from"] or len(words) < 6:
        return "", ""
    return DETACHED if _is_id(words[3]) else words[3], words[5]
