"""The repository's other checkouts, as one checkout sees them: whether a path or a text leads into one."""

import os
import re
from collections.abc import Iterable
from functools import cached_property

from fmlock.home import Home
from fmlock.home.locate import is_within
from fmlock.system.user_folders import profile_folder
from fmlock.worktrees import tree as trees


def pattern_of(roots: Iterable[str]) -> str:
    """A regular expression for these folders as the start of a path within a longer text."""
    choices = "|".join(re.escape(root) for root in sorted(roots, key=len, reverse=True))
    return rf"""(?:(?<![\w.-])|(?<=-[IL]))(?:{choices})(?=$|[/\\\s:;,)"'`])"""


class OtherCheckouts:
    """Recognises paths into the repository's other checkouts, and translates them to the checkout at `own`."""

    def __init__(self, tree: "trees.ProjectCheckout | Home", own: str, roots: Iterable[str] = ()) -> None:
        """`tree` is any checkout of the repository, and `own` the top of the one that is looking.

        A caller that has a `Home` gives the other checkouts' `roots`, and git is not asked.
        """
        self.own, self._real_path = own, tree.files.real_path
        self._user = self._real_path(profile_folder(tree.system.environ))
        if not isinstance(tree, Home):
            roots = [each.root for each in tree.every()]
        # The longest first, since a worktree may lie in the main checkout.
        self.roots = sorted({own, *roots}, key=len, reverse=True)

    @cached_property
    def _named(self) -> re.Pattern[str]:
        return re.compile(pattern_of(self.roots))

    def holder(self, path: str) -> str:
        """The top of the other checkout that this absolute path leads into or through, or nothing."""
        return self._split(path)[0]

    def moved(self, path: str) -> str:
        """The same place in our own checkout, if the path leads into another."""
        root, rest = self._split(path)
        return self.own + rest if root else path

    def _split(self, path: str) -> tuple[str, str]:
        """Splits a path into the other checkout's top and the rest.

        Both are empty if it leads into none. A link there may lead out again, as a venv's `python` does, and still
        counts.
        """
        folder, name = os.path.split(written := os.path.normpath(path))
        for each in (written, os.path.join(self._real_path(folder), name), self._real_path(path)):
            root = next((root for root in self.roots if is_within(each, root)), self.own)
            rest = each.removeprefix(root)
            # Where the user's whole folder is a checkout, their tools lie in it too, and are no part of it.
            is_users = is_within(self._user, root) and (each == self._user or not os.path.lexists(self.own + rest))
            if root != self.own and not is_users:
                return root, rest
        return "", ""

    def moved_in(self, text: str) -> str:
        """Applies `moved` to each path in a text, such as a list of folders or a line of options."""
        parts = text.split(os.pathsep)
        return os.pathsep.join(self.moved(each) if self._is_one_path(each) else self._replaced(each) for each in parts)

    def _is_one_path(self, text: str) -> bool:
        return os.path.isabs(text) and not text.startswith("//") and (" " not in text or os.path.lexists(text))

    def _replaced(self, text: str) -> str:
        return self._named.sub(lambda found: self.own if self.holder(found[0]) else found[0], text)

    def paths_in(self, text: str) -> list[str]:
        """The paths that a text spells out, and that lead into another checkout."""
        found = re.findall(rf"""(?:{self._named.pattern}|(?<![\w.:/-])/(?=\w))[^\s\0:;,)"'`|&<>]*""", text)
        return [path for path in dict.fromkeys(found) if self.holder(path)]
