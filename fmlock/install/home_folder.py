"""Taking `.fmlock/` away again."""

import os

from fmlock.core.lockfiles import FREE
from fmlock.core.values import DEAD
from fmlock.home import FOLDER, Home
from fmlock.install.changes import remove_if_empty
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
