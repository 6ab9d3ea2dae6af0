"""Judges the paths that one command line writes: globs, unknown parts, and what the line itself made."""

import os
from fnmatch import fnmatchcase

from attrs import evolve

from fmlock.gate.marks import BELOW, NUMBER, STAR, is_dynamic, is_pattern, plain
from fmlock.gate.paths.path_judge import PathJudge, locate
from fmlock.gate.syntax import Budget
from fmlock.gate.verdict import ASK, DENY, NO_OBJECTION, Verdict, quote, strictest
from fmlock.system.files import DIRECTORY, PATH_LIMIT, lineage

FRESH_NAME = "tmp.XXXXXXXXXX"  # stands for the name that mktemp picks
_DEVICES = ("/dev/null", "/dev/stdout", "/dev/stderr", "/dev/tty", "/dev/fd/1", "/dev/fd/2", "/dev/fd/63")


class Targets:
    """Judges the paths that one command line writes, and remembers what its earlier steps made or removed.

    Every `path` given here is already joined to its working directory.
    """

    def __init__(self, path_judge: PathJudge, budget: Budget) -> None:
        self.path_judge, self._budget = path_judge, budget
        self.new_directories: list[str] = []
        self.stashed: dict[str, bool] = {}  # checkouts that the line has stashed, and whether with untracked files
        self.narrow_searches: set[str] = set()  # where a `find` was told to leave folders out
        self._links: set[str] = set()  # the links that the line makes
        self._link_targets: list[str] = []  # what those links point at
        self._worktrees: set[str] = set()
        self._removed: set[str] = set()

    def write(self, path: str, *, follow: bool = True, tree: bool = False) -> Verdict:
        """Judges a write to a path that may have globs or unknown parts. The options are as for `judge_path`."""
        if path in _DEVICES:
            return NO_OBJECTION
        top, deep, rest = path.partition(f"/{STAR}{STAR}/")
        if deep and not is_dynamic(path):  # in zsh, `**` matches any depth
            return strictest(self.write(f"{top}/{STAR}/{rest}", follow=follow, tree=tree), self.write(f"{top}/{BELOW}"))
        directory, below, rest = path.partition(BELOW)
        if below and directory.endswith("/") and not is_dynamic(rest) and ".." not in rest:
            verdict = self.write(directory, follow=follow, tree=True)
            return verdict if directory in self.narrow_searches else self.sweep(directory, verdict, certain=False)
        if is_dynamic(path):
            return Verdict(ASK, f"the target {quote(plain(path))} is not known until the command runs")
        return strictest(
            *(
                self._judge_if_made(each, follow) or self.path_judge.judge_path(each, follow=follow, tree=tree)
                for each in self.matches(path)
            )
        )

    def remove(self, path: str) -> Verdict:
        """Judges the removal of the path and all below it, nested homes included, and remembers the removal."""
        is_through_link = path.endswith("/") and self.is_link(path.rstrip("/"))
        self._note(self._removed, path, follow=False)
        verdict = self.sweep(path, self.write(path, follow=False, tree=True))
        if is_through_link and verdict.answer == DENY:
            return evolve(verdict, reason=f"{verdict.reason}. Without the last `/`, only the link to it is removed")
        return verdict

    def rewrite(self, path: str) -> Verdict:
        """Judges a change to all files below the path, as by a formatter or a copy.

        If the path is inside a home, the change is taken to leave nested worktrees alone.
        """
        verdict = self.write(path, tree=True)
        for each in [] if is_dynamic(path) else self.matches(path):
            if not ((real := self.path_judge.resolve(each)) and self.path_judge.homes.around(real)):
                verdict = self.path_judge.judge_sweep(each, verdict, certain=True)
        return verdict

    def sweep(self, path: str, verdict: Verdict, *, certain: bool = True) -> Verdict:
        """Applies `PathJudge.judge_sweep` to each match of the path, starting from `verdict`."""
        for each in [] if is_dynamic(path) else self.matches(path):
            verdict = self.path_judge.judge_sweep(each, verdict, certain=certain)
        return verdict

    def repository(self, directory: str) -> Verdict:
        """Judges a git command that changes the checkout around the directory."""
        if is_dynamic(directory):
            return Verdict(ASK, "the repository is not known until the command runs")
        judge = self.path_judge.judge_repository
        return strictest(*(self._judge_if_made(each, True) or judge(each) for each in self.matches(directory)))

    def counts_as_write(self, cwd: str, words: list[str]) -> bool:
        """As `PathJudge.counts_as_write`, after expanding globs and following the links that the line has made."""
        through_link = not is_dynamic(cwd) and self._is_under(self._links, cwd, False)
        globs = [each for each in words if is_pattern(each) and not is_dynamic(cwd + each)]
        named = [
            *words,
            *(self._link_targets if through_link else []),
            *(path for each in globs for path in self.matches(locate(each, cwd))),
        ]
        folders = [cwd] if is_dynamic(cwd) or not is_pattern(cwd) else self.matches(cwd)
        # Not any(), which would stop early: a Survey must see every folder.
        return sum(self.path_judge.counts_as_write(each, named) for each in folders) > 0

    def note_link(self, path: str, sources: list[str]) -> None:
        """Remembers that the line makes a link at `path`, which may point at any of `sources`."""
        self._link_targets += sources
        self._note(self._links, path, follow=False)

    def note_worktree(self, path: str) -> None:
        """Remembers that the line adds a worktree at `path`, so that later writes in it pass."""
        if not self.path_judge.names(path):  # git refuses a directory that has anything in it
            self._note(self._worktrees, path, follow=True)

    def exists(self, word: str, cwd: str) -> bool:
        return bool(word and self.path_judge.files.kind(locate(word, cwd)))

    def is_link(self, path: str) -> bool:
        """Whether the path is a link, after what the line has made and removed."""
        if is_dynamic(path) or is_pattern(path) or (real := self.path_judge.resolve(plain(path), follow=False)) is None:
            return False
        if real in self._links:
            return True
        return self.path_judge.resolve(real) != real and self._removed.isdisjoint(lineage(real))

    def is_directory(self, path: str) -> bool:
        """Whether the path is sure to be a directory still, after what the line has removed."""
        if is_dynamic(path) or is_pattern(path) or self._is_under(self._removed, path, True):
            return False
        return os.path.basename(path) == FRESH_NAME or self.path_judge.files.kind(path) == DIRECTORY

    def matches(self, path: str) -> list[str]:
        """The paths that a glob matches, and last its own text, which stands for whatever it may match later."""
        self._budget.spend(1 + path.count("/") // 8)
        if not is_pattern(path) or len(path) > PATH_LIMIT:
            return [plain(path)]
        drive, rest = os.path.splitdrive(path.replace(os.sep, "/"))
        found = [drive + "/"]
        for part in rest.split("/"):
            if is_pattern(part):
                pattern = plain(part.replace(NUMBER, STAR))
                found = [
                    os.path.join(directory, name)
                    for directory in found
                    for name in self.path_judge.names(directory)
                    if fnmatchcase(name, pattern) and (part[0] == "." or name[0] != ".")
                ]
            else:
                found = [os.path.join(directory, part) for directory in found]
            self._budget.spend(len(found))
        return [*sorted(found), plain(path)]

    def _judge_if_made(self, path: str, follow: bool) -> Verdict | None:
        """The verdict on a path through a link or in a worktree that the line itself makes. None for other paths."""
        if self._is_under(self._links, path if follow else os.path.dirname(path), False):
            concerned = any(self.path_judge.counts_as_write(each, []) for each in self._link_targets)
            return Verdict(ASK, f"{quote(path)} goes through a link that the command itself makes", placed=concerned)
        return NO_OBJECTION if self._is_under(self._worktrees, path, follow) else None

    def _is_under(self, roots: set[str], path: str, follow: bool) -> bool:
        """Does the path resolve to one of `roots`, or to something below one?"""
        real = self.path_judge.resolve(path, follow=follow) if roots else None
        return real is not None and not roots.isdisjoint(lineage(real))

    def _note(self, roots: set[str], path: str, *, follow: bool) -> None:
        """Adds each resolved match of the path to `roots`, unless part of the path is unknown."""
        if not is_dynamic(path):
            roots.update(filter(None, (self.path_judge.resolve(each, follow=follow) for each in self.matches(path))))
