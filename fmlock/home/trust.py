"""Approval of the commands in a home's settings.

The file comes with a clone and an agent can edit it, while hooks run outside the agent's sandbox. So the
approval is a hash in the user's own state folder. It covers the commands alone: a new comment needs none.
"""

import os

from fmlock.core.codec import to_json
from fmlock.errors import Misuse, StateError
from fmlock.home import Home
from fmlock.home.settings import Settings
from fmlock.system.user_state import user_state_folder


def commands(settings: Settings) -> list[tuple[str, tuple[str, ...]]]:
    """Everything that the settings would run, each with what it is for."""
    listed: list[tuple[str, tuple[str, ...]]] = [("startup", step.command) for step in settings.startup]
    listed += [("network, mutating" if step.mutates else "network", step.command) for step in settings.network]
    return listed + [entry for entry in (("watcher", settings.watcher), ("notify", settings.notify)) if entry[1]]


def is_approved(home: Home) -> bool:
    """True as well when there is nothing to run."""
    try:
        return not commands(home.settings) or home.files.read(_approval(home), 8192) == _content(home)
    except (StateError, Misuse):
        return False


def approve(home: Home) -> None:
    """Approves the settings as `home` has read them, and so as they were shown."""
    home.files.make_directory(os.path.dirname(_approval(home)))
    home.files.publish(_approval(home), _content(home))


def revoke(home: Home) -> None:
    home.files.remove(_approval(home))


def _hash(data: bytes) -> str:
    import hashlib  # most projects have no command, and their session start is spared it

    return hashlib.sha256(data).hexdigest()


def _content(home: Home) -> bytes:
    digest = _hash(to_json(commands(home.settings)).encode())
    return digest.encode() + b" " + os.fsencode(home.files.real_path(home.path)) + b"\n"


def _approval(home: Home) -> str:
    name = _hash(os.fsencode(home.files.real_path(home.path)))
    return os.path.join(user_state_folder(home.system.environ), "trusted", name)
