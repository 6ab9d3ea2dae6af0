"""Moving a branch under whoever has it checked out. home/updates.py has the argument for why no write gets between."""

import os
from contextlib import suppress

from fmlock.core.identity import Caller
from fmlock.core.lockfiles import LockView
from fmlock.core.text import some
from fmlock.core.values import DEAD
from fmlock.home import Home, updates
from fmlock.home.restoring import in_the_way
from fmlock.home.updates import Update
from fmlock.lock import idleness
from fmlock.lock.lock import Lock
from fmlock.system import quoting
from fmlock.system.git import GitRefused
from fmlock.worktrees import assignees, owners
from fmlock.worktrees.tree import Stopped, Tree

_INDEX_SECONDS = 3.0


class Unsaved(Stopped):
    """Uncommitted changes are in the way."""


class Overtaken(Exception):
    """The branch has moved, or its checkout has left it."""


class Move:
    """Of a branch that is checked out in `tree`. `starter` is the key of a session whose task this is."""

    def __init__(self, tree: Tree, update: Update, caller: Caller, starter: str) -> None:
        self._tree, self._update, self._caller, self._starter = tree, update, caller, starter
        self.changes = tree.checkout.differences(tree.environ, update.old, update.new)
        self._homes = tree.homes_of(self.changes)

    def _anothers(self, home: Home) -> LockView | None:
        return owners.is_anothers(home, self._caller, self._starter)

    def _has_listener(self, home: Home) -> bool:
        """A session that works there, and does not see this command's output as it ends."""
        if (decision := Lock(home).judge(self._caller)).view.liveness != DEAD:
            return not decision.is_owner
        return bool((assignee := assignees.living(self._tree)) and not assignee.is_caller(self._caller))

    def obstacle(self) -> tuple[Home, LockView] | None:
        """An owner that is working."""
        for home in self._homes:
            if (view := self._anothers(home)) and not idleness.holds(home, view, "idle"):
                return home, view
        return None

    def attempt(self) -> bool:
        """False while an owner is working. Raises Overtaken, Stopped or GitRefused, with nothing changed."""
        tree, update = self._tree, self._update
        if self.obstacle():
            return False
        with updates.hold(tree.home, tree.checkout) as updating:
            notices = [updating.announce(home, update) for home in self._homes]
            needless = [each for each, home in zip(notices, self._homes, strict=True) if not self._has_listener(home)]
            try:
                if self.obstacle():
                    return False
                self._require_room()
                # From here a failure may leave a plan, which only a notice sends an owner to mend.
                notices = []
                self._carry_out(updating)
                notices = needless
            finally:
                for notice in notices:
                    updates.withdraw(tree.home, notice)
        return True

    def _require_room(self) -> None:
        tree, update, files = self._tree, self._update, self._tree.files
        if operation := tree.checkout.operation(files):
            fact = f"a `git {operation}` is under way in {tree.root}"
            raise Stopped(fact, "Whoever began it has to finish or abort it.")
        if (tree.branch, tree.tip(update.branch)) != (update.branch, update.old):
            raise Overtaken
        self.require_saved()
        # An editor's `git status` holds it for a moment. After that git says what is wrong.
        index_lock = os.path.join(tree.checkout.git_dir, "index.lock")
        tree.system.wait_until(lambda: not files.info(index_lock), _INDEX_SECONDS, 0.02)

    def require_saved(self) -> None:
        tree = self._tree
        if paths := self._in_the_way():
            hint = "Whoever works there has to commit them, or set them aside."
            if self._anothers(tree.home):
                hint += f" `{tree.fmlock} note --home {quoting.quote(tree.home.path)} TEXT` tells its owner."
            raise Unsaved(f"it would touch unsaved changes in {tree.root}: {some(paths, 10)}", hint, files=paths)

    def _in_the_way(self) -> list[str]:
        """Git would refuse most of these itself, but brings back a file that was deleted."""
        tree, changes = self._tree, self.changes
        found = [path for path in tree.unsaved() if path in changes]
        for added in (path for path, how in changes.items() if how == "A"):
            # An ignored file too. Within a folder, those that the update removes are not in the way.
            found += [path for path in in_the_way(tree.home, tree.root, added) if changes.get(path) != "D"]
        return sorted(set(found))

    def _carry_out(self, updating: updates.Updating) -> None:
        tree, update = self._tree, self._update
        spare = ("-q", "--no-overwrite-ignore")
        if tree.contains(update.new, update.old):
            merge = ("merge", *spare, "--ff-only", "--no-squash", "--no-autostash", update.new)
            try:
                updating.carry_out(update, "-c", "submodule.recurse=false", *merge)
            except GitRefused:
                if (tip := tree.tip(update.branch)) != update.old and not tree.contains(tip, update.new):
                    raise Overtaken from None
                if tip == update.old:
                    raise
            return
        updating.carry_out(update, "checkout", *spare, "--no-recurse-submodules", "-B", update.branch, update.new)
        # That command takes no old value, and the caller's own session may have committed just before it.
        with suppress(GitRefused):
            if (before := tree.commit(f"refs/heads/{update.branch}@{{1}}")) not in ("", update.old, update.new):
                back = update.replace(old=update.new, new=before)
                updating.carry_out(back, "checkout", *spare, "-B", update.branch, before)
                raise Overtaken
