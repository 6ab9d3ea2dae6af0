"""Judges a path for one home: is it in the home, in fmlock's state, or somewhere that anyone may write?"""

import os
from collections.abc import Mapping

from fmlock.errors import StateError
from fmlock.gate.marks import is_dynamic
from fmlock.gate.paths.path_judge import PathJudge
from fmlock.gate.verdict import ASK, DENY, NO_OBJECTION, Verdict, quote
from fmlock.home import FOLDER, Home
from fmlock.home.locate import Homes, is_within
from fmlock.system.files import folded, lineage


def _denial(reason: str, *, touches_state: bool = False) -> Verdict:
    return Verdict(DENY, reason, touches_state=touches_state, placed=True)


class HomeJudge(PathJudge):
    """Denies changes to one home, its git data and its fmlock state. A path that cannot be examined gets ASK."""

    def __init__(self, home: Home) -> None:
        super().__init__(Homes(home.system, home))
        self.home = self.files.real_path(home.path)
        self._state = (self.files.real_path(home.state.root), self.files.real_path(os.path.join(self.home, FOLDER)))
        self._checkout = self.checkout_of(self.home)
        # This lies outside the home when the home is a linked worktree, or a subfolder of its repository.
        self._git_directory = (found := self.repository(self.home)) and found.git_dir

    def judge_path(self, path: str, *, follow: bool = True, tree: bool = False) -> Verdict:
        real = self._written_path(path, follow=follow)
        if real is None:
            return Verdict(ASK, f"{quote(path)} is not a path that can be examined")
        if any(self._holds(root, real) for root in self._state):
            return _denial(f"{self._show(real)} is fmlock's own state", touches_state=True)
        if self.contains(real):
            return _denial(f"{self._show(real)} is in the project")
        if self._git_directory and self._holds(self._git_directory, real):
            return _denial(f"{self._show(real)} is the project's git data")
        if tree and any(root and self._holds(real, root) for root in (self.home, self._git_directory)):
            return _denial(f"{self._show(real)} holds the project or its git data")
        if tree and any(self._holds(real, root) for root in self._state):
            return _denial(f"{self._show(real)} holds fmlock's own state", touches_state=True)
        return NO_OBJECTION

    def judge_repository(self, directory: str) -> Verdict:
        real = self.resolve(directory)
        if real is not None and self._checkout and self.checkout_of(real) == self._checkout:
            return _denial("this is the project's checkout")
        return self.judge_path(directory)

    def judge_shared(self, root: str, reason: str) -> Verdict:
        return Verdict(ASK, reason, placed=True, shared=True) if root == self._checkout else NO_OBJECTION

    def judge_sweep(self, path: str, verdict: Verdict, *, certain: bool) -> Verdict:
        """Softens a denial to a question if the sweep is not certain and starts in another home.

        A `find` in the checkout around this worktree may well leave the worktree out.
        """
        real = self.resolve(path)
        if certain or verdict.answer != DENY or not (real and self.homes.is_other(real)):
            return verdict
        return Verdict(ASK, f"the search of {quote(real)} may reach into it without `-not -path`", placed=True)

    def counts_as_write(self, cwd: str, words: list[str]) -> bool:
        return is_dynamic(cwd) or any(map(self.contains, self._named_paths(cwd, words)))

    def is_lock_used_from(self, cwd: str, environ: Mapping[str, str], places: Mapping[str, str]) -> bool:
        found = self._find_home(cwd, environ, places)
        return found is not None and self.resolve(found.state.root) == self._state[0]

    def contains(self, real: str) -> bool:
        """Is the resolved path in this home? A worktree or another project nested in the home does not count."""
        if not self._holds(self.home, real):
            return False
        inside = [each for each in lineage(real) if len(each) > len(self.home)]
        tops = [each for each in inside if self.files.kind(os.path.join(each, ".git"))]
        if any((found := self.repository(top)) and found.is_linked for top in tops):
            return False
        return not ((home := self.homes.around(real)) and home.path in inside)

    def _holds(self, root: str, real: str) -> bool:
        """Is `real` at or below `root`, even if it spells `root` in another case or Unicode form?"""
        if is_within(real, root):
            return True
        head = os.sep.join(real.split(os.sep)[: root.count(os.sep) + 1])
        return folded(head) == folded(root) and self._same_file(head, root)

    def _same_file(self, one: str, other: str) -> bool:
        """Whether two spellings are one file, as on macOS and Windows, and in a container that mounts their disks."""
        try:
            found = self.files.info(one)
            return found is not None and found == self.files.info(other)
        except (StateError, ValueError):
            return False

    def _show(self, real: str) -> str:
        """The path quoted for a reason, relative to the home if it is inside."""
        return quote("." if real == self.home else real.removeprefix(self.home + os.sep))
