"""Recognising the agents that firstmate starts.

They inherit its variables and may load its hooks, but are not its session.
"""

import os

from fmlock.errors import NoHome
from fmlock.firstmate import layout
from fmlock.git import worktrees
from fmlock.git.checkout import Checkout
from fmlock.home import Home
from fmlock.home.locate import is_within, locate
from fmlock.home.state_dir import META, META_BYTES
from fmlock.system.files import FILE, Files, IfReachable
from fmlock.system.machine import System
from fmlock.system.own_command import PACKAGE_PARENT

GATE_AGENT_VARIABLE = "NO_MISTAKES_GATE"
SECONDMATE = ".fm-secondmate-home"


def is_bystander(home: Home, folder: str, checkout: str = "") -> bool:
    """Is this a crewmate or a no-mistakes gate agent, by its own folder or the `checkout` whose script it runs?"""
    files, environ = home.files, home.system.environ
    heeds_gate = environ.get("FM_GATE_REFUSE_BYPASS") != "1"
    if heeds_gate and GATE_AGENT_VARIABLE in environ:
        return True
    # fmlock's own checkout is no crewmate's worktree, and FM_HOME alone does not prove that there is a firstmate.
    by_script = checkout if checkout and files.real_path(checkout) != files.real_path(PACKAGE_PARENT) else ""
    by_folder = folder if files.exists(os.path.join(home.path, "AGENTS.md")) else ""
    for each in filter(None, (by_script, by_folder)):
        if not ((found := Checkout.around(files, each)) and found.is_linked):
            continue
        if heeds_gate and "/.no-mistakes/repos/" in found.common_dir:
            return True
        if found.root == files.real_path(home.path) and each != by_script:
            # A secondmate loads the main checkout's hooks, but fmlock stays out until it is set up too.
            if (
                layout.has_signs(files, worktrees.main_root(home.system, found) or found.root)
                and not home.layout.is_beside
            ):
                return True
        elif not _is_secondmate(files, found.root):
            return True
    return False


def _is_secondmate(files: Files, root: str) -> bool:
    """Does this checkout have a valid marker file that makes it a secondmate's home?"""
    found = files.info(marker := os.path.join(root, SECONDMATE))
    line = (files.read_part(marker, 0, 256) or b"").partition(b"\n")[0] if found and found.kind == FILE else b""
    return line.translate(None, b" \t\r").translate(bytes.maketrans(b"._-", b"aaa")).isalnum()


def state_folders(home: Home) -> list[str]:
    """The home's state directory, and that of each of its berths."""
    berths = os.path.join(home.state.root, "berths")
    return [home.state.root, *(os.path.join(berths, name) for name in home.files.names(berths))]


def task_at(home: Home, folder: str) -> str:
    """The path, less its `.meta`, of firstmate's task whose worktree this folder is in. Empty if there is none."""
    files, real = home.files, home.files.real_path(folder)
    for state in state_folders(home):
        with IfReachable():
            for meta in (os.path.join(state, name) for name in files.names(state) if name.endswith(META)):
                lines = os.fsdecode(files.read_part(meta, 0, META_BYTES) or b"").splitlines()
                places = [line.partition("=")[2] for line in lines if line.startswith("worktree=/")]
                if any(is_within(real, files.real_path(each)) for each in places):
                    return files.real_path(meta).removesuffix(META)
    return ""


def has_work(home: Home) -> bool:
    """Does firstmate have a task or a wake of its own here? After `init --firstmate`, those are not among fmlock's."""
    if not home.layout.is_beside:
        return False
    queue = home.files.info(home.state.firstmate_queue)
    return bool(queue and queue.size) or any(name.endswith(META) for name in home.files.names(home.state.root))


def own_home(system: System, places: dict[str, str], start: str, checkout: str) -> Home:
    """Locate a hook's home. A bystander's variables name firstmate's home, so it gets its own project or NoHome."""
    home = locate(system, places, start=start)
    if places or not (home.layout.is_shared and is_bystander(home, start, checkout)):
        return home
    # Its worktree may be a project in its own right.
    if checkout or (own := locate(system, start=start, environ={})).path == home.files.real_path(home.path):
        raise NoHome(start)
    return own
