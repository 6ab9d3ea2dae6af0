"""`fmlock land`: in turn, put a worktree's commits on its target's tip, check that very tree, and move the target.

The target's ref is the one commit point, and it only ever moves forward from the tip that was checked against.
"""

from contextlib import suppress

from attrs import Factory, define

from fmlock.agents import by_name
from fmlock.core.codec import short_hash
from fmlock.core.identity import Caller
from fmlock.core.lockfiles import LockView
from fmlock.core.text import comma_list, duration, one_line
from fmlock.errors import Busy, FmlockError, GitRefused, Misuse
from fmlock.exec.named import DEFAULT_WAIT_SECONDS, holding
from fmlock.home import Home
from fmlock.landing import bases, checks, pointers, scratch_use
from fmlock.landing.checking import LandingCheck
from fmlock.landing.combining import combine
from fmlock.landing.moving import BranchMove, Overtaken, Unsaved
from fmlock.lock import idleness, updates
from fmlock.lock.refusals import owner_with_condition
from fmlock.lock.updates import Update
from fmlock.system import quoting
from fmlock.system.threads import start_in_thread
from fmlock.worktrees import commands, origins, owners
from fmlock.worktrees.commands import ProgressOutput
from fmlock.worktrees.progress import BranchProgress, Remainder, Upstream
from fmlock.worktrees.tree import LAND_LOCK, ProjectCheckout, Stopped, landing_label

# How long to wait for a working owner. An agent's shell tool gives up after two minutes; a task waits at no cost.
OWNER_SECONDS, OWNER_SECONDS_AS_TASK = 60.0, 1800.0
_ATTEMPTS, _POLL_SECONDS = 5, 0.05


@define
class Landed:
    """The result of a landing."""

    branch: str
    target: str
    old: str  # the target's tip before, and after
    new: str
    commits: list[str] = Factory(list)  # none if it had landed already
    files: list[str] = Factory(list)
    check: str = ""
    refreshed: list[str] = Factory(list)  # the worktree's files that now have the target's changes
    warnings: list[str] = Factory(list)
    upstream: str = ""  # the remote's branch, if it had landed there and the target lacks it


class _GiveWay(Exception):
    """The owner that we wait for is itself waiting for our lock."""


class Landing:
    """One run of `fmlock land` for the branch of the worktree `tree`."""

    def __init__(
        self,
        tree: ProjectCheckout,
        caller: Caller,
        *,
        onto: str | None,
        with_base: bool,
        wait: float | None,
        reporter: ProgressOutput,
    ) -> None:
        self._tree, self._caller, self._onto, self._wait, self._reporter = tree, caller, onto, wait, reporter
        self._branch = tree.git.branch()
        self._options = (["--onto", onto] if onto else []) + (["--with-base"] if with_base else [])
        self._with_base = with_base
        starters = (owners.task_starter(each.home) for each in (tree, tree.main))
        self._starter = next((each.key for each in starters if each), "")
        self._patience = OWNER_SECONDS_AS_TASK if self._starter and not caller.harness else OWNER_SECONDS
        self._patience = self._seconds_left = self._patience if wait is None else wait

    def run(self) -> Landed:
        """Lands the branch, holding the lock `land`. Raises Stopped or Busy, and has then changed nothing."""
        tree = self._tree
        self._target = self._require_ready()
        try:
            label, wait = landing_label(self._branch), DEFAULT_WAIT_SECONDS if self._wait is None else self._wait
            tag = short_hash(self._starter or self._caller.key)
            while True:
                turn = holding(tree.queue(LAND_LOCK), label, wait=wait, tell=self._reporter.tell, tag=tag)
                with suppress(_GiveWay), turn, scratch_use.opened(tree, self._target) as opened:
                    return self._catch_up(self._land(opened))
        except (Stopped, GitRefused) as error:
            self._require_committed()  # uncommitted work is reported before any other failure
            hint = f"\n{error.hint or 'Put that right, or tell the user.'}\nThen run `{self._retry_command()}` again."
            kind, facts = (type(error), vars(error)) if isinstance(error, Stopped) else (Stopped, {})
            fact = f"{one_line(self._branch)} did not land: {error.fact}"
            raise kind(fact, hint, files=facts.get("files"), output=facts.get("output", "")) from error

    def _retry_command(self, *, anywhere: bool = False) -> str:
        """The command that repeats this landing. With `anywhere`, it also works outside the worktree."""
        name = [self._branch] if anywhere or not self._tree.is_current else []
        return f"{self._tree.fmlock} {quoting.join(['land', *name, *self._options])}"

    def _branch_move(self, tree: ProjectCheckout, update: Update) -> BranchMove:
        return BranchMove(tree, update, self._caller, self._starter)

    def _require_ready(self) -> str:
        """Checks what can be checked before queueing for the lock, and returns the target branch."""
        tree, caller = self._tree, self._caller
        if not tree.checkout.is_linked:
            hint = (
                f"Run this in a worktree, or name one: `{tree.fmlock} land NAME`. `{tree.fmlock} worktree` makes one."
            )
            raise Misuse(f"{tree.root} is the main checkout, which has nowhere to land", hint)
        # First, since in a sandbox a session may not be able to show that the worktree is its own.
        tree.require_writable(caller, [tree.checkout.common_dir], "land", *self._options)
        if caller.harness:
            owners.require_own(tree, caller, self._starter)
        self._mend(tree)
        self._unsaved = start_in_thread(tree.unsaved)
        target = self._require_target()
        tree.require_writable(caller, [each.root for each in tree.using(target)], "land", *self._options)
        if tree.queue(LAND_LOCK).living():  # else the scan for unsaved files runs beside the first steps
            self._require_committed()
        return target

    def _require_committed(self) -> None:
        """Raises Unsaved if the worktree has uncommitted work, or a submodule that is behind its pointer."""
        paths = self._unsaved.result()
        if behind := pointers.behind(self._tree, paths):  # to commit that would undo someone's change
            names = comma_list(behind)
            fact = f"{self._branch} did not land: its submodule {names} is behind the commit that it points at"
            hint = f"Run `{pointers.update_command(self._tree)}`, and then `{self._retry_command()}` again."
            raise Unsaved(fact, hint, files=behind)
        if paths:
            fact = f"{self._branch} has uncommitted work, so nothing landed: {comma_list(paths, 10)}"
            raise Unsaved(fact, f"Commit it or remove it, and run `{self._retry_command()}` again.", files=paths)

    def _require_target(self) -> str:
        """Returns the target branch, and notes the head and the source branch. Raises Stopped if it cannot land."""
        tree, branch = self._tree, self._branch
        if operation := tree.git.operation(tree.files):
            ending = "git bisect reset" if operation == "bisect" else f"GIT_EDITOR=true git {operation} --continue"
            raise Stopped(f"a `git {operation}` is under way in {tree.root}", f"Finish it there with `{ending}`.")
        if not branch:
            raise Stopped(f"{tree.root} has a detached head", "Give its commits a branch: `git switch -c NAME`.")
        source = origins.target_of(tree, branch)
        named = source if self._onto is None else self._onto
        target = tree.git.real_branch(named) if named else ""
        self._head = tree.git.tip(branch)
        if not self._head:
            raise Stopped(f"{branch} has no commit", "Commit your work.")
        self._source = source if source and (source == target or tree.git.tip(source)) else target
        if target == branch or not (target and tree.git.tip(target)):
            fact = f"there is no branch {one_line(target)!r} for {branch} to land on"
            fact = fact if target and target != branch else f"nothing says which other branch {branch} came from"
            raise Stopped(fact, f"Name one: `{tree.fmlock} land --onto BRANCH`.")
        return target

    def _mend(self, tree: ProjectCheckout) -> None:
        """Repairs the checkout's files if a landing was killed while it changed them."""
        if tree.files.info(tree.state.update_plan):
            updates.settled_notices(tree.home)

    def _land(self, opened: scratch_use.ScratchUse) -> Landed:
        """Tries to land, and starts again each time the target moves meanwhile, up to a limit."""
        target = self._target
        for _ in range(_ATTEMPTS):
            try:
                return self._attempt(opened)
            except Overtaken:
                self._reporter.tell(f"{target} has moved meanwhile; starting again from its new tip")
        fact = f"{self._branch} did not land: {target} moved during each of {_ATTEMPTS} checks"
        raise Busy(fact, f"Run `{self._retry_command()}` again.")

    def _attempt(self, opened: scratch_use.ScratchUse) -> Landed:
        """Combines, checks and lands the commits on the target's present tip. Raises Overtaken if the tip moves."""
        tree, branch, target, head = self._tree, self._branch, self._target, self._head
        for each in tree.using(target, all_of_them=True):
            self._mend(each)
        if not (tip := tree.git.tip(target)):
            raise Stopped(f"{target} was deleted meanwhile", "Bring it back, or name another with --onto.")
        progress = BranchProgress(tree, branch, head)
        remainder = progress.towards(tip)
        best = progress.or_upstream(remainder, Upstream.of(tree, target))
        self._require_committed()
        if not best.commits:
            return self._already_landed(progress, best, tip)
        if best.upstream and best.after:
            fact = f"{best.upstream} has a part of it already, which {target} here lacks and would get a second time"
            raise Stopped(fact, f"First bring {target} up to date, with `git pull` where it is checked out.")
        builds_on_landed = bool(remainder.after)
        remainder = bases.to_land(
            tree, remainder, head=head, source=self._source, target=target, with_base=self._with_base
        )
        if not (self._onto or self._with_base or origins.chosen_target(tree, branch)):
            bases.require_own(tree, remainder, head=head, branch=branch, target=target)
        if not builds_on_landed:
            bases.require_unchanged(tree, progress, target, head=head, tip=tip)
        new = combine(tree, opened, remainder, head=head, branch=branch, target=target) if remainder.commits else tip
        landed = Landed(branch, target, tip, new)
        titles = start_in_thread(tree.git.titles, tip, new)
        if new != tip:
            self._check(opened, landed)
        origins.note_attempt(tree, branch, head=head, result=new, landed=remainder.after)
        if new != tip:
            landed.commits = titles.result()
            landed.warnings += self._move(Update(target, tip, new, source=branch))
        return landed

    def _already_landed(self, progress: BranchProgress, found: Remainder, tip: str) -> Landed:
        """The result for a branch with nothing left to land. Raises Stopped if it never had work of its own."""
        if not (progress.has_delivered(found.tip) or (found.after and found.after != origins.read(self._tree).start)):
            raise Stopped(f"it has no commit that {found.upstream or self._target} lacks", "Commit your work.")
        if not progress.last_landing(found.tip) or found.after:
            origins.note_attempt(self._tree, self._branch, head=self._head, result=found.tip, landed=found.after)
        return Landed(self._branch, self._target, tip, tip, upstream=found.upstream)

    def _check(self, opened: scratch_use.ScratchUse, landed: Landed) -> None:
        """Runs the required checks on the commit that would land, and notes them and the changed files in `landed`."""
        tree, target, tip, new = self._tree, landed.target, landed.old, landed.new
        changes = tree.git.compare(tip, new)
        landed.files = list(changes)
        pointers.require_published(tree, changes)
        if not (required := checks.required(tree, target, tip=tip, new=new)):
            return
        checking = LandingCheck(opened, self._branch, target, new, new != self._head, landed.files, self._reporter)
        checking.run(required, precheck=start_in_thread(self._require_target_saved, Update(target, tip, new)))
        landed.check = "; ".join(commands.shown(each.settings.land_check) for each in required)
        if opened.sparse:
            landed.warnings.append("The check saw only the files of this sparse partial clone, and those that changed.")

    def _require_target_saved(self, update: Update) -> None:
        """Raises Unsaved early if the target's checkout has changes in the way, to spare a long check.

        Not while its owner is working, since the owner may yet commit.
        """
        for each in self._tree.using(update.branch):
            if not (move := self._branch_move(each, update)).obstacle():
                move.require_saved()

    def _move(self, update: Update) -> list[str]:
        """Moves the target branch, once the owner of its checkout is idle. Returns warnings."""
        tree = self._tree
        if len(checkouts := tree.using(update.branch, all_of_them=True)) > 1:
            raise Stopped(
                f"{update.branch} is checked out twice: {comma_list([each.root for each in checkouts])}", "Switch one."
            )
        if not checkouts:
            self._require_not_rewritten()
            reason = f"fmlock land {self._branch}"
            try:
                tree.git.run_uninterruptibly(
                    "update-ref", "-m", reason, f"refs/heads/{update.branch}", update.new, update.old
                )
            except GitRefused:
                if tree.git.tip(update.branch) == update.old:
                    raise
                raise Overtaken from None
            return []
        move, told = self._branch_move(checkouts[0], update), False
        for left in tree.system.tries(max(self._seconds_left, 0.0), _POLL_SECONDS):
            self._seconds_left = left
            if not (obstacle := move.obstacle()):
                self._require_not_rewritten()
                if move.attempt():
                    return move.warnings
                continue
            home, view = obstacle
            if left <= 0:
                break
            behind = tree.queue(LAND_LOCK).living()[1:]
            if view.tenured and any(each.nonce.startswith(short_hash(view.tenured.key)) for each in behind):
                self._reporter.tell("its owner is waiting to land too, and goes first")
                raise _GiveWay
            if not told:
                who = owner_with_condition(home, view) + _busy_reason(home, view)
                self._reporter.tell(f"waiting up to {duration(left)} for the owner of {home.path} to be idle: {who}")
                told = True
        raise self._timeout_error(move)

    def _require_not_rewritten(self) -> None:
        """Raises Stopped if the commits being landed have been taken off the branch meanwhile."""
        if not self._tree.git.contains(self._tree.git.tip(self._branch) or self._target, self._head):
            raise Stopped("it was rewritten while it waited", "See that it is as you want it.")

    def _timeout_error(self, move: BranchMove) -> Busy:
        """The error for an owner that stayed busy, with a way to wait longer that suits the caller."""
        caller, fmlock = self._caller, self._tree.fmlock
        whose, why = (f" of {obstacle[0].path}", _busy_reason(*obstacle)) if (obstacle := move.obstacle()) else ("", "")
        fact = f"{self._branch} did not land: after {duration(self._patience)} the owner{whose} is still working{why}"
        if caller.life and not caller.hidden and by_name(caller.harness).can_be_woken:
            task = f"{fmlock} run --name land -- {fmlock} {quoting.join(['land', *self._options])}"
            way = f"cd {quoting.quote(self._tree.home.path)} && {task}"
            return Busy(fact, f"To wait at no cost, run this and end your turn: {way}")
        if caller.harness:  # its shell tool would cut a longer wait short
            return Busy(
                fact, f"Tell the user, who can wait for it with: {self._retry_command(anywhere=True)} --wait 3600"
            )
        return Busy(fact, f"Wait for longer with `{self._retry_command()} --wait 3600`.")

    def _catch_up(self, landed: Landed) -> Landed:
        """Moves the worktree on to what has landed. If that fails, the next landing goes by the recorded attempt."""
        tree, why = self._tree, "another session is working in it"
        if self._onto:
            with suppress(GitRefused):  # it has landed all the same
                origins.note_target(tree, self._branch, landed.target)
        if landed.new == self._head or landed.upstream:
            return landed
        try:
            if (move := self._branch_move(tree, Update(self._branch, self._head, landed.new))).attempt():
                landed.refreshed = list(move.changes)
                landed.warnings += move.warnings
                return landed
        except Overtaken:
            if tree.git.contains(landed.new, tree.git.commit("HEAD")):
                return landed
            why = "it has changed meanwhile"
        except FmlockError as error:
            why = error.fact
        landed.warnings.append(
            f"The worktree was not moved on to {landed.target}: {why}. The next landing allows for that."
        )
        return landed


def _busy_reason(home: Home, view: LockView) -> str:
    """Why the owner does not count as idle, in brackets to append to a message. Empty if no reason is known."""
    why = doing.why if (doing := idleness.of(home, view)) else ""
    return f" ({why})" if why else ""
