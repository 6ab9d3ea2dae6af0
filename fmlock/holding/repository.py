"""Where named locks are kept."""

import os

from fmlock.gate.territory import PATH_LIMIT, checkout_of, git_directory_of
from fmlock.lock.home import Home
from fmlock.lock.state_dir import StateDir
from fmlock.system.files import Files


def shared_state(files: Files, directory: str) -> StateDir | None:
    """The state that all worktrees of the repository around `directory` share. None outside git."""
    checkout = checkout_of(files, files.real_path(directory))
    own = checkout and git_directory_of(files, checkout)
    if not (own and files.info(own)):
        return None
    common = os.fsdecode(files.read(os.path.join(own, "commondir"), PATH_LIMIT) or b"").rstrip("\r\n")
    return StateDir(os.path.join(files.real_path(os.path.join(own, common)), "fmlock"))


def named_lock_state(home: Home) -> StateDir:
    return shared_state(home.files, home.path) or home.state
