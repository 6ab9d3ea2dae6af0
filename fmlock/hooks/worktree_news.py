"""What a session's start does about worktrees: repair them after a move, and say what its own one still needs."""

from contextlib import suppress

from fmlock.errors import FmlockError
from fmlock.git import stranded
from fmlock.git.checkout import Checkout
from fmlock.harnesses.base import Reply
from fmlock.home import ports
from fmlock.home.checkouts import has_worktrees
from fmlock.hooks.call import HookCall
from fmlock.worktrees.location import SUFFIX


def at_start(call: HookCall) -> Reply:
    """Never raises: none of this is worth a session's start."""
    home = call.home
    with suppress(FmlockError):
        if (checkout := Checkout.around(home.files, home.path)) and has_worktrees(home):
            call.agent.follow_worktrees(call.system)
            if checkout.is_linked:
                return _in_worktree(call, checkout)
            if stranded.of(home.files, checkout, SUFFIX):
                return _repair(call, checkout)
    return Reply("")


def _repair(call: HookCall, checkout: Checkout) -> Reply:
    from fmlock.core.text import some
    from fmlock.worktrees import relocating
    from fmlock.worktrees.tree import Tree

    paths = relocating.repair(Tree(call.home, checkout))
    notice = f"fmlock: the project has moved, so its worktrees were repaired: {some(paths)}."
    return Reply("", notice=notice if paths else "")


def _in_worktree(call: HookCall, checkout: Checkout) -> Reply:
    from fmlock.system import quoting
    from fmlock.worktrees import origins, readying
    from fmlock.worktrees.tree import Tree

    tree = Tree(call.home, checkout)
    port = ports.of(call.system, checkout.git_dir)
    text = f"fmlock: {readying.port_advice(port, has_variables=call.agent.follows_worktrees)}"
    if not origins.read(tree).is_ready and readying.has_work(tree):
        name = tree.git.branch()
        command = f"{tree.fmlock} worktree {quoting.quote(name) if name else ''}".strip()
        unready = f"fmlock: this worktree has not been set up. `{command}` makes it ready."
        return Reply("", f"{unready}\n{text}", unready)
    return Reply("", text)
