"""Finding the home: the one answer for hooks, commands, the gate and the library."""

import os
from collections.abc import Mapping

from fmlock.errors import NoHome
from fmlock.firstmate import layout
from fmlock.git.checkout import Checkout
from fmlock.home import FOLDER, OWN_STATE, Home, index
from fmlock.home.checkouts import inherited_home
from fmlock.home.state_dir import StateDir
from fmlock.system.files import DIRECTORY, IfReachable
from fmlock.system.machine import System


def own_state(home: str) -> StateDir:
    """The usual state directory of the home at this path: `.fmlock/state`."""
    return StateDir(os.path.join(home, OWN_STATE))


def locate(
    system: System,
    places: Mapping[str, str] | None = None,
    *,
    start: str | None = None,
    cwd: str = "",
    environ: Mapping[str, str] | None = None,
) -> Home:
    """The home named by `places`, else by firstmate's variables, else the nearest at or above `start`.

    `places` holds `--home` and `--state-dir`. `cwd` and `environ` are by default this process's.
    """
    home, state_dir = map((places or {}).get, ("home", "state_dir"))
    environ = system.environ if environ is None else environ

    def absolute(path: str) -> str:
        return os.path.normpath(path if os.path.isabs(path) else os.path.join(cwd or system.working_directory(), path))

    if home and not state_dir:
        path = absolute(home)
        if not _is_directory(system, path):
            raise NoHome(path)
        return Home(path, own_state(path), system)

    start = start or cwd or system.working_directory()
    inherited_home, inherited_state = map(environ.get, layout.VARIABLES)
    named_home = home or inherited_home
    root = state_dir or inherited_state or (named_home and os.path.join(named_home, layout.STATE))
    if root:
        state = StateDir(absolute(root), layout=layout.ALONE if state_dir else layout.NAMED)
        above = os.path.dirname(state.root)
        beside = os.path.dirname(above) if os.path.basename(above) == FOLDER else None
        path = absolute(named_home) if named_home else beside or _nearest(system, start) or above
        return Home(path, state, system)

    nearest = _nearest(system, start)
    if nearest is None:
        raise NoHome(start)
    return Home(nearest, own_state(nearest), system)


def _nearest(system: System, start: str, *, seen_from: str | None = None) -> str | None:
    """The path of the nearest home at or above `start`, even one whose `.fmlock/` was deleted under its owner.

    A clone inside a home is not part of that home, unless it is `seen_from` a folder outside the clone.
    """
    passed: list[str] = []
    if marked := _nearest_marked(system, start, seen_from, passed):
        return marked
    if beside := next((each for each in passed if layout.has_signs(system.files, each)), None):
        return beside
    wiped = index.find_live_owner(system, [Home(each, own_state(each), system) for each in passed])
    return wiped[0].path if wiped else None


def _nearest_marked(system: System, start: str, seen_from: str | None, passed: list[str]) -> str | None:
    """The nearest folder at or above `start` that has `.fmlock/`, here or in another checkout.

    Each folder that was found to have none of its own is appended to `passed`.
    """
    files = system.files
    path = start = files.real_path(start)
    while not _is_directory(system, os.path.join(path, FOLDER)):
        passed.append(path)
        # The state directory only looks like a repository.
        if files.info(os.path.join(path, ".git")) and os.path.basename(os.path.dirname(path)) != FOLDER:
            if (checkout := Checkout.around(files, path)) is None:
                return None
            if home := inherited_home(system, checkout, start):
                return home
            from_outside = seen_from is not None and not checkout.is_linked and not is_within(seen_from, path)
            if not (from_outside or checkout.is_submodule(files)):
                return None
        if (parent := os.path.dirname(path)) == path:
            return None
        path = parent
    return path


def is_within(path: str, folder: str) -> bool:
    return path == folder or path.startswith(os.path.join(folder, ""))


class Homes:
    """Finds and caches the home of each path, for a session whose own home is `own`.

    Options or variables may have named `own`, so it need not have a `.fmlock/`.
    """

    def __init__(self, system: System, own: Home | None, started_in: str | None = None) -> None:
        self.system, self.own, self._started_in = system, own, started_in
        self._own_path = system.files.real_path(own.path) if own else ""
        self._found: dict[str, Home | None] = {self._own_path: own}

    def around(self, real: str) -> Home | None:
        """The home of a path without links, which need not exist. The same home is always the same object."""
        if real not in self._found:
            path = ""
            with IfReachable():
                path = _nearest(self.system, real, seen_from=self._started_in) or ""
            unmarked = self.own and self.own.state.root != own_state(self.own.path).root
            if unmarked and is_within(real, self._own_path) and len(path) < len(self._own_path):
                path = self._own_path
            if path and path not in self._found:
                self._found[path] = Home(path, own_state(path), self.system)
            self._found[real] = self._found[path] if path else None
        return self._found[real]

    def is_other(self, real: str) -> bool:
        """Is this path in a home other than the session's own?"""
        return self.around(real) not in (None, self.own)


def _is_directory(system: System, path: str) -> bool:
    found = system.files.info(path, follow=True)
    return found is not None and found.kind == DIRECTORY
