"""The session that asked for a worktree. One that started elsewhere holds its lock only during a turn.

The record gives no right to write. It says whose the worktree is between turns, and keeps it from being pruned.
"""

from contextlib import suppress

from fmlock.core.codec import Stored
from fmlock.core.identity import Caller
from fmlock.core.text import one_line
from fmlock.core.values import DEAD, ProcessRef
from fmlock.errors import StateError
from fmlock.sessions import hosts
from fmlock.worktrees.tree import Tree


class Assignee(Stored):
    harness: str
    life: ProcessRef
    session: str = ""  # only on a server of many: another process keeps its worktree when its id changes

    @classmethod
    def of(cls, caller: Caller) -> "Assignee | None":
        if not (caller.harness and caller.life):
            return None
        return cls(caller.harness, caller.life, caller.session if caller.shared else "")

    def is_caller(self, caller: Caller) -> bool:
        return bool(caller.life and self.life.is_same(caller.life)) and self.session in ("", caller.session)

    def __str__(self) -> str:
        return f"{one_line(self.harness)} (pid {self.life.pid})"


def living(tree: Tree) -> Assignee | None:
    found = tree.files.read_record(tree.state.assignee, Assignee)
    if found is None or tree.system.processes.liveness(found.life) == DEAD:
        return None
    # A server outlives its sessions, whose ends are on record where they started.
    host = hosts.read(tree.main.home, found.life) if found.session else None
    return None if host and found.session not in host.live_sessions else found


def assign(tree: Tree, caller: Caller) -> Assignee | None:
    """Returns another session that has it already, and keeps it."""
    if (found := living(tree)) and not found.is_caller(caller):
        return found
    if not found and (new := Assignee.of(caller)):
        with suppress(StateError):  # a sandbox may let it work in a worktree that the user has made
            tree.files.make_directory(tree.state.root, parents=False)
            tree.files.publish(tree.state.assignee, new.to_bytes())
    return None
