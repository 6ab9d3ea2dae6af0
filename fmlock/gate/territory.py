"""Where a path lands: in the home, in fmlock's state, or somewhere that is free."""

import os
from collections.abc import Mapping
from contextlib import suppress

from fmlock.errors import FmlockError, StateError
from fmlock.gate.verdict import ASK, DENY, NO_OBJECTION, Verdict, quote, strictest
from fmlock.home import FOLDER, Home
from fmlock.home.locate import locate
from fmlock.system.git import PATH_LIMIT, Checkout, lineage, top_of


class Territory:
    """No method raises: a path that cannot be examined gets ASK."""

    def __init__(self, home: Home) -> None:
        self._system, self.files = home.system, (files := home.files)
        self.home = files.real_path(home.path)
        self._state = (files.real_path(home.state.root), files.real_path(os.path.join(self.home, FOLDER)))
        self._checkout = self.checkout_of(self.home)
        # Outside the home when the home is a linked worktree, or a subfolder of its repository.
        self._git_directory = (found := self._repository(self.home)) and found.git_dir

    def judge_write(self, path: str, cwd: str) -> Verdict:
        """An edit tool's write. Some tools drop `..` before the kernel sees it, so both readings count."""
        whole = os.path.join(cwd, path)
        if not path:
            return Verdict(ASK, "the path is empty")
        return strictest(self.judge_path(whole), self.judge_path(os.path.normpath(whole)))

    def judge_path(self, path: str, *, follow: bool = True, tree: bool = False) -> Verdict:
        """A change to an absolute path. `tree` includes all below it; without `follow`, a link is itself."""
        real = self.resolve(path, follow=follow)
        if real is None:
            return Verdict(ASK, f"{quote(path)} is not a path that can be examined")
        if any(self._holds(root, real) for root in self._state):
            return Verdict(DENY, f"{self._show(real)} is fmlock's own state", touches_state=True)
        if self._holds(self.home, real) and not self._in_nested_worktree(real):
            return Verdict(DENY, f"{self._show(real)} is in the project")
        if self._git_directory and self._holds(self._git_directory, real):
            return Verdict(DENY, f"{self._show(real)} is the project's git data")
        if tree and any(root and self._holds(real, root) for root in (self.home, self._git_directory)):
            return Verdict(DENY, f"{self._show(real)} holds the project or its git data")
        if tree and any(self._holds(real, root) for root in self._state):
            return Verdict(DENY, f"{self._show(real)} holds fmlock's own state", touches_state=True)
        return NO_OBJECTION

    def judge_repository(self, directory: str) -> Verdict:
        """A git command that changes the checkout around `directory`, wherever in it the command runs."""
        real = self.resolve(directory)
        if real is not None and self._checkout and self.checkout_of(real) == self._checkout:
            return Verdict(DENY, "this is the project's checkout")
        return self.judge_path(directory)

    def is_found_from(self, cwd: str, environ: Mapping[str, str], places: Mapping[str, str]) -> bool:
        """Would an fmlock command that runs there, with these variables and options, use this home's lock?"""
        try:
            found = locate(self._system, places, cwd=cwd, environ=environ)
        except (FmlockError, ValueError):
            return False
        return self.resolve(found.state.root) == self._state[0]

    def resolve(self, path: str, *, follow: bool = True) -> str | None:
        """The path without links or `..`; its end need not exist. None if it is no usable absolute path."""
        if len(path) > PATH_LIMIT or "\0" in path or not os.path.isabs(path):
            return None
        parent, name = os.path.split(path)
        try:
            if follow or name in ("", ".", ".."):
                return self.files.real_path(path)
            return os.path.join(self.files.real_path(parent), name)
        except (OSError, ValueError, RecursionError, StateError):
            return None

    def checkout_of(self, real: str) -> str | None:
        return top_of(self.files, real)

    def names(self, directory: str) -> list[str]:
        try:
            return self.files.names(directory)
        except (StateError, ValueError):
            return []

    def _repository(self, folder: str) -> Checkout | None:
        with suppress(StateError, ValueError):
            return Checkout.around(self.files, folder)
        return None

    def _in_nested_worktree(self, real: str) -> bool:
        inside = [each for each in lineage(real) if len(each) > len(self.home)]
        tops = [each for each in inside if self.files.kind(os.path.join(each, ".git"))]
        return any((found := self._repository(top)) and found.is_linked for top in tops)

    def _holds(self, root: str, real: str) -> bool:
        head, rest = real[: len(root)], real[len(root) :]
        if rest and not rest.startswith(os.sep) and not root.endswith(os.sep):
            return False
        return head == root or (head.lower() == root.lower() and self._same_file(head, root))

    def _same_file(self, one: str, other: str) -> bool:
        """Whether two spellings that differ in case are one file, as on macOS and Windows."""
        try:
            found = self.files.info(one)
            return found is not None and found == self.files.info(other)
        except (StateError, ValueError):
            return False

    def _show(self, real: str) -> str:
        return quote("." if real == self.home else real.removeprefix(self.home + os.sep))
