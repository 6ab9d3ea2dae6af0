"""Whether commits are in a branch by their content, as after a squash, a rebase or a cherry-pick. Doubt means no."""

import os
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cached_property

from fmlock.errors import GitRefused
from fmlock.git.repository import Git, pathspecs
from fmlock.git.runner import OWN_NAME, quoted_paths

# Past these limits a commit counts as not landed, which keeps its worktree and loses nothing.
_OWN_COMMITS, _THEIR_COMMITS = 200, 500


def newest_present(git: Git, head: str, tip: str) -> str:
    """The newest commit of `head` that is no ancestor of `tip`, but whose changes up to there are all in `tip`.

    Empty if there is none.
    """
    with suppress(GitRefused):  # such as for a blob that a partial clone has not fetched
        if (base := git.answer("merge-base", head, tip, may_say_no=True)) not in ("", head):
            return _Comparison(git.using(GIT_NO_LAZY_FETCH="1"), base, head, tip).newest_present()
    return ""


def would_change(git: Git, former: str, head: str, tip: str) -> bool:
    """Would the change from a branch's `former` head to its present `head` alter the tip? True if git cannot tell."""
    with suppress(GitRefused):
        comparison = _Comparison(git, former, head, tip)
        return comparison.merged(head, [former]) != {comparison.tip_tree}
    return True


class _Comparison:
    """Compares the content of `head` and `tip`, each taken as changes since `base`."""

    def __init__(self, git: Git, base: str, head: str, tip: str) -> None:
        self._git, self._base, self._head, self._tip = git, base, head, tip

    def newest_present(self) -> str:
        git, base = self._git, self._base
        theirs = git.differences(base, self._tip).keys()
        options = (f"-{_OWN_COMMITS}", "--parents", "--first-parent", "--ancestry-path")
        own = {commit: parents for commit, *parents in self._rows(*options, f"{base}..{self._head}")}
        if not theirs:  # then only a merge of the tip can have left nothing to land
            own = {commit: parents for commit, parents in own.items() if parents[1:]}
        for commit, paths in self._paths([(commit, base) for commit in own]).items():
            # A merge of the tip may leave no difference. Any other commit that leaves none has not landed.
            if (paths or own[commit][1:]) and paths <= theirs and self._is_present(commit):
                return commit
        return ""

    def _paths(self, pairs: Sequence[tuple[str, str]]) -> dict[str, set[str]]:
        """For the first commit of each pair, the paths in which it differs from the second."""
        options = ("-r", "-z", "--always", "--no-renames", "--ignore-submodules=none", "--stdin")
        found: dict[str, set[str]] = {}
        if not pairs:
            return found
        words = iter(self._git.rows("diff-tree", *options, text=_lines(pairs)))
        for word in words:
            if word.startswith(":"):
                found[next(reversed(found))].add(next(words))
            else:
                found[word] = set()
        return found

    def _steps(self, end: str) -> list[tuple[str, str]]:
        """Each commit from the base to `end`, newest first, with its first parent."""
        rows = self._rows("--parents", "--first-parent", f"^{self._base}", end)
        return [(words[0], words[1]) for words in rows if words[1:]]

    def _rows(self, *arguments: str) -> list[list[str]]:
        """The words of each line that `git rev-list` prints."""
        return [line.split() for line in self._git.run("rev-list", *arguments, "--").splitlines()]

    def _is_present(self, commit: str) -> bool:
        """Does the tip hold every change from the base to this commit?"""
        steps, differing = self._steps(commit), self._git.differences(commit, self._tip).keys()
        touched = self._paths(steps)
        disputed = [step for step in steps if not touched[step[0]].isdisjoint(differing)]
        if not disputed:
            return True
        # Merge from each earlier state too: the tip may have something that a later commit takes out again.
        results = self.merged(commit, list(dict.fromkeys([self._base, *(parent for _, parent in disputed)])))
        if results - {"", self.tip_tree}:
            return False
        return "" not in results or self._has_same_patches(commit, steps, set[str]().union(*touched.values()))

    @cached_property
    def tip_tree(self) -> str:
        return self._git.answer("rev-parse", f"{self._tip}^{{tree}}")

    def merged(self, commit: str, bases: list[str]) -> set[str]:
        """The trees that result from merging the commit into the tip from each base.

        A conflict gives an empty string.
        """
        # A driver such as `merge=ours` would answer with the tip, whatever the commit holds.
        drivers = {name: "false" for name, _ in self._git.settings(r"^merge\..*\.driver$")}
        results = set()
        with _leaving_no_objects(self._git.using(drivers, **OWN_NAME)) as git:
            for base in bases:
                # `merge-tree` takes a base only since git 2.40, so both trees are committed on top of the base.
                sides = [
                    git.answer("commit-tree", "--no-gpg-sign", "-m", "side", "-p", base, f"{each}^{{tree}}")
                    for each in (self._tip, commit)
                ]
                tree, *conflicts = git.run("merge-tree", "--write-tree", *sides, may_say_no=True).splitlines() or [""]
                results.add("" if conflicts else tree)
        return results

    def _has_same_patches(self, commit: str, steps: list[tuple[str, str]], paths: set[str]) -> bool:
        """Did the tip take the commits' patches, as one or one by one, and revert none?

        This decides where a trial merge conflicts, because the tip has edited the same lines since.
        """
        within = pathspecs(sorted(paths))
        listed = self._git.run(
            "rev-list", "--no-merges", f"-{_THEIR_COMMITS}", f"{self._base}..{self._tip}", "--", *within
        )
        theirs = self._patch_ids(their_commits := [(each,) for each in listed.split()])
        for pairs in ([(commit, self._base)], steps):
            if (own := self._patch_ids(pairs)) and own <= theirs:
                # Compare without context lines, which may have changed by the time of a revert.
                undone = self._patch_ids([pair[::-1] for pair in (*steps, (commit, self._base))], "-U0")
                return self._patch_ids(their_commits, "-U0").isdisjoint(undone - self._patch_ids(pairs, "-U0"))
        return False

    def _patch_ids(self, pairs: Sequence[tuple[str, ...]], context: str = "-U3") -> set[str]:
        """The patch ids of these diffs, each given as one commit or as a commit and its base. White space counts."""
        options = ("-r", "-p", context, "--binary", "--no-renames", "--ignore-submodules=none", "--stdin")
        patches = self._git.run("diff-tree", *options, text=_lines(pairs))
        # `patch-id` overlooks white space, and can be told not to only since git 2.39.
        lines = (line[0] + os.fsencode(line[1:]).hex() if _is_edit(line) else line for line in patches.split("\n"))
        return set(self._git.run("patch-id", "--stable", text="\n".join(lines)).split()[::2])


def _is_edit(line: str) -> bool:
    """Is this line of a patch an added or a removed line?"""
    return line.startswith(("+", "-")) and not line.startswith(("+++ ", "--- "))


def _lines(rows: Sequence[tuple[str, ...]]) -> str:
    return "".join(" ".join(row) + "\n" for row in rows)


@contextmanager
def _leaving_no_objects(git: Git) -> Iterator[Git]:
    """A git whose new objects go in a temporary folder, since the repository may be read-only."""
    try:
        with tempfile.TemporaryDirectory(prefix="fmlock-") as folder:
            objects = os.path.join(git.checkout.common_dir, "objects")
            yield git.using(
                GIT_OBJECT_DIRECTORY=folder, GIT_ALTERNATE_OBJECT_DIRECTORIES=quoted_paths([objects]).strip()
            )
    except OSError as error:
        raise GitRefused(f"there is no room for a trial merge: {error}") from error
