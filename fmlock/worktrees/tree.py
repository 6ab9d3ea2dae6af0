"""A project in one of its checkouts."""

import os
from collections.abc import Iterable, Mapping
from functools import cached_property
from pathlib import Path

from fmlock.core.identity import Caller
from fmlock.core.text import one_line
from fmlock.errors import FmlockError, Misuse
from fmlock.exec.tickets import Queue
from fmlock.home import Home
from fmlock.home.checkouts import has_worktrees
from fmlock.home.locate import Homes, own_state
from fmlock.home.state_dir import StateDir
from fmlock.system import quoting
from fmlock.system.git import CHECKOUT_SECONDS, Checkout
from fmlock.system.own_command import typed_command

FOLDER = ".worktrees"
STAGE = "fmlock-landing"  # the worktree in which a landing is checked
LAND_LOCK = "land"


def folder_name(branch: str) -> str:
    return branch.replace("/", "-")


def landing_label(branch: str) -> str:
    """How a landing shows in that lock's queue."""
    return one_line(f"fmlock land {branch}")


class Stopped(FmlockError):
    """The work was not done, and everything is as it was. `files` are in the way, and `output` is a command's."""

    exit_status = 1

    def __init__(self, fact: str, hint: str = "", *, files: list[str] | None = None, output: str = "") -> None:
        super().__init__(fact, hint)
        self.files, self.output = files or [], output


class Tree:
    """Every method that asks git raises GitRefused."""

    def __init__(self, home: Home, checkout: Checkout) -> None:
        self.home, self.checkout, self.root = home, checkout, checkout.root
        self.system, self.files, self.environ = home.system, home.files, home.system.environ
        self.state = StateDir.of_checkout(checkout.git_dir)
        self.shared = StateDir.of_checkout(checkout.common_dir)

    @classmethod
    def of(cls, home: Home) -> "Tree":
        if (checkout := Checkout.around(home.files, home.path)) is None:
            raise Misuse(f"{home.path} is not in a git repository, so it has no worktrees", "Run `git init` there.")
        if not has_worktrees(home):
            fact = (
                f"{home.path} shares its state with firstmate or keeps it elsewhere, so its worktrees are not guarded"
            )
            raise Misuse(fact, "Use `git worktree add` and `git merge`.")
        return cls(home, checkout)

    def at(self, checkout: Checkout) -> "Tree":
        """The same project in another checkout."""
        path = checkout.root + self.files.real_path(self.home.path).removeprefix(self.root)
        return Tree(Home(path, own_state(path), self.system), checkout)

    def every(self) -> "list[Tree]":
        """The main one first, unless the repository is bare."""
        found = sorted([self.checkout, *self.checkout.others(self.files)], key=lambda each: (each.is_linked, each.root))
        found = [each for each in found if os.path.basename(each.git_dir) != STAGE]
        return [self.at(each) for each in found if each.is_linked or not self._is_bare]

    @cached_property
    def _is_bare(self) -> bool:
        """Even a bare repository may be in a folder called `.git`. It has no index."""
        if not self.checkout.is_linked or self.files.kind(os.path.join(self.checkout.common_dir, "index")):
            return False
        return self.git("config", "--bool", "core.bare", may_say_no=True) == "true"

    @property
    def main(self) -> "Tree":
        """Itself in a bare repository."""
        root, common = self.checkout.repository, self.checkout.common_dir
        return self if root == self.root or self._is_bare else self.at(Checkout(root, common, common))

    @property
    def folder(self) -> str:
        """Where new worktrees go. By default inside the main checkout, which an agent's own limits let it write."""
        main = self.main
        named = main.home.settings.worktree_folder or (os.pardir if main.checkout.is_linked else FOLDER)
        return self.files.real_path(os.path.join(main.root, os.path.expanduser(named)))

    @property
    def branch(self) -> str:
        return self.checkout.branch(self.files)

    def using(self, branch: str) -> "list[Tree]":
        return [each for each in self.every() if each.checkout.uses(self.files, branch)]

    def named(self, name: str) -> "Tree | None":
        """The checkout of this branch, or else the worktree whose folder has this name."""
        by_folder = (each for each in self.every() if each.checkout.is_linked and os.path.basename(each.root) == name)
        return next(iter(self.using(name) or by_folder), None)

    def require(self, name: str) -> "Tree":
        if found := self.named(name):
            return found
        raise Misuse(f"there is no worktree called {one_line(name)!r}", f"`{self.fmlock} status --all` lists them.")

    def homes_of(self, paths: Iterable[str]) -> list[Home]:
        """Its own, and each other project in the checkout that has one of these files."""
        homes, folders = Homes(self.system, self.home), sorted({os.path.dirname(path) for path in paths})
        found = [self.home, *(homes.around(os.path.join(self.root, each).rstrip(os.sep)) for each in folders)]
        return [home for home in dict.fromkeys(found) if home and self.files.kind(home.path)]

    @property
    def is_current(self) -> bool:
        """Is the working directory in it?"""
        return bool(self.checkout.relative(os.path.join(self.system.working_directory(), "file")))

    def queue(self, name: str) -> Queue:
        return Queue(self.system, self.shared, name)

    def git(
        self, *arguments: str, text: str = "", variables: Mapping[str, str] | None = None, may_say_no: bool = False
    ) -> str:
        return self.checkout.git(
            self.environ, *arguments, text=text, variables=variables, seconds=CHECKOUT_SECONDS, may_say_no=may_say_no
        ).rstrip("\n")

    def commit(self, name: str) -> str:
        """Empty if there is none."""
        return self.git("rev-parse", "-q", "--verify", "--end-of-options", f"{name}^{{commit}}", may_say_no=True)

    def tip(self, branch: str) -> str:
        """Unlike `commit`, it takes no `main~1` for a branch."""
        rows = self.git("for-each-ref", "--format=%(objectname) %(refname)", f"refs/heads/{branch}").splitlines()
        return next((row.split()[0] for row in rows if row.partition(" ")[2] == f"refs/heads/{branch}"), "")

    def contains(self, tip: str, commit: str) -> bool:
        return self.checkout.contains(self.environ, tip, commit)

    def unsaved(self) -> list[str]:
        paths = dict.fromkeys(line[3:] for line in self.checkout.changes(self.environ, untracked=True))
        # Claude's sandbox mounts a device over each file that it protects, even over one that is not there.
        return [path for path in paths if not Path(self.root, path).is_char_device()]

    def ignored(self, paths: list[str]) -> set[str]:
        text = "".join(f"./{path}\0" for path in paths)  # so that git takes no name for a pattern
        found = self.git("--no-literal-pathspecs", "check-ignore", "-z", "--stdin", text=text, may_say_no=True)
        return {path.removeprefix("./") for path in found.split("\0") if path}

    @property
    def fmlock(self) -> str:
        return typed_command(self.environ)

    def require_writable(self, caller: Caller, folders: list[str], *words: str) -> None:
        """`words` are this command, which a person can then run from anywhere."""
        folders = [*folders, os.path.join(self.checkout.common_dir, "worktrees")]  # which a sandbox may close by itself
        if not (closed := [each for each in folders if self.files.kind(each) and not self.files.is_writable(each)]):
            return
        if not caller.harness:
            raise Stopped(f"{closed[0]} cannot be written", "Check its permissions.")
        command = f"{self.fmlock} {quoting.join([*words, '--home', self.home.path])}"
        fact = f"this command cannot write in {closed[0]}, as in a sandbox, so nothing was changed"
        raise Stopped(fact, f"Run it outside the sandbox, if you can request that.\nOr ask the user to run: {command}")
