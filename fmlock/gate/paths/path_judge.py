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

_WORD_LIMIT = 500  # the most words of one command that are followed as paths


def locate(path: str, cwd: str) -> str:
    """Joins a path in a shell command to its working directory.

    On Windows the shell is Git Bash, and the result keeps to its forward slashes.
    """
    if sys.platform == "win32":
        return windows_paths.joined(cwd, path, os.environ)
    return os.path.join(cwd, path)


def user_folder(environ: Mapping[str, str]) -> str:
    """What `~` means. On Windows, Git Bash sets HOME for itself alone."""
    return environ.get("HOME") or environ.get("USERPROFILE", "")


class PathJudge:
    """The questions that the gate asks about paths, and helpers for looking at files.

    No method raises. This base class has no objection to anything.
    """

    knows_settings = True  # if False, `judge_command` treats checks as turned off

    def __init__(self, homes: Homes) -> None:
        self.homes, self.system, self.files = homes, homes.system, homes.system.files

    def judge_path(self, path: str, *, follow: bool = True, tree: bool = False) -> Verdict:
        """Judges a change to an absolute path.

        `tree` includes everything below the path. Without `follow`, a link is changed itself, not its target.
        """
        return NO_OBJECTION

    def judge_repository(self, directory: str) -> Verdict:
        """Judges a git command that changes the checkout around `directory`, wherever in it the command runs."""
        return NO_OBJECTION

    def judge_shared(self, root: str, reason: str) -> Verdict:
        """Judges a command that destroys something made in the checkout at `root`, such as a stash."""
        return NO_OBJECTION

    def judge_sweep(self, path: str, verdict: Verdict, *, certain: bool) -> Verdict:
        """Judges a sweep: a change that also reaches into the homes nested below `path`, as `rm -r` does.

        `verdict` is the verdict so far on `path` as a tree. Without `certain`, the change may skip those homes.
        """
        return verdict

    def counts_as_write(self, cwd: str, words: list[str]) -> bool:
        """Does a command of unknown effect, run in `cwd` with these words, count as a write in this home?"""
        return False

    def is_lock_used_from(self, cwd: str, environ: Mapping[str, str], places: Mapping[str, str]) -> bool:
        """Would an fmlock command run in `cwd`, with these variables and options, use this home's lock?

        `places` has the values of `--home` and `--state-dir`.
        """
        return False

    def judge_write(self, path: str, cwd: str) -> Verdict:
        """Judges an edit tool's write. Some tools drop `..` before the kernel sees it, so both readings count."""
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
        """The top folder of the checkout that holds the resolved path, or None."""
        return top_of(self.files, real)

    def repository(self, folder: str) -> Checkout | None:
        """The checkout around the folder. None if there is none or the folder is unreachable."""
        with IfReachable():
            return Checkout.around(self.files, folder)
        return None

    def names(self, directory: str) -> list[str]:
        """The names in the directory, or [] if it is unreachable."""
        with IfReachable():
            return self.files.names(directory)
        return []

    def _written_path(self, path: str, *, follow: bool) -> str | None:
        """The resolved path that a write to `path` counts against, or None if it cannot be resolved.

        A worktree's own git data is kept in the main checkout, but counts as the worktree's `.git`.
        """
        real = self.resolve(path, follow=follow)
        common, found, rest = (real or "").partition(os.path.join(os.sep + ".git", "worktrees", ""))
        if found and os.sep in rest and (checkout := self.repository(common)):
            with IfReachable():
                if linked := checkout.linked(self.files, rest.partition(os.sep)[0]):
                    return os.path.join(linked.root, ".git")
        return real

    def _find_home(self, cwd: str, environ: Mapping[str, str], places: Mapping[str, str]) -> Home | None:
        """The home that an fmlock command would find from `cwd`, with these variables and options, or None."""
        with IfReachable(), suppress(NoHome):
            return locate_home(
                self.system, {key: locate(path, cwd) for key, path in places.items() if path}, cwd=cwd, environ=environ
            )
        return None

    def _named_paths(self, cwd: str, words: list[str]) -> Iterator[str]:
        """Yields, resolved, the directory that a command runs in and each path that it names.

        Installed programs are left out, since running one does not write to it.
        """
        here = None if is_dynamic(cwd) else self.resolve(plain(cwd))
        home = here and self.homes.around(here)
        present = {"..", *self.names(here or os.sep)}
        yield from filter(None, [here])
        texts = words
        if sys.platform == "win32":
            words, texts = [each.replace("\\", "/") for each in words], list(map(windows_paths.for_git_bash, words))
        inner = [each for text in texts for each in words_in(text) if text[:1] == "-" or self._is_path(here, each)]
        for word in [each for each in dict.fromkeys([*words, *inner]) if "/" in each or each in present][:_WORD_LIMIT]:
            word = user_folder(self.system.environ) + word[1:] if word.startswith("~/") else word
            path = locate(plain(word), here or "")
            # A link in the home where the command runs, such as a shared `.env`, does not count against its target.
            stays = home and is_within(os.path.normpath(path), home.path) and self._is_linked(path)
            if not (stays or matches_any(os.path.dirname(path), PROGRAM_DIRECTORIES)):
                yield from filter(None, [self.resolve(path)])

    def _is_path(self, here: str | None, word: str) -> bool:
        """Is a word from within a longer text likely to be a path?

        Prose and another file's imports look like paths too, so a relative path's first name must exist in `here`.
        """
        parts = plain(word).split("/")
        first = next((number for number, part in enumerate(parts) if part not in (".", "..")), len(parts))
        return "/" in word and (
            word[0] in "/~" or bool(self.files.kind(os.path.join(here or os.sep, *parts[: first + 1])))
        )

    def _is_linked(self, path: str) -> bool:
        """Does the path go through a symbolic link?"""
        return self.resolve(path) != os.path.normpath(path)
