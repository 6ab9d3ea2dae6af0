"""A project in one of its checkouts."""

import os
from collections.abc import Callable, Iterable, Sequence
from functools import cache
from pathlib import Path

from fmlock.core.identity import Caller
from fmlock.core.text import one_line
from fmlock.errors import FmlockError, Misuse
from fmlock.exec.tickets import NamedLockQueue
from fmlock.git import worktrees
from fmlock.git.checkout import Checkout
from fmlock.git.repository import LEAST_VERSION, Git, pathspecs
from fmlock.git.runner import CHECKOUT_SECONDS
from fmlock.home import Home
from fmlock.home.checkouts import has_worktrees
from fmlock.home.locate import Homes, own_state
from fmlock.home.state_dir import StateDir
from fmlock.system import quoting
from fmlock.system.own_command import typed_command
from fmlock.worktrees import location

LAND_LOCK = "land"


def folder_name(branch: str) -> str:
    """The name of the folder for this branch's worktree."""
    return branch.replace("/", "-")


def landing_label(branch: str) -> str:
    """How a landing shows in the queue for `LAND_LOCK`."""
    return one_line(f"fmlock land {branch}")


def require_new_git(git: Git) -> str:
    """Returns git's version, or raises Stopped if it is too old."""
    version = git.version()
    found, least = (".".join(map(str, each)) for each in (version, LEAST_VERSION))
    if version < LEAST_VERSION:
        raise Stopped(f"git is version {found}, and `worktree` and `land` need {least} or later", "Upgrade git.")
    return found


class Stopped(FmlockError):
    """The work was not done, and everything is as it was. `files` are in the way, and `output` is a command's."""

    exit_status = 1

    def __init__(self, fact: str, hint: str = "", *, files: list[str] | None = None, output: str = "") -> None:
        super().__init__(fact, hint)
        self.files, self.output = files or [], output


class ProjectCheckout:
    """A project in one checkout, with git there and the way to the other checkouts.

    Every method that asks git raises GitRefused.
    """

    def __init__(self, home: Home, checkout: Checkout, find_main: Callable[[], Checkout | None] | None = None) -> None:
        self.home, self.checkout, self.root = home, checkout, checkout.root
        self.system, self.files, self.environ = home.system, home.files, home.system.environ
        self.git = Git(checkout, self.environ, seconds=CHECKOUT_SECONDS)
        self.state = StateDir.of_checkout(checkout.git_dir)
        self.shared = StateDir.of_checkout(checkout.common_dir)
        self._find_main = find_main or cache(lambda: worktrees.find_main(self.git, self.files))

    @classmethod
    def of(cls, home: Home) -> "ProjectCheckout":
        """The home's checkout, for a command that makes, lands or removes worktrees.

        Raises Misuse or Stopped if those cannot work there.
        """
        if (checkout := Checkout.around(home.files, home.path)) is None:
            raise Misuse(f"{home.path} is not in a git repository, so it has no worktrees", "Run `git init` there.")
        if not has_worktrees(home):
            fact = (
                f"{home.path} shares its state with firstmate or keeps it elsewhere, so its worktrees are not guarded"
            )
            raise Misuse(fact, "Use `git worktree add` and `git merge`.")
        require_new_git((tree := cls(home, checkout)).git)
        tree._require_on_record()
        if home.files.is_writable(checkout.common_dir):
            worktrees.note_main(tree.git, home.files)
        return tree

    def _require_on_record(self) -> None:
        """Raises Stopped if this worktree was copied or moved without git's knowledge.

        A copy shares the original's head and index, so any git command in it acts on the original.
        """
        checkout, name = self.checkout, os.path.basename(self.checkout.git_dir)
        if not checkout.is_linked or (original := checkout.linked(self.files, name)) == checkout:
            return
        if original:
            fact = f"{self.root} is a copy of the worktree {original.root}, and git takes it for that one"
            raise Stopped(fact, "Work in the original, or make a new worktree in the main checkout.")
        cure = f"git -C {quoting.quote(self.root)} worktree repair"
        raise Stopped(f"{self.root} was moved without git's knowledge", f"Run: {cure}")

    def at(self, checkout: Checkout) -> "ProjectCheckout":
        """The same project in another checkout."""
        path = checkout.root + self.files.real_path(self.home.path).removeprefix(self.root)
        return self.for_project(Home(path, own_state(path), self.system), checkout)

    def for_project(self, home: Home, checkout: Checkout | None = None) -> "ProjectCheckout":
        """Another project of the repository, by default in this checkout."""
        return ProjectCheckout(home, checkout or self.checkout, self._find_main)

    def every(self) -> "list[ProjectCheckout]":
        """The project in every checkout, the main one first unless the repository is bare."""
        linked = self.checkout.all_linked(self.files)
        return [self.at(each) for each in (self._find_main(), *sorted(linked, key=lambda each: each.root)) if each]

    @property
    def main(self) -> "ProjectCheckout":
        """The project in the main checkout. In a bare repository, this checkout itself."""
        found = self._find_main()
        return self if found is None or found == self.checkout else self.at(found)

    @property
    def folder(self) -> str:
        """Where new worktrees go."""
        main = self.main
        return location.folder_for(main.home, main.checkout)

    def using(self, branch: str, *, all_of_them: bool = False) -> "list[ProjectCheckout]":
        """The checkouts that are on this branch, or will be again after a rebase or a bisection.

        With `all_of_them`, raises Stopped if git knows of one that cannot be found.
        """
        every, found = self.every(), []
        by_root = {each.root: each for each in every if each.checkout.is_linked}
        main = next((each for each in every if not each.checkout.is_linked), None)
        for number, row in enumerate(worktrees.listed(self.git)):
            tree = by_root.get(self.files.real_path(row.path)) if number else main
            if tree and not row.is_bare and branch == (row.branch or tree.git.suspended_branch(self.files)):
                found.append(tree)
            elif all_of_them and not tree and row.branch == branch:
                self._require_not_lost(row, is_main=not number)
        return found

    def _require_not_lost(self, row: worktrees.ListedWorktree, *, is_main: bool) -> None:
        """Raises Stopped for a listed checkout that cannot be found, unless it belongs to another repository."""
        if is_main:
            fact = f"{row.branch} is checked out in the main checkout, and git has no record of where that is"
            raise Stopped(fact, f"Run `{self.fmlock} worktree --prune --dry-run` there once, which writes it down.")
        if not Checkout.at(self.files, row.path):  # else it is the original's, in a copy of a repository
            hint = "If it was moved, run `git worktree repair` in it. If it was deleted, run `git worktree prune`."
            raise Stopped(f"{row.branch} is checked out in {row.path}, which is not there", hint)

    def named(self, name: str) -> "ProjectCheckout | None":
        """The checkout of this branch, or else the worktree whose folder has this name."""
        by_folder = (each for each in self.every() if each.checkout.is_linked and os.path.basename(each.root) == name)
        return next(iter(self.using(name) or by_folder), None)

    def require(self, name: str) -> "ProjectCheckout":
        """As `named`, but raises Misuse if there is no such checkout."""
        if found := self.named(name):
            return found
        raise Misuse(f"there is no worktree called {one_line(name)!r}", f"`{self.fmlock} status --all` lists them.")

    def homes_of(self, paths: Iterable[str]) -> list[Home]:
        """This project's home, and that of each other project in the checkout that has one of these files."""
        homes, folders = Homes(self.system, self.home), sorted({os.path.dirname(path) for path in paths})
        found = [self.home, *(homes.around(os.path.join(self.root, each).rstrip(os.sep)) for each in folders)]
        return [home for home in dict.fromkeys(found) if home and self.files.kind(home.path)]

    @property
    def is_current(self) -> bool:
        """Is the working directory in this checkout?"""
        return bool(self.checkout.relative(os.path.join(self.system.working_directory(), "file")))

    def queue(self, name: str) -> NamedLockQueue:
        """The queue for a named lock that all the repository's checkouts share."""
        return NamedLockQueue(self.system, self.shared, name)

    def unsaved(self, among: Sequence[str] = ()) -> list[str]:
        """The files with uncommitted changes. Given `among`, others may be left out, which spares git a full scan."""
        paths = dict.fromkeys(line[3:] for line in self.git.changes(untracked=True, within=pathspecs(among)))
        # Claude's sandbox mounts a device over each file that it protects, even over one that is not there.
        return [path for path in paths if not Path(self.root, path).is_char_device()]

    @property
    def fmlock(self) -> str:
        """How to type `fmlock` in a command that a message suggests."""
        return typed_command(self.environ)

    def require_writable(self, caller: Caller, folders: list[str], *words: str) -> None:
        """Raises Stopped if one of these folders cannot be written, as in a sandbox.

        `words` are this command's arguments, for a hint that a person can run from anywhere.
        """
        folders = [*folders, os.path.join(self.checkout.common_dir, "worktrees")]  # a sandbox may close just this one
        if not (closed := [each for each in folders if self.files.kind(each) and not self.files.is_writable(each)]):
            return
        if not caller.harness:
            raise Stopped(f"{closed[0]} cannot be written", "Check its permissions.")
        command = f"{self.fmlock} {quoting.join([*words, '--home', self.home.path])}"
        fact = f"this command cannot write in {closed[0]}, as in a sandbox, so nothing was changed"
        raise Stopped(fact, f"Run it outside the sandbox, if you can request that.\nOr ask the user to run: {command}")
