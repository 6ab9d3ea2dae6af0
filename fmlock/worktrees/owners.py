"""Whether a checkout that a command is about to change belongs to the caller or to another session."""

from fmlock.core.identity import Caller
from fmlock.core.lockfiles import LockView
from fmlock.core.values import DEAD, Binding
from fmlock.home import Home
from fmlock.lock import delegates
from fmlock.lock.lock import Lock
from fmlock.lock.reading import read_lock
from fmlock.sessions import assignees
from fmlock.system import quoting
from fmlock.worktrees.tree import ProjectCheckout, Stopped


def task_starter(home: Home) -> Binding | None:
    """The home's owner, if this process runs under its `fmlock run` or `fmlock exec`."""
    if (owner := read_lock(home).tenured) is None:
        return None
    appointed = [each.process for each in delegates.every(home, owner)]
    return owner if home.system.processes.is_below(home.system.own_pid(), *appointed) else None


def is_anothers(home: Home, caller: Caller, starter: str = "") -> LockView | None:
    """The home's lock, if another session may be at work there.

    `starter` is the key of the session that started this process as a task, if any. That session does not count as
    another.
    """
    decision = Lock(home).judge(caller)
    view = decision.view
    if decision.is_owner or view.liveness == DEAD or (view.tenured and view.tenured.key == starter):
        return None
    return None if task_starter(home) else view


def require_own(tree: ProjectCheckout, caller: Caller, starter: str) -> None:
    """Raises if another session owns the worktree or has asked for it.

    One session must not land the half-done work of another.
    """
    decision = (lock := Lock(tree.home)).judge(caller)
    if is_anothers(tree.home, caller, starter):
        raise lock.refusal(decision)
    assignee = None if decision.is_owner else assignees.living(tree.home, tree.checkout)
    if assignee and not assignee.is_caller(caller):
        land = f"{tree.fmlock} land --home {quoting.quote(tree.home.path)}"
        hint = f"Leave the landing to it, or ask the user to run: {land}"
        raise Stopped(f"{assignee} asked for {tree.root}, and is still open", hint)
