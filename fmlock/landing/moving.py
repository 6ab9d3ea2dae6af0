"""Moving a branch under whoever has it checked out. lock/updates.py has the argument for why no write gets between."""

import os
from collections.abc import Mapping
from contextlib import suppress

from attrs import evolve

from fmlock.core.identity import Caller
from fmlock.core.lockfiles import LockView
from fmlock.core.text import comma_list
from fmlock.core.values import DEAD
from fmlock.errors import GitRefused
from fmlock.git import submodules
from fmlock.git.repository import SUBMODULE_MODE, Change
from fmlock.home import Home
from fmlock.landing import pointers
from fmlock.lock import idleness, updates
from fmlock.lock.lock import Lock
from fmlock.lock.updates import Update
from fmlock.recipes import stale
from fmlock.saves.restoring import in_the_way
from fmlock.sessions import assignees
from fmlock.system import quoting
from fmlock.system.files import folded
from fmlock.worktrees import owners
from fmlock.worktrees.tree import ProjectCheckout, Stopped

_INDEX_SECONDS = 3.0


class Unsaved(Stopped):
    """Uncommitted changes are in the way."""


class Overtaken(Exception):
    """The branch has moved, or its checkout has left it."""


class BranchMove:
    """Moves a branch that is checked out in `tree`, with its files.

    `starter` is the key of the session that started this process as a task, if any.
    """

    def __init__(self, tree: ProjectCheckout, update: Update, caller: Caller, starter: str) -> None:
        self._tree, self._update, self._caller, self._starter = tree, update, caller, starter
        self.changes = tree.git.compare(update.old, update.new)
        self.warnings: list[str] = []
        self._homes = tree.homes_of(self.changes)

    def _other_owner(self, home: Home) -> LockView | None:
        """The home's lock, if another session may be at work there."""
        return owners.is_anothers(home, self._caller, self._starter)

    def _needs_notice(self, home: Home) -> bool:
        """Does a session work in this home that needs a notice, since it does not see this command's output?"""
        if (decision := Lock(home).judge(self._caller)).view.liveness != DEAD:
            return not decision.is_owner
        assignee = assignees.living(self._tree.home, self._tree.checkout)
        return bool(assignee and not assignee.is_caller(self._caller))

    def obstacle(self) -> tuple[Home, LockView] | None:
        """An affected home whose owner is another session and is not idle, with its lock. None if there is none."""
        for home in self._homes:
            if (view := self._other_owner(home)) and not idleness.OwnerFacts(home, view).is_idle:
                return home, view
        return None

    def attempt(self) -> bool:
        """Moves the branch and its files, or returns False while an owner is working.

        Raises Overtaken, Stopped or GitRefused, with nothing changed.
        """
        tree, update = self._tree, self._update
        if self.obstacle():
            return False
        with updates.hold(tree.home, tree.checkout) as updating:
            notices = [updating.announce(home, update) for home in self._homes]
            unheard = [home for home in self._homes if not self._needs_notice(home)]
            needless = [each for each, home in zip(notices, self._homes, strict=True) if home in unheard]
            try:
                if self.obstacle():
                    return False
                self._require_room()
                # Keep all notices if this fails: it may leave a plan, and only a notice makes an owner mend that.
                notices = []
                self._carry_out(updating)
                notices = needless
            finally:
                for notice in notices:
                    updates.withdraw(tree.home, notice)
        # An agent leaves another's checkout to its owner, who has the notice. A person may work in any.
        homes = unheard if self._caller.harness else self._homes
        self.warnings += filter(None, (stale.advice(home, tree.git, self.changes) for home in homes))
        return True

    def _require_room(self) -> None:
        """Raises Stopped or Overtaken unless the checkout is still at the old commit, with nothing in the way."""
        tree, update, files = self._tree, self._update, self._tree.files
        if operation := tree.git.operation(files):
            fact = f"a `git {operation}` is under way in {tree.root}"
            raise Stopped(fact, "Whoever began it has to finish or abort it.")
        if (tree.git.branch(), tree.git.tip(update.branch)) != (update.branch, update.old):
            raise Overtaken
        self.require_saved()
        # An editor's `git status` holds the index lock for a moment. If it stays, git itself reports that.
        index_lock = os.path.join(tree.checkout.git_dir, "index.lock")
        tree.system.wait_until(lambda: not files.info(index_lock), _INDEX_SECONDS, 0.02)

    def require_saved(self) -> None:
        """Raises Unsaved if the move would touch uncommitted changes."""
        tree = self._tree
        if paths := self._in_the_way():
            hint = "Whoever works there has to commit them, or set them aside."
            if self._other_owner(tree.home):
                hint += f" `{tree.fmlock} note --home {quoting.quote(tree.home.path)} TEXT` tells its owner."
            raise Unsaved(f"it would touch unsaved changes in {tree.root}: {comma_list(paths, 10)}", hint, files=paths)

    def _in_the_way(self) -> list[str]:
        tree = self._tree
        found = _blocking(tree, self.changes)
        for each in pointers.to_follow(tree, self.changes):
            inner = tree.for_project(tree.home, each.git.checkout)
            found |= {f"{each.path}/{path}" for path in _blocking(inner, each.git.compare(each.old, each.new))}
        return sorted(found)

    def _warn_of_submodules(self, trouble: str) -> None:
        """Adds the warnings about submodules. `trouble` says why one was left behind, if one was."""
        if trouble:
            update = pointers.update_command(self._tree)
            self.warnings.append(f"A submodule did not follow: {trouble}. Before any commit there, run `{update}`.")
        self.warnings += pointers.left_to_the_user(self._tree, self.changes)

    def _carry_out(self, updating: updates.UpdateLock) -> None:
        """Has git move the branch and its files: by a fast-forward if possible, or else by `checkout -B`."""
        tree, update = self._tree, self._update
        spare = ("-q", "--no-overwrite-ignore")
        if tree.git.contains(update.new, update.old):
            merge = ("merge", *spare, "--ff-only", "--no-squash", "--no-autostash", update.new)
            try:
                self._warn_of_submodules(updating.carry_out(update, *merge))
            except GitRefused:
                if (tip := tree.git.tip(update.branch)) != update.old and not tree.git.contains(tip, update.new):
                    raise Overtaken from None
                if tip == update.old:
                    raise
            return
        self._warn_of_submodules(updating.carry_out(update, "checkout", *spare, "-B", update.branch, update.new))
        # `checkout -B` checks no old value. If the caller's own session committed just before it, move back.
        with suppress(GitRefused):
            if (before := tree.git.commit(f"refs/heads/{update.branch}@{{1}}")) not in ("", update.old, update.new):
                back = evolve(update, old=update.new, new=before)
                updating.carry_out(back, "checkout", *spare, "-B", update.branch, before)
                raise Overtaken


def _blocking(tree: ProjectCheckout, changes: Mapping[str, Change]) -> set[str]:
    """The files that these changes would overwrite. Git refuses most itself, but brings back one that was deleted."""
    plain = [path for path, each in changes.items() if not each.old_mode == each.new_mode == SUBMODULE_MODE]
    found = {*tree.unsaved(plain)} & {*plain} if plain else set()
    removed = {folded(path): path for path, each in changes.items() if each.how == "D"}

    def is_removed(path: str) -> bool:
        """Does the update remove this file? Where a disk ignores case, it is found under its new spelling too."""
        old = removed.get(folded(path))
        return old is not None and (path == old or not tree.files.is_spelt_so(tree.root, path))

    for path, change in changes.items():
        is_there = change.new_mode == SUBMODULE_MODE and submodules.filled(tree.git, tree.files, path)
        if change.how == "A" and not is_there:
            # An ignored file is in the way too. Within a folder, files that the update removes are not.
            found |= {each for each in in_the_way(tree.home, tree.root, path) if not is_removed(each)}
    return found
