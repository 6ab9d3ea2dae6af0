"""Whether a worktree's folder may be taken from its place, and keeping sessions out while it is."""

from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager

from fmlock.core.identity import Caller
from fmlock.core.values import DEAD
from fmlock.git.checkout import Checkout
from fmlock.home import Home, index
from fmlock.home.locate import Homes, is_within
from fmlock.home.nested import homes_below
from fmlock.lock.lock import Lock
from fmlock.lock.refusals import describe_owner
from fmlock.sessions import hosts
from fmlock.state import activity, backup
from fmlock.system import quoting
from fmlock.tasks import listing
from fmlock.worktrees import commands, placing
from fmlock.worktrees.tree import ProjectCheckout


class Kept(Exception):
    """The worktree stays where it is."""

    def __init__(self, reason: str) -> None:
        self.reason = reason


def require_movable(tree: ProjectCheckout, checkout: Checkout, roots: Iterable[str]) -> None:
    """Raises Kept if the checkout is the main one, is locked, or holds another. `roots` are all checkouts' tops."""
    root = checkout.root
    if not checkout.is_linked:
        raise Kept("it is the main checkout")
    if placing.is_locked(tree, checkout):
        raise Kept(f"it is locked; to lift that: git worktree unlock {quoting.quote(root)}")
    if inner := [each for each in roots if each != root and is_within(each, root)]:
        raise Kept(f"it holds the worktree {inner[0]}")


def _homes(tree: ProjectCheckout) -> list[Home]:
    """The homes inside this worktree."""
    homes = Homes(tree.system, tree.home)
    found = [tree.home, homes.around(tree.root), *homes_below(homes, tree.root)]
    return [home for home in dict.fromkeys(found) if home and is_within(home.path, tree.root)]


def require_unused(tree: ProjectCheckout, caller: Caller) -> None:
    """Raises Kept if a session, a task, a server, a set-up or this very command is using the worktree."""
    for home in _homes(tree):
        if (decision := Lock(home).judge(caller)).is_owner:
            release = f"{tree.fmlock} release --home {quoting.quote(home.path)}"
            raise Kept(f"this session owns it; leave it, and run: {release}")
        if decision.view.liveness != DEAD:
            raise Kept(f"it is owned by {describe_owner(home, decision.view)}")
        if activity.any_work(home):
            raise Kept("it has a task or an undelivered result")
        if server := listing.running_server(home):
            raise Kept(server)
        if living := [each for each in hosts.every(home) if each.live_sessions and each.source != hosts.VISIT]:
            raise Kept(f"a session is open in it (pid {living[0].host.pid})")
    if commands.setups(tree).living():
        raise Kept("its set-up is running")
    if is_within(tree.system.working_directory(), tree.root):
        raise Kept("this command is running in it")


@contextmanager
def closed(tree: ProjectCheckout, caller: Caller) -> Iterator[None]:
    """Keeps sessions out of an unused worktree while the block renames it.

    Raises Kept. A session that starts meanwhile takes the mutex before it owns anything, and then finds no folder.
    """
    with ExitStack() as mutexes:
        for home in (each for each in _homes(tree) if tree.files.kind(each.path)):
            mutexes.enter_context(home.mutex())
        require_unused(tree, caller)
        index.drop(tree.home)
        backup.remove(tree.home)
        if not tree.system.locks.advisory:
            # Windows renames no folder with an open file: not our mutex, nor that of a session that starts now.
            mutexes.close()
        yield
