"""Telling a copy of a home from the home itself. A copy is new and free, and inherits nothing that is live.

Taking a home for a copy would admit a second writer, so that needs proof. A rename and a bind mount keep the folder's
identity; a view through another file system, as from a virtual machine, has another and is still no copy.
"""

import os

from fmlock.core.lockfiles import Record, Site
from fmlock.errors import StateError
from fmlock.home import Home, LockedHome
from fmlock.system.files import DIRECTORY


def site_of(home: Home) -> Site:
    root = home.state.root
    return Site(home.files.identity(root), home.files.real_path(root), home.system.processes.place.boot)


def is_copy(home: Home, record: Record | None = None) -> bool:
    record = record or home.files.read_record(home.state.record, Record)
    if record is None or record.site is None:
        return False
    there, here = record.site, site_of(home)
    if here.identity == there.identity or here.path == there.path:
        return False
    device, _, inode = there.identity.partition(":")
    if here.boot and here.boot == there.boot and here.identity.startswith(device + ":"):
        return True
    try:
        original = home.files.identity(there.path)
    except StateError:
        return False
    return original != here.identity and original.endswith(":" + inode)  # a reboot may renumber the device


def disown(home: LockedHome) -> None:
    """The record goes last, so that a copy which was cleared in part is still one. Finished tasks stay to be read."""
    state = home.state
    kept = (state.mutex, state.ignore, state.shelter, state.finished, state.told, state.runs, state.away, state.record)
    runners = [os.path.join(state.runs, name) for name in home.files.names(state.runs) if name.endswith(".runner")]
    paths = (os.path.join(state.root, name) for name in home.files.names(state.root))
    for path in [*runners, *(path for path in paths if path not in kept and state.names(path)), state.record]:
        _remove(home, path)


def _remove(home: LockedHome, path: str) -> None:
    if (found := home.files.info(path)) and found.kind == DIRECTORY:
        for name in home.files.names(path):
            _remove(home, os.path.join(path, name))
    else:
        home.files.remove(path)
