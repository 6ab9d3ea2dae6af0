"""Putting what the machine shows to `decide`."""

from fmlock.core.identity import Caller
from fmlock.core.lockfiles import LockView
from fmlock.core.ownership import REFUSED, Claim, Decision, decide
from fmlock.core.values import EXEC
from fmlock.home import Home
from fmlock.lock.delegates import kinship
from fmlock.lock.reading import read_lock


def judge(home: Home, caller: Caller, inherits: tuple[str, ...] = ()) -> Decision:
    """Reads the lock and decides how the caller stands with it. It changes nothing."""
    view = read_lock(home)
    decision = decide(view, caller, claim := Claim(_is_under_holder(home, view), inherits))
    if decision.rule.outcome == REFUSED and view.tenured:
        return decide(view, caller, kinship(home, view.tenured, caller, claim))
    return decision


def _is_under_holder(home: Home, view: LockView) -> bool:
    if not (view.binding and view.binding.harness == EXEC):
        return False
    return home.system.processes.is_below(home.system.own_pid(), view.binding.anchor)
