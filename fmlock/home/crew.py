"""The agents that firstmate starts. They inherit its variables and may load its hooks, and are not its session."""

import os

from fmlock.home import Home, is_beside_firstmate
from fmlock.home.locate import is_within
from fmlock.home.state_dir import META
from fmlock.system.files import FILE, Files, IfReachable
from fmlock.system.git import Checkout
from fmlock.system.own_command import PACKAGE_PARENT

SECONDMATE = ".fm-secondmate-home"
_META_BYTES = 16 * 1024


def is_bystander(home: Home, folder: str, checkout: str = "") -> bool:
    """Is this a crewmate or a no-mistakes gate agent, by its own folder or the `checkout` whose script it runs?"""
    files, environ = home.files, home.system.environ
    heeds_gate = environ.get("FM_GATE_REFUSE_BYPASS") != "1"
    if heeds_gate and "NO_MISTAKES_GATE" in environ:
        return True
    # fmlock's own checkout is nobody's crew, and FM_HOME alone does not say that there is a firstmate.
    by_script = checkout if checkout and files.real_path(checkout) != files.real_path(PACKAGE_PARENT) else ""
    by_folder = folder if files.exists(os.path.join(home.path, "AGENTS.md")) else ""
    for each in filter(None, (by_script, by_folder)):
        if not ((found := Checkout.around(files, each)) and found.is_linked):
            continue
        if heeds_gate and "/.no-mistakes/repos/" in found.common_dir:
            return True
        if found.root == files.real_path(home.path) and each is not by_script:
            # A secondmate loads the main checkout's hooks, and is firstmate's alone until it is set up too.
            if is_beside_firstmate(files, found.repository) and not home.state.beside_firstmate:
                return True
        elif not _is_secondmate(files, found.root):
            return True
    return False


def _is_secondmate(files: Files, root: str) -> bool:
    found = files.info(marker := os.path.join(root, SECONDMATE))
    line = (files.read_part(marker, 0, 256) or b"").partition(b"\n")[0] if found and found.kind == FILE else b""
    return line.translate(None, b" \t\r").translate(bytes.maketrans(b"._-", b"aaa")).isalnum()


def is_crew(home: Home, folder: str) -> bool:
    """Does one of firstmate's tasks, here or in a berth, have the worktree that this folder is in?"""
    files, real = home.files, home.files.real_path(folder)
    berths = os.path.join(home.state.root, "berths")
    for state in (home.state.root, *(os.path.join(berths, name) for name in files.names(berths))):
        with IfReachable():
            for name in (each for each in files.names(state) if each.endswith(META)):
                lines = os.fsdecode(files.read_part(os.path.join(state, name), 0, _META_BYTES) or b"").splitlines()
                places = [line.partition("=")[2] for line in lines if line.startswith("worktree=/")]
                if any(is_within(real, files.real_path(each)) for each in places):
                    return True
    return False
