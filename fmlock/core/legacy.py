"""Locks that hold a pid and nothing else. Temporary: fm-remove-legacy-lock-compat.

A bare pid cannot tell sessions under one daemon apart, so every use is logged. To remove the path, delete
this module and the lines that carry the tag.
"""

from attrs import evolve

from fmlock.core.identity import Caller
from fmlock.core.lockfiles import DAMAGED, LockView


def admits(view: LockView, caller: Caller) -> bool:
    """Is the legacy lock's pid one of the caller's harness processes?"""
    return any(process.pid == view.pid for process in caller.run)


def may_upgrade(view: LockView, caller: Caller, helpers: list[int]) -> bool:
    """May the caller turn this legacy lock into a binding of its own?

    Not when the pid is another session's, such as the launcher's. `helpers` are the pids of the run's pools and
    daemons.
    """
    return caller.anchor is not None and (view.pid == caller.anchor.pid or view.pid in helpers)


def turned_off(view: LockView) -> LockView:
    """The view of a legacy lock when the settings forbid those: it reads as damaged."""
    return evolve(view, kind=DAMAGED, problem="it is a legacy lock, and the setting legacy_locks is false")


def log_line(home: str, view: LockView) -> str:
    path = "".join(letter if letter.isprintable() else "?" for letter in home)
    return f"legacy session lock accepted: home={path} pid={view.pid}"
