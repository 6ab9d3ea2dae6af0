"""Removing the worktrees whose work has landed."""

import os
from contextlib import nullcontext

from attrs import Factory, evolve, frozen

from fmlock.core.identity import Caller
from fmlock.core.text import comma_list, count, last_lines
from fmlock.errors import FmlockError
from fmlock.exec.named import DEFAULT_WAIT_SECONDS, holding
from fmlock.git import worktrees
from fmlock.git.checkout import Checkout
from fmlock.home import ports
from fmlock.sessions import assignees
from fmlock.system import quoting
from fmlock.worktrees import commands, commit_hooks, leftovers, origins, placing, vacancy
from fmlock.worktrees.commands import ProgressOutput, ProjectCommands
from fmlock.worktrees.isolation import variables
from fmlock.worktrees.progress import BranchProgress, Upstream
from fmlock.worktrees.shared_hooks import SharedHooks
from fmlock.worktrees.tree import ProjectCheckout, Stopped
from fmlock.worktrees.vacancy import Kept


@frozen(slots=False)
class Pruned:
    """What pruning did with one worktree, or would do in a dry run."""

    path: str
    branch: str
    removed: bool
    reason: str = ""  # why not
    files: list[str] = Factory(list)  # the ignored files that keep it, or that `force` has given up


def prune(
    here: ProjectCheckout, caller: Caller, name: str | None, *, dry_run: bool, force: bool, reporter: ProgressOutput
) -> list[Pruned]:
    """Removes the worktree `name`, or all whose work has landed, and returns the outcome for each.

    Unless it is named, a worktree that has had no work yet stays: a session may be about to enter it.

    With `force`, a worktree goes despite ignored files, a teardown that fails, or commits that stay on their branch.
    """
    lock = holding(here.queue(placing.LOCK), "fmlock worktree --prune", wait=DEFAULT_WAIT_SECONDS, tell=lambda _: None)
    with nullcontext() if dry_run else lock:
        # Run git in a folder that no removal can delete.
        base = here.main
        base = base.for_project(base.home, worktrees.git_folder(base.checkout)) if base.checkout.is_linked else base
        folder = here.folder
        pruning = _Pruning(here, base, caller, is_named=bool(name), dry_run=dry_run, force=force, reporter=reporter)
        results = [pruning.prune_one(each) for each in pruning.candidates(name)]
        if not dry_run:
            placing.tidy(folder)
            commit_hooks.drop_unused_includes(base)
    return results


class _Pruning:
    """One run of `prune`. Each `_require` method raises Kept."""

    def __init__(
        self,
        here: ProjectCheckout,
        base: ProjectCheckout,
        caller: Caller,
        *,
        is_named: bool,
        dry_run: bool,
        force: bool,
        reporter: ProgressOutput,
    ) -> None:
        self._here, self._base, self._caller, self._reporter = here, base, caller, reporter
        self._is_named, self._dry_run, self._force = is_named, dry_run, force
        self._gone, self._half_made = list(placing.vanished(here)), placing.half_made(here)
        self._trees = {each.checkout: each for each in here.every()}
        self._trees |= {each: placing.of_record(here, each) for each in self._gone}
        self._branches, self._targets = dict[Checkout, str](), dict[Checkout, str]()
        self._troubles: dict[Checkout, str] = {}
        for checkout, tree in self._trees.items():
            try:
                self._branches[checkout] = tree.git.branch()
                self._targets[checkout] = origins.target_of(tree, self._branches[checkout])
            except FmlockError as error:
                self._troubles[checkout] = error.fact

    def candidates(self, name: str | None) -> list[Checkout]:
        """The worktree called `name`, even if its folder is gone, or without a name all worktrees."""
        if not name:
            return [each for each in self._trees if each.is_linked]
        gone = [each for each in self._gone if name in (self._branches.get(each), os.path.basename(each.root))]
        return gone[:1] if gone and not self._here.named(name) else [self._here.require(name).checkout]

    def prune_one(self, checkout: Checkout) -> Pruned:
        """Removes one worktree if it may go, and returns the outcome."""
        branch, reason = self._branches.get(checkout, ""), ""
        self._files: list[str] = []
        try:
            self._remove(checkout, self._trees[checkout], branch)
            del self._trees[checkout], self._targets[checkout]
        except Kept as kept:
            reason = f"its folder is gone, but {kept.reason}" if checkout in self._gone else kept.reason
        except FmlockError as error:
            reason = error.fact
        return Pruned(checkout.root, branch, not reason, reason, self._files)

    def _remove(self, checkout: Checkout, tree: ProjectCheckout, branch: str) -> None:
        """Checks that nothing would be lost, runs the teardown, and removes the worktree. Raises Kept."""
        is_there, target = checkout not in self._gone, self._targets.get(checkout, "")
        self._require_free(checkout, tree)
        head = tree.git.commit("HEAD")
        has_landed = self._require_landed(checkout, tree, branch, head)
        others = [tree.main, *(self._base.using(target) if target else ())]
        if is_there:
            self._files = leftovers.only_copies(tree, others)
        elif not placing.is_being_removed(tree, checkout):
            self._files = leftovers.in_submodule_repositories(tree, checkout)
        self._require_nothing_left(checkout, tree, branch, has_landed=has_landed)
        if is_there and self._tear_down(tree, branch):  # which may have left a dump
            self._files = leftovers.only_copies(tree, others)
            self._require_nothing_left(checkout, tree, branch, has_landed=has_landed)
        if self._dry_run:
            return
        if not is_there and not placing.is_being_removed(tree, checkout) and tree.home.settings.worktree_teardown:
            name = variables.lasting_name(tree.files, checkout)
            self._reporter.tell(f"{checkout.root} is gone, so its teardown was not run. Its FMLOCK_NAME was {name}")
        is_ours = origins.has_made(tree, branch)
        if is_there:
            self._set_aside(tree, head)
        placing.forget(self._base, checkout)
        ports.release(tree.system, checkout.git_dir)
        if is_ours and has_landed:
            placing.delete_branch(self._base, branch, head)

    def _require_free(self, checkout: Checkout, tree: ProjectCheckout) -> None:
        """Keeps a worktree that is half made, unreadable, locked, in use or has uncommitted work."""
        root = checkout.root
        if checkout in self._half_made:
            name = self._branches.get(checkout) or os.path.basename(root)
            raise Kept(f"it is half made; `{tree.fmlock} worktree {quoting.quote(name)}` finishes it")
        if checkout in self._troubles:
            raise Kept(self._troubles[checkout])
        vacancy.require_movable(tree, checkout, [each.root for each in self._trees])
        if checkout not in self._gone:
            vacancy.require_unused(tree, self._caller)
            _require_saved(tree)

    def _require_landed(self, checkout: Checkout, tree: ProjectCheckout, branch: str, head: str) -> bool:
        """Keeps a worktree whose work has not landed, or that another lands on.

        Returns False if `force` overrides that.
        """
        target = self._targets[checkout]
        if not head:
            raise Kept("it has no commit")
        # A target that is gone has most likely been merged into the main checkout's branch.
        stand_in = self._branches.get(tree.main.checkout, "") if target and not tree.git.tip(target) else target
        tip = tree.git.tip(stand_in) if stand_in not in ("", branch) else ""
        progress = BranchProgress(tree, branch, head)
        remainder = progress.overall(tip, Upstream.of(tree, stand_in)) if tip else None
        if remainder is None or remainder.commits:
            if self._force and branch:
                return False
            if remainder and stand_in == target:
                raise Kept(f"{target} lacks {count(len(remainder.commits), 'commit')} of it")
            gone = f"the branch that it came from, {target}, is gone; `{tree.fmlock} land --onto BRANCH` names another"
            raise Kept(gone if target else "it has no branch to land on")
        if branch and branch in self._targets.values():
            if self._force:
                return False
            raise Kept("another worktree lands on it")
        if not self._is_named:
            self._require_finished(checkout, tree, progress, remainder.tip)
        return True

    def _require_finished(self, checkout: Checkout, tree: ProjectCheckout, progress: BranchProgress, tip: str) -> None:
        """Keeps a worktree that the user did not name, if someone may still want it."""
        if checkout in self._gone:
            if placing.is_being_removed(tree, checkout):
                return
            raise Kept("it may have been moved: `git worktree repair PATH` finds it again; or name it to remove it")
        if (assignee := assignees.living(tree.home, checkout)) and not assignee.is_caller(self._caller):
            raise Kept(f"{assignee} asked for it and is still open; name it to remove it")
        if not progress.has_delivered(tip):
            raise Kept("nothing has landed from it; name it to remove it")
        if not (origins.is_ours(tree) or progress.was_landed_by_us(tip)):
            raise Kept("its work has landed, but fmlock neither made it nor landed it; name it to remove it")

    def _require_nothing_left(
        self, checkout: Checkout, tree: ProjectCheckout, branch: str, *, has_landed: bool
    ) -> None:
        """Keeps a worktree that holds the only copy of something, or that shared hooks run from."""
        if self._force:
            if not has_landed and (clones := [each for each in self._files if each.endswith(leftovers.UNPUSHED)]):
                raise Kept(f"its branch may need what is only in {comma_list(clones)}; push that first")
            return
        if self._files:
            way = f"Move that away, or the user can give it up with: {self._force_command(tree, checkout, branch)}"
            raise Kept(f"it holds ignored or unpushed work that is nowhere else: {comma_list(self._files)}. {way}")
        if checkout not in self._gone and (hooks := SharedHooks(tree).depending()):
            raise Kept(f"every checkout's {comma_list(hooks)} runs from it; install that again in {tree.main.root}")

    def _tear_down(self, tree: ProjectCheckout, branch: str) -> bool:
        """Runs the worktree's teardown, and returns whether it ran.

        It is skipped where fmlock has set nothing up, since its variables would lead nowhere.
        """
        settings, origin = tree.home.settings, origins.read(tree)
        if not (settings.worktree_teardown or settings.problems) or not (origins.is_ours(tree) or origin.prepared_at):
            return False
        try:
            if not settings.worktree_teardown:
                raise Stopped(f"a fault in the settings may hide its teardown: {settings.problems[0]}", "Correct it.")
            commands.require_approved(tree, tree.home, "the teardown")
            if not self._dry_run:
                # If the worktree stays after all, `fmlock worktree` sets it up again.
                origins.write(tree, evolve(origin, torn_down=True))
                ProjectCommands(tree, tree, branch, self._reporter).tear_down(settings.worktree_teardown)
        except Stopped as error:
            said = " ".join(filter(None, [f"{error.fact}.", last_lines(error.output, 300, most=3), error.hint]))
            if not self._force:
                raise Kept(
                    f"{said} Or the user can do without: {self._force_command(tree, tree.checkout, branch)}"
                ) from None
            self._reporter.tell(said)
        return not self._dry_run

    @staticmethod
    def _force_command(tree: ProjectCheckout, checkout: Checkout, branch: str) -> str:
        """The command that removes this worktree by force."""
        return f"{tree.fmlock} worktree --prune {quoting.quote(branch or os.path.basename(checkout.root))} --force"

    def _set_aside(self, tree: ProjectCheckout, head: str) -> None:
        """With sessions shut out, checks once more that the worktree is unchanged, and renames it for deletion."""
        with vacancy.closed(tree, self._caller):
            _require_saved(tree)
            if tree.git.commit("HEAD") != head:
                raise Kept("it has changed meanwhile")
            SharedHooks(tree).hand_to(tree.main.root)
            placing.set_aside(tree)


def _require_saved(tree: ProjectCheckout) -> None:
    """Raises Kept if the worktree has an unfinished git command or uncommitted work."""
    if operation := tree.git.operation(tree.files):
        raise Kept(f"a `git {operation}` is under way in it")
    if paths := leftovers.uncommitted(tree.git):
        raise Kept(f"it has uncommitted work: {comma_list(paths, 3)}")
