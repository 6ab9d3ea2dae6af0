"""The worktree in which a landing is put together and checked, so that neither side is touched until it has passed.

There is one for a repository, used under the lock `land`.
"""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial

from fmlock.core.codec import short_hash
from fmlock.core.text import some
from fmlock.errors import Busy
from fmlock.system import git_locks, quoting
from fmlock.system.git import PATH_LIMIT, Checkout, GitRefused
from fmlock.system.own_command import MARK
from fmlock.worktrees import commands, including, placing
from fmlock.worktrees.checks import Check
from fmlock.worktrees.commands import Voice
from fmlock.worktrees.tree import STAGE, Stopped, Tree

# Nothing here may run a hook, move a branch, outlive us or draw on an earlier resolution.
_PLAIN = {
    "core.hooksPath": os.devnull,
    "core.sparseCheckout": "false",
    "gc.auto": "0",
    "maintenance.auto": "false",
    "rebase.autoSquash": "false",
    "rebase.updateRefs": "false",
    "rerere.enabled": "false",
    "submodule.recurse": "false",
}


class Conflict(Stopped):
    """The commits do not apply on the target's tip."""


class CheckFailed(Stopped):
    """The check, or the set-up before it, did not pass on the tree that would have landed."""


class Stage:
    def __init__(self, source: Tree) -> None:
        self._source, self._keep = source, source.main.home.settings.land_keep or source.home.settings.land_keep
        common, self._path = source.checkout.common_dir, os.path.join(source.folder, STAGE)
        # A folder outside may serve other repositories too, whose landings do not wait for ours.
        self._is_apart = source.main.checkout.relative(self._path) is None
        if self._is_apart:
            self._path = os.path.join(source.folder, f".fmlock-{short_hash(common)}", STAGE)
        self._tree = source.at(Checkout(self._path, os.path.join(common, "worktrees", STAGE), common))
        self._mark = "land-" + source.files.identity(common)
        self._is_open = False
        if source.files.info(source.shared.stage_in_use):  # the last landing was killed
            self.end_strays()
            self._discard()
            self._is_open = True

    def end_strays(self) -> None:
        """Ends what a landing that was cut short has left running, and removes the locks of its git."""
        source, marker = self._source, self._source.shared.stage_in_use
        if not (began := source.files.info(marker)):
            return
        source.system.spawner.end_marked(self._mark)
        target = os.fsdecode(source.files.read(marker, PATH_LIMIT) or b"")
        # A target that is checked out has a plan there, whose mender clears its lock.
        branch = "" if source.using(target) else target
        with suppress(Busy):  # if that git does hold the lock, ours will say so
            git_locks.clear(source.system, self._tree.checkout, branch, since=began.modified)

    def _git(self, *arguments: str, within: Tree | None = None, as_user: dict[str, str] | None = None) -> str:
        options = [word for setting in _PLAIN.items() for word in ("-c", "=".join(setting))]
        # Without its `.git`, which a check may delete, git would find the main checkout around it.
        place = {} if within else {"GIT_DIR": self._tree.checkout.git_dir, "GIT_WORK_TREE": self._path}
        return (within or self._tree).git(
            *options, *arguments, variables={MARK: self._mark, **place, **(as_user or {})}
        )

    def _show(self, commit: str) -> None:
        """Exactly this commit's files, and of others only those that the settings keep."""
        source, files = self._source, self._source.files
        if Checkout.around(files, self._path) == self._tree.checkout:
            with suppress(GitRefused):
                self._git("checkout", "-q", "--force", "--detach", commit)
                self._git("clean", "-qffdx", *(f"--exclude={each}" for each in self._keep))
                return
        self._discard()
        placing.hide(source, self._path)
        self._git("worktree", "add", "-q", "--detach", "--", self._path, commit, within=source)

    def _discard(self) -> None:
        placing.discard(self._path, self._tree.checkout.git_dir)
        if self._is_apart:
            with suppress(OSError):
                os.rmdir(os.path.dirname(self._path))

    def combine(self, target: str, *, head: str, tip: str, landed: str) -> str:
        """The commit that holds both. `landed` is the last of the branch's commits that the tip has a copy of."""
        source, self._is_open = self._source, True
        source.files.draft(source.shared.stage_in_use, os.fsencode(target), sync=False)
        if source.contains(head, tip):
            return head
        # A rebase would drop a merge, and with it whatever its author changed to resolve it.
        merges = source.git("rev-list", "-1", "--merges", head, f"^{tip}", f"^{landed or tip}", "--")
        self._show(tip if merges else head)
        try:
            if merges:
                message = f"Merge branch '{source.branch}' into {target}"
                self._git("merge", "-q", "--no-ff", "--no-edit", "-m", message, head, as_user=self._committer(head))
            else:
                # A commit that the target once took and then reverted is wanted all the same.
                rebase = ("rebase", "-q", "--merge", "--reapply-cherry-picks", "--onto", tip, landed or tip)
                self._git(*rebase, as_user=self._committer(head))
        except GitRefused:
            if not (paths := self._changed("--diff-filter=U")):
                self._discard()
                raise
            self._git("merge" if merges else "rebase", "--abort")
            onto = quoting.quote(target)
            verb, rest = ("merge", onto) if merges else ("rebase", f"--onto {onto} {landed[:12]}" if landed else onto)
            hint = (
                f"{'Run' if source.is_current else f'In {source.root} run'} `git {verb} {rest}`, resolve each file "
                f"and `git add` it.\nGo on with `GIT_EDITOR=true git {verb} --continue`."
            )
            raise Conflict(f"it conflicts with {target} in {some(paths, 10)}", hint, files=paths) from None
        return self._git("rev-parse", "HEAD")

    def _committer(self, head: str) -> dict[str, str]:
        """Where git knows no user, as in many containers, the branch's last committer stands in."""
        with suppress(GitRefused):
            self._source.git("var", "GIT_COMMITTER_IDENT")
            return {}
        user = self._source.git("log", "-1", "--no-show-signature", "--format=%cn%n%ce", head, "--").partition("\n")
        parts = {"NAME": user[0], "EMAIL": user[2]}
        return {f"GIT_{role}_{part}": value for role in ("AUTHOR", "COMMITTER") for part, value in parts.items()}

    def _changed(self, *options: str) -> list[str]:
        return list(filter(None, self._git("diff", "-z", "--name-only", *options, "--").split("\0")))

    def check(self, check: Check, target: str, *, commit: str, head: str, voice: Voice) -> None:
        """Raises CheckFailed."""
        source, settings, place = self._source, check.settings, check.project.at(self._tree.checkout)
        run = partial(commands.run, place=place, behalf=check.project, voice=voice, mark=self._mark)
        self._show(commit)
        including.copy([source, source.main], self._tree)
        try:
            if settings.worktree_setup:
                run(settings.worktree_setup, purpose="the set-up", seconds=commands.SETUP_SECONDS)
                self._git("checkout", "-q", "--force", "--detach", commit)  # it may have rewritten a lock file
            run(settings.land_check, purpose="the check", seconds=settings.land_timeout)
        except Stopped as error:
            hint = f"{error.hint}\nThat was in a fresh copy of {source.branch} on top of {target}. Commit a fix"
            hint += f"; `git rebase {quoting.quote(target)}` gives you the same files." if commit != head else "."
            # A model would try to edit the copy, which is about to go.
            raise CheckFailed(error.fact, hint, output=error.output.replace(self._path + os.sep, "")) from None
        finally:
            source.system.spawner.end_marked(self._mark)  # a server that either left running
        if paths := self._changed("--no-renames", "--ignore-submodules=dirty", commit):
            fact = f"the check changed {some(paths)}, so what passed is not what would land"
            raise CheckFailed(fact, "Run it in the worktree, and commit what it changes.", files=paths)

    def close(self) -> None:
        if not self._is_open:
            return
        if not self._keep or self._tree.checkout.operation(self._source.files):
            self._discard()
            placing.tidy(self._source)
        self._source.files.remove(self._source.shared.stage_in_use)


@contextmanager
def opened(source: Tree) -> Iterator[Stage]:
    stage = Stage(source)
    try:
        yield stage
    except KeyboardInterrupt:  # Python has killed the git that it was waiting for
        stage.end_strays()
        raise
    finally:
        stage.close()
