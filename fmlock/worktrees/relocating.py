"""Worktrees and changed paths: repairing them after the project has moved, and moving one out of the main checkout."""

import glob
import os
from contextlib import suppress

from fmlock.core.identity import Caller
from fmlock.errors import StateError
from fmlock.exec.named import DEFAULT_WAIT_SECONDS, holding
from fmlock.git import stranded, submodules, worktrees
from fmlock.git.checkout import Checkout
from fmlock.home.locate import is_within
from fmlock.system import folders, quoting
from fmlock.worktrees import commands, commit_hooks, ecosystems, location, origins, placing, vacancy
from fmlock.worktrees.tree import Stopped, Tree
from fmlock.worktrees.variables import name_of

# The files in which a Python environment has its own path, or that of the code that is installed in it.
_PACKAGES = ("*.pth", "*.egg-link", "__editable__*.py", "*.dist-info/direct_url.json")
_VENV_FILES = ("pyvenv.cfg", "bin/*", *(f"lib/*/site-packages/{each}" for each in _PACKAGES))
_SCRIPT_BYTES = 1 << 20


def repair(here: Tree) -> list[str]:
    """Reconnects the worktrees of a project that was renamed or moved. Returns their paths."""
    found = stranded.of(here.files, here.main.checkout, location.SUFFIX)
    if not (found and here.files.is_writable(here.checkout.common_dir)):
        return []
    for each in found:
        _reconnect(here, each.checkout, each.former)
    return [each.checkout.root for each in found]


def _reconnect(here: Tree, checkout: Checkout, former: Checkout) -> None:
    """Git's own record comes last, since until then a run that was killed is taken up again."""
    tree = here.at(checkout)
    if not (origin := origins.read(tree)).name:  # its databases are named after where it was
        origins.write(tree, origin.replace(name=name_of(former.root, former.git_dir)))
    submodules.reconnect(here.git, here.files, checkout, former)
    if checkout.root != former.root:
        _rewrite_venvs(tree, former.root)
    here.git.at(worktrees.git_folder(checkout)).run("worktree", "repair", "--", checkout.root)
    if not commands.setups(tree).living():  # a set-up that is under way ends with this
        commit_hooks.provide(tree)


def _rewrite_venvs(tree: Tree, former: str) -> None:
    venvs = []

    def enters(entry: os.DirEntry[str]) -> bool:
        if ecosystems.is_venv(entry.path):
            venvs.append(entry.path)
        return not (ecosystems.holds_dependencies(entry.path) or entry.name == ".git")

    for _ in folders.walk(tree.root, enters):
        pass
    old, new = os.fsencode(former), os.fsencode(tree.root)
    for path in (each for venv in venvs for name in _VENV_FILES for each in glob.glob(f"{glob.escape(venv)}/{name}")):
        with suppress(StateError, OSError):
            text = tree.files.read(path, _SCRIPT_BYTES) or b""
            if old in text and b"\0" not in text:
                # By a rename, since an installer may have linked the file to its cache.
                mode, draft = os.stat(path).st_mode, f"{path}.fmlock.tmp"
                tree.files.draft(draft, text.replace(old, new), sync=False, mode=mode)
                tree.files.rename(draft, path)


def nested(here: Tree) -> list[Tree]:
    """The worktrees that lie in the main checkout, unless that is where new ones go."""
    main, *linked = here.every()
    if main.checkout.is_linked or is_within(here.folder, main.root):
        return []
    return [each for each in linked if is_within(each.root, main.root)]


def move_out(here: Tree, caller: Caller, name: str) -> Tree:
    """Moves a worktree, with all that it holds, to the folder where new ones go. Raises Stopped."""
    with holding(here.queue(placing.LOCK), "fmlock worktree --move", wait=DEFAULT_WAIT_SECONDS, tell=lambda _: None):
        tree, folder = here.require(name), here.folder
        former, path = tree.checkout, os.path.join(folder, os.path.basename(tree.root))
        if os.path.dirname(tree.root) == folder and former.is_linked:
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
        _reconnect(base, moved := former.replace(root=path), former)
        placing.tidy(os.path.dirname(former.root))
        return base.at(moved)
