"""What a session's start does about worktrees: repair them after a move, and say what its own one still needs."""

from contextlib import suppress

from fmlock.agents.hooks import Reply
from fmlock.errors import FmlockError
from fmlock.git import stranded
from fmlock.git.checkout import Checkout
from fmlock.home import ports
from fmlock.home.checkouts import has_worktrees
from fmlock.hooks.call import Firing, HookCall
from fmlock.system import quoting
from fmlock.worktrees import commit_hooks, origins, readying, relocating
from fmlock.worktrees import tree as trees
from fmlock.worktrees.location import SUFFIX


def repair(firing: Firing) -> Reply:
    """Repair the links of worktrees that a move has broken.

    Never raises. A session in a worktree that needed the repair has no project until its next hook.
    """
    files, folder = firing.system.files, firing.agent.session_directory(firing.system, firing.payload)
    try:
        main = Checkout.around(files, firing.own.path) if firing.own else None
        if not (stranded.find_all(files, main, SUFFIX) if main else folder and stranded.around(files, folder)):
            return Reply("")
        paths = relocating.repair(firing.system, main.root if main else folder)
        return Reply("", notice=f"fmlock: {relocating.repaired_message(paths)}." if paths else "")
    except FmlockError as error:
        return Reply("", notice=f"fmlock: {error}" if firing.own else "")


def at_start(call: HookCall) -> Reply:
    """Tell a session in a linked worktree what it needs to know there.

    Never raises: none of this is worth failing a session's start.
    """
    home = call.home
    with suppress(FmlockError):
        if (checkout := Checkout.around(home.files, home.path)) and has_worktrees(home):
            call.agent.follow_worktrees(call.system)
            if checkout.is_linked:
                return _in_worktree(call, checkout)
    return Reply("")


def _in_worktree(call: HookCall, checkout: Checkout) -> Reply:
    """Tell the session its worktree's port, and whether the worktree lacks its set-up or commit hooks."""
    tree = trees.ProjectCheckout(call.home, checkout)
    stranded.note_inode(tree.files, checkout)
    port = ports.of(call.system, checkout.git_dir)
    text = f"fmlock: {readying.port_advice(port, has_variables=call.agent.follows_worktrees)}"
    if not call.agent.follows_worktrees:
        text = f"{text} {readying.venv_advice(tree)}".rstrip()
    if commit_hooks.are_missing(tree) if origins.read(tree).is_ready else readying.needs_preparing(tree):
        name = tree.git.branch()
        command = f"{tree.fmlock} worktree {quoting.quote(name) if name else ''}".strip()
        unready = f"fmlock: this worktree lacks its set-up or its commit hooks. `{command}` makes it ready."
        return Reply("", f"{unready}\n{text}", unready)
    return Reply("", text)
