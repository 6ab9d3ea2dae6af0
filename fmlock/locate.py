"""Finding the home. Only entry points call this; everything else is handed the result."""

from fmlock.errors import NoHome
from fmlock.lock.home import FOLDER, Home
from fmlock.lock.state_dir import StateDir
from fmlock.system import System
from fmlock.system.files import DIRECTORY
from fmlock.system.lean_os import os


def own_state(home: str) -> StateDir:
    return StateDir(os.path.join(home, FOLDER, "state"))


def locate(system: System, *, home: str | None = None, state_dir: str | None = None, start: str | None = None) -> Home:
    """The home named by the arguments, else by firstmate's variables, else the nearest at or above `start`."""

    def absolute(path: str) -> str:
        return os.path.normpath(path if os.path.isabs(path) else os.path.join(system.working_directory(), path))

    if home and not state_dir:
        path = absolute(home)
        if not _is_directory(system, path):
            raise NoHome(path)
        return Home(path, own_state(path), system)

    start = start or system.working_directory()
    named_home = home or system.environ.get("FM_HOME")
    root = state_dir or system.environ.get("FM_STATE_OVERRIDE") or (named_home and os.path.join(named_home, "state"))
    if root:
        state = StateDir(absolute(root))
        above = os.path.dirname(state.root)
        beside = os.path.dirname(above) if os.path.basename(above) == FOLDER else None
        path = absolute(named_home) if named_home else beside or nearest_home(system, start) or above
        return Home(path, state, system, from_firstmate=not state_dir)

    nearest = nearest_home(system, start)
    if nearest is None:
        raise NoHome(start)
    return Home(nearest, own_state(nearest), system)


def nearest_home(system: System, start: str) -> str | None:
    path = system.files.real_path(start)
    while not _is_directory(system, os.path.join(path, FOLDER)):
        parent = os.path.dirname(path)
        # A worktree nested in a home is a place of its own.
        if parent == path or system.files.info(os.path.join(path, ".git")):
            return None
        path = parent
    return path


def _is_directory(system: System, path: str) -> bool:
    found = system.files.info(path, follow=True)
    return found is not None and found.kind == DIRECTORY
