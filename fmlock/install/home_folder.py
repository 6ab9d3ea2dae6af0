"""Taking `.fmlock/` away again."""

import os

from fmlock.core.findings import OK, Finding
from fmlock.core.lockfiles import FREE
from fmlock.core.values import DEAD
from fmlock.home import FOLDER, Home, index
from fmlock.home.checkouts import others_of
from fmlock.home.locate import own_state
from fmlock.install.changes import remove_if_empty
from fmlock.install.plan import Plan
from fmlock.lock.reading import read_lock
from fmlock.supervision import activity


def why_in_use(home: Home) -> str:
    view = read_lock(home)
    if view.kind != FREE and view.liveness != DEAD:
        return f"pid {view.pid} owns the project" if view.pid else "its lock is damaged, and may have a live owner"
    return "tasks or wakes are in flight" if activity.any_work(home) else ""


def remove(home: Home) -> None:
    """Only files that fmlock names, and only while nobody uses them."""
    state, folders = home.state, [os.path.join(home.path, FOLDER)]
    if os.path.isdir(state.root) and not os.path.islink(state.root):
        with home.mutex():
            if why_in_use(home):
                return
            ours: list[str] = []
            for folder, _, names in os.walk(state.root):
                folders.append(folder)
                ours += filter(state.names, (os.path.join(folder, name) for name in names))
            # The mutex goes last: whoever then makes a new one finds nothing left to be removed.
            for path in sorted(ours, key=lambda path: path == state.mutex):
                home.files.remove(path)
    remove_if_empty(folders)
    index.drop(home)


def remove_from_other_checkouts(home: Home) -> list[Finding]:
    """Unless `init` was run in one of them, they were homes only through this one. Any that stays keeps all so."""
    system = home.system
    others = [Home(path, own_state(path), system) for path in others_of(home.files, home.path)]
    others = [each for each in others if os.path.isdir(os.path.join(each.path, FOLDER))]
    if any(Plan(system, each.path, user=False).agents for each in others):
        return []
    for other in others:
        remove(other)
    message = "kept, since it is in use or holds a config.toml, so this is still an fmlock project"
    kept = filter(os.path.isdir, (os.path.join(each.path, FOLDER) for each in others))
    return [Finding(OK, folder, message) for folder in kept]
