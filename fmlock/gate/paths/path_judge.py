"""What the gate asks about paths. A `HomeJudge` answers for one home, and a `Survey` finds the homes to ask."""

import os
import sys
from collections.abc import Iterator, Mapping
from contextlib import suppress

from fmlock.errors import NoHome
from fmlock.fastpath.reach import words_in
from fmlock.gate.marks import is_dynamic, plain
from fmlock.gate.rules.program_rules import PROGRAM_DIRECTORIES
from fmlock.gate.rules.rule import matches_any
from fmlock.gate.verdict import ASK, NO_OBJECTION, Verdict, strictest
from fmlock.git.checkout import Checkout, top_of
from fmlock.home import Home
from fmlock.home.locate import Homes, is_within
from fmlock.home.locate import locate as locate_home
from fmlock.system.files import PATH_LIMIT, IfReachable

if sys.platform == "win32":
    from fmlock.system import windows_paths

_NAMES = 500  # of one command


def locate(path: str, cwd: str) -> str:
    """Where a shell's word leads. On Windows that shell is Git Bash, and the gate keeps to its forward slashes."""
    if sys.platform == "win32":
        return windows_paths.joined(cwd, path, os.environ)
    return os.path.join(cwd, path)


def user_folder(environ: Mapping[str, str]) -> str:
    """What `~` means. On Windows, Git Bash sets HOME for itself alone."""
    return environ.get("HOME") or environ.get("USERPROFILE", "")


class PathJudge:
    """No method raises. By itself it has no objection to anything."""

    knows_settings = True

    def __init__(self, homes: Homes) -> None:
        self.homes, self.system, self.files = homes, homes.system, homes.system.files

    def judge_path(self, path: str, *, follow: bool = True, tree: bool = False) -> Verdict:
        """A change to an absolute path. `tree` includes all below it; without `follow`, a link is itself."""
        return NO_OBJECTION

    def judge_repository(self, directory: str) -> Verdict:
        """A git command that changes the checkout around `directory`, wherever in it the command runs."""
        return NO_OBJECTION

    def judge_shared(self, root: str, reason: str) -> Verdict:
        """A command that takes away what was made in the checkout at `root`."""
        return NO_OBJECTION

    def judge_sweep(self, path: str, verdict: Verdict, *, certain: bool) -> Verdict:
        """A change that does not stop at the homes below `path`, and the verdict on it as a tree."""
        return verdict

    def is_concerned(self, cwd: str, words: list[str]) -> bool:
        """Does a command that cannot be read, and that runs there with these words, count as a write here?"""
        return False

    def is_found_from(self, cwd: str, environ: Mapping[str, str], places: Mapping[str, str]) -> bool:
        """Would an fmlock command that runs there, with these variables and options, use this home's lock?"""
        return False

    def judge_write(self, path: str, cwd: str) -> Verdict:
        """An edit tool's write. Some tools drop `..` before the kernel sees it, so both readings count."""
        whole = os.path.join(cwd, path)
        if not path:
            return Verdict(ASK, "the path is empty")
        return strictest(self.judge_path(whole), self.judge_path(os.path.normpath(whole)))

    def resolve(self, path: str, *, follow: bool = True) -> str | None:
        """The path without links or `..`; its end need not exist. None if it is no usable absolute path."""
        if len(path) > PATH_LIMIT or "\0" in path or not os.path.isabs(path):
            return None
        parent, name = os.path.split(path)
        with IfReachable():
            if follow or name in ("", ".", ".."):
                return self.files.real_path(path)
            return os.path.join(self.files.real_path(parent), name)
        return None

    def checkout_of(self, real: str) -> str | None:
        return top_of(self.files, real)

    def repository(self, folder: str) -> Checkout | None:
        with IfReachable():
            return Checkout.around(self.files, folder)
        return None

    def names(self, directory: str) -> list[str]:
        with IfReachable():
            return self.files.names(directory)
        return []

    def _landing(self, path: str, *, follow: bool) -> str | None:
        """A worktree's own git data is kept in the main checkout, and counts as the worktree's."""
        real = self.resolve(path, follow=follow)
        common, found, rest = (real or "").partition(os.path.join(os.sep + ".git", "worktrees", ""))
        if found and os.sep in rest and (checkout := self.repository(common)):
            with IfReachable():
                if linked := checkout.linked(self.files, rest.partition(os.sep)[0]):
                    return os.path.join(linked.root, ".git")
        return real

    def _located(self, cwd: str, environ: Mapping[str, str], places: Mapping[str, str]) -> Home | None:
        with IfReachable(), suppress(NoHome):
            return locate_home(
                self.system, {key: locate(path, cwd) for key, path in places.items() if path}, cwd=cwd, environ=environ
            )
        return None

    def _places(self, cwd: str, words: list[str]) -> Iterator[str]:
        """Where a command runs, and each path that it names. Running an installed program is no write to it."""
        here = None if is_dynamic(cwd) else self.resolve(plain(cwd))
        home = here and self.homes.around(here)
        present = {"..", *self.names(here or os.sep)}
        yield from filter(None, [here])
        texts = words
        if sys.platform == "win32":
            words, texts = [each.replace("\\", "/") for each in words], list(map(windows_paths.for_git_bash, words))
        inner = [each for text in texts for each in words_in(text) if text[:1] == "-" or self._is_path(here, each)]
        for word in [each for each in dict.fromkeys([*words, *inner]) if "/" in each or each in present][:_NAMES]:
            word = user_folder(self.system.environ) + word[1:] if word.startswith("~/") else word
            path = locate(plain(word), here or "")
            # A link in the command's own home is its own name for something, such as a shared `.env`.
            stays = home and is_within(os.path.normpath(path), home.path) and self._is_linked(path)
            if not (stays or matches_any(os.path.dirname(path), PROGRAM_DIRECTORIES)):
                yield from filter(None, [self.resolve(path)])

    def _is_path(self, here: str | None, word: str) -> bool:
        """Of a word within a longer text, where prose and another file's imports look like paths too."""
        parts = plain(word).split("/")
        first = next((number for number, part in enumerate(parts) if part not in (".", "..")), len(parts))
        return "/" in word and (
            word[0] in "/~" or bool(self.files.kind(os.path.join(here or os.sep, *parts[: first + 1])))
        )

    def _is_linked(self, path: str) -> bool:
        return self.resolve(path) != os.path.normpath(path)
