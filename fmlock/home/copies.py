"""Telling a copy of a home from the home itself. A copy is new and free, and inherits nothing that is live.

Mistaking a home for a copy would admit a second writer, so a copy must be proven. A rename and a bind mount keep the
folder's identity. A view through another file system, as from a virtual machine, has another identity and is still no
copy.
"""

import os

from fmlock.core.lockfiles import LockRecord, StateSite
from fmlock.errors import StateError
from fmlock.home.state_dir import StateDir
from fmlock.system.files import Files
from fmlock.system.machine import System


def site_of(system: System, state: StateDir) -> StateSite:
    """The state directory's present identity and real path, with this boot's id, as the lock records them."""
    root, files = state.root, system.files
    return StateSite(files.identity(root), files.real_path(root), system.processes.place.boot)


def is_copy(system: System, state: StateDir, record: LockRecord | None = None) -> bool:
    """Is this state directory provably a copy of the one in which its lock record was written?"""
    record = record or system.files.read_record(state.binding, LockRecord)
    if record is None or record.site is None:
        return False
    there, here = record.site, site_of(system, state)
    if here.identity == there.identity or here.path == there.path:
        return False
    device, _, inode = there.identity.partition(":")
    if here.boot and here.boot == there.boot and here.identity.startswith(device + ":"):
        return True
    try:
        original = system.files.identity(there.path)
    except StateError:
        return False
    return original != here.identity and original.endswith(":" + inode)  # a reboot may renumber the device


def clear_live_state(files: Files, state: StateDir) -> None:
    """Remove the live state that a copy got from its original. Needs the mutex. Finished tasks stay to be read.

    The lock record goes last, so that a copy which was cleared in part is still recognised as a copy.
    """
    kept = (state.mutex, state.ignore, state.clean_guard, state.finished, state.runs, state.away, state.binding)
    runners = [os.path.join(state.runs, name) for name in files.names(state.runs) if name.endswith(".runner")]
    paths = (os.path.join(state.root, name) for name in files.names(state.root))
    for path in [*runners, *(path for path in paths if path not in kept and state.names(path)), state.binding]:
        files.remove_tree(path)
