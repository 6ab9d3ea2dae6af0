"""A worktree's assignee: the session that asked for it.

A session that started elsewhere holds the worktree's lock only during a turn. This record says whose the worktree is
between turns, and keeps it from being removed. It gives no right to write.
"""

from contextlib import suppress

from attrs import frozen

from fmlock.core.codec import Stored
from fmlock.core.identity import Caller
from fmlock.core.text import one_line
from fmlock.core.values import DEAD, ProcessRef
from fmlock.errors import GitRefused, StateError
from fmlock.git.checkout import Checkout
from fmlock.git.repository import Git
from fmlock.home import Home
from fmlock.home.locate import own_state
from fmlock.home.state_dir import StateDir
from fmlock.sessions import hosts


@frozen(slots=False)
class Assignee(Stored):
    """The stored record of the session that asked for a worktree."""

    harness: str
    life: ProcessRef
    session: str = ""  # set only on a multi-session server; other processes keep a worktree when their id changes
    asked_as: str = ""  # its session id when it asked, which is all that identifies a sandboxed caller

    @classmethod
    def of(cls, caller: Caller) -> "Assignee | None":
        if not (caller.harness and caller.life):
            return None
        return cls(caller.harness, caller.life, caller.session if caller.shared else "", caller.session)

    def is_caller(self, caller: Caller) -> bool:
        if caller.hidden:
            return caller.harness == self.harness and caller.session == self.asked_as != ""
        return bool(caller.life and self.life.is_same(caller.life)) and self.session in ("", caller.session)

    def __str__(self) -> str:
        return f"{one_line(self.harness)} (pid {self.life.pid})"


def living(home: Home, checkout: Checkout) -> Assignee | None:
    """The worktree's assignee, or None if it has none or that session has ended.

    `home` is the project's folder in that worktree.
    """
    found = home.files.read_record(StateDir.of_checkout(checkout.git_dir).assignee, Assignee)
    if found is None or home.system.processes.liveness(found.life) == DEAD:
        return None
    if not found.session:
        return found
    # A server outlives its sessions, so ask the main checkout's records whether this session has ended.
    host = hosts.read(Home(main := home.main, own_state(main), home.system), found.life)
    return None if host and found.session not in host.live_sessions else found


def assign(home: Home, checkout: Checkout, caller: Caller) -> Assignee | None:
    """Assign the worktree to the caller, unless another live session has it. Returns that other session, if any."""
    if (found := living(home, checkout)) and not found.is_caller(caller):
        return found
    if not found and (new := Assignee.of(caller)):
        state = StateDir.of_checkout(checkout.git_dir)
        with suppress(StateError):  # a sandbox may forbid this write, yet allow work in a worktree that the user made
            home.files.make_directory(state.root, parents=False)
            home.files.publish(state.assignee, new.to_bytes())
    return None


def other_session(home: Home, caller: Caller) -> Assignee | None:
    """Another open session that has this worktree between its turns: it asked for it, or has written in it."""
    checkout = Checkout.around(home.files, home.path)
    if not (checkout and checkout.is_linked):
        return None
    if asked := living(home, checkout):
        return None if asked.is_caller(caller) else asked
    visitors = (each for each in hosts.every(home) if each.live_sessions and each.source == hosts.VISIT)
    others = [each for each in visitors if not (caller.life and each.host.is_same(caller.life))]
    return Assignee(others[0].harness, others[0].host) if others and _has_unsaved(home, checkout) else None


def _has_unsaved(home: Home, checkout: Checkout) -> bool:
    """Whether the checkout has uncommitted or untracked files. True if git cannot tell."""
    try:
        return bool(Git(checkout, home.system.environ).changes(untracked=True))
    except GitRefused:
        return True
