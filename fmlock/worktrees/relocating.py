"""Worktrees and changed paths: repairing them after the project has moved, and moving one out of the main checkout."""

import glob
import os
from contextlib import suppress

from attrs import evolve

from fmlock.core.identity import Caller
from fmlock.core.text import comma_list
from fmlock.errors import Misuse, StateError
from fmlock.exec.named import DEFAULT_WAIT_SECONDS, holding
from fmlock.git import stranded, submodules
from fmlock.git.checkout import Checkout
from fmlock.home import Home
from fmlock.home.locate import is_within, own_state
from fmlock.system import folders, quoting
from fmlock.system.machine import System
from fmlock.system.own_command import typed_command
from fmlock.worktrees import commands, commit_hooks, location, origins, placing, vacancy
from fmlock.worktrees.isolation.variables import name_of
from fmlock.worktrees.shared_hooks import SharedHooks
from fmlock.worktrees.tree import ProjectCheckout, Stopped

# The files in which a Python environment has its own path, or that of the code that is installed in it.
_PACKAGES = ("*.pth", "*.egg-link", "__editable__*.py", "*.dist-info/direct_url.json")
_VENV_FILES = ("pyvenv.cfg", "bin/*", *(f"lib/*/site-packages/{each}" for each in _PACKAGES))
_SCRIPT_BYTES = 1 << 20


def repair(system: System, folder: str, *, insist: bool = False) -> list[str]:
    """Reconnects the worktrees of the project around this folder, if it was renamed or moved. Returns their paths.

    `insist` says that the user has named this repository, which is then taken for no copy. Raises Stopped in a
    worktree whose repository cannot be found.
    """
    files, checkout = system.files, Checkout.around(system.files, folder)
    if root := stranded.around(files, folder):
        checkout = stranded.repository_of(files, root, location.SUFFIX)
        if checkout is None:
            was = os.path.dirname(os.path.dirname(stranded.lost_git_dir(files, root)))
            hint = f"Run `{typed_command(system.environ)} init` in the project, where that is now."
            raise Stopped(f"{root} is a worktree of {was}, which has been moved", hint)
    if checkout is None or not files.is_writable(checkout.common_dir):
        return []
    here = ProjectCheckout(Home(checkout.root, own_state(checkout.root), system), checkout)
    found = [each for each in stranded.find_all(files, here.main.checkout, location.SUFFIX) if each.is_sure or insist]
    for each in found:
        _reconnect(here, each.checkout, each.former)
    return [each.checkout.root for each in found]


def repaired_message(paths: list[str]) -> str:
    """The message that says these worktrees were repaired."""
    return f"the project has moved, so its worktrees were repaired: {comma_list(paths)}"


def _reconnect(here: ProjectCheckout, checkout: Checkout, former: Checkout) -> None:
    """Updates all that names a moved worktree's former paths.

    Git's own record is repaired after the files, since until then a run that was killed is taken up again.
    """
    tree = here.at(checkout)
    if not (origin := origins.read(tree)).name:  # its databases are named after where it was
        origins.write(tree, evolve(origin, name=name_of(former.root, former.git_dir)))
    submodules.reconnect(here.git, here.files, checkout, former)
    if checkout.root != former.root:
        _follow_the_move(tree, former.root)
    stranded.reconnect(here.files, checkout)
    stranded.note_inode(here.files, checkout)
    if checkout.root != former.root:
        SharedHooks(tree, named=former.root).hand_to(checkout.root)
    if not commands.setups(tree).living():  # a running set-up provides the hooks itself when it ends
        commit_hooks.provide(tree)


def _follow_the_move(tree: ProjectCheckout, former: str) -> None:
    """Brings the untracked links and the Python environments up to date with the worktree's path."""
    tracked = set(placing.of_record(tree, tree.checkout).git.rows("ls-files", "-z"))
    for entry in folders.walk(tree.root, lambda each: each.name != ".git"):
        name = os.path.relpath(entry.path, tree.root) if entry.is_symlink() else ""
        if name and name.replace(os.sep, "/") not in tracked:
            _repoint_link(tree, name, former)
        elif entry.name == "pyvenv.cfg":
            _rewrite_venv(tree, os.path.dirname(entry.path), former)


def _repoint_link(tree: ProjectCheckout, name: str, former: str) -> None:
    """Points the link `name` at what it led to before the worktree moved from `former`."""
    link = os.readlink(path := os.path.join(tree.root, name))
    was = os.path.normpath(os.path.join(former, os.path.dirname(name), link))
    aim = tree.root + was.removeprefix(former) if is_within(was, former) else was
    # Where the whole project has moved, a relative link out of the worktree still holds.
    if os.path.normpath(os.path.join(os.path.dirname(path), link)) != aim and os.path.lexists(aim):
        tree.files.link(aim, draft := f"{path}.fmlock.tmp")
        tree.files.rename(draft, path)


def _rewrite_venv(tree: ProjectCheckout, venv: str, former: str) -> None:
    """Replaces the worktree's former path in the text files of a Python environment."""
    old, new = os.fsencode(former), os.fsencode(tree.root)
    for path in (each for name in _VENV_FILES for each in glob.glob(f"{glob.escape(venv)}/{name}")):
        with suppress(StateError, OSError):
            text = tree.files.read(path, _SCRIPT_BYTES) or b""
            if old in text and b"\0" not in text:
                # By a rename, since an installer may have linked the file to its cache.
                mode, draft = os.stat(path).st_mode, f"{path}.fmlock.tmp"
                tree.files.draft(draft, text.replace(old, new), sync=False, mode=mode)
                tree.files.rename(draft, path)


def nested(here: ProjectCheckout) -> list[ProjectCheckout]:
    """The worktrees that lie in the main checkout, unless that is where new ones go."""
    main, *linked = here.every()
    if main.checkout.is_linked or is_within(here.folder, main.root):
        return []
    return [each for each in linked if is_within(each.root, main.root)]


def move_out(here: ProjectCheckout, caller: Caller, name: str) -> ProjectCheckout:
    """Moves a worktree, with all that it holds, to the folder where new ones go. Raises Stopped."""
    with holding(here.queue(placing.LOCK), "fmlock worktree --move", wait=DEFAULT_WAIT_SECONDS, tell=lambda _: None):
        tree, folder = here.require(name), here.folder
        former, path = tree.checkout, os.path.join(folder, os.path.basename(tree.root))
        if not former.is_linked:
            raise Misuse(f"{name} is the branch of the main checkout", "Name a worktree.")
        if os.path.dirname(tree.root) == folder:
            return tree
        if os.path.lexists(path):
            raise Stopped(f"{path} is in the way", "Move that away, and run this again.")
        base = here.main
        try:
            vacancy.require_movable(tree, former, [each.root for each in here.every()])
            vacancy.require_unused(tree, caller)
            placing.hide(base, path)
            with vacancy.closed(tree, caller):
                tree.files.rename(tree.root, path)
        except vacancy.Kept as kept:
            again = f"{here.fmlock} {quoting.join(['worktree', '--move', name, '--home', base.home.path])}"
            raise Stopped(f"{tree.root} was not moved: {kept.reason}", f"Once that is over, run: {again}") from None
        _reconnect(base, moved := evolve(former, root=path), former)
        placing.tidy(os.path.dirname(former.root))
        return base.at(moved)
