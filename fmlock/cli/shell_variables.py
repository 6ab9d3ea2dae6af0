"""`env` without loading click or the lock, since it runs before each of an agent's shell commands."""

import os
import sys

from fmlock.core.codec import dumps
from fmlock.errors import FmlockError
from fmlock.home.locate import locate
from fmlock.system.machine import System
from fmlock.worktrees.isolation import agent_shell


def print_variables(places: dict[str, str], system: System | None, *, as_json: bool, undoable: bool) -> int:
    """Never fails: the command that follows has to run whatever state the project is in."""
    try:
        # The folder decides. An FM_HOME may name the checkout in which the agent was started.
        changes = agent_shell.changes(locate(system or System(), places, environ={}))
    except (FmlockError, OSError, ValueError):
        changes = {}
    text = dumps(changes) + "\n" if as_json else _commands(changes)
    if undoable and changes and not as_json:
        text += f"fmlock_undo={_quoted(_commands({name: os.environ.get(name) for name in changes}))}\n"
    if sys.stdout:
        sys.stdout.buffer.write(os.fsencode(text))  # a path need not be UTF-8
    return 0


def _commands(changes: agent_shell.Changes) -> str:
    return "".join(_line(name, value) for name, value in changes.items())


def _line(name: str, value: str | None) -> str:
    if value is None:
        return f"unset {name}\n"
    if name == "PATH" and sys.platform == "win32":
        value = ":".join(map(_for_git_bash, value.split(os.pathsep)))
    return f"export {name}={_quoted(value)}\n"


def _quoted(text: str) -> str:
    return "'" + text.replace("'", "'\\''") + "'"


def _for_git_bash(folder: str) -> str:
    """Its PATH is divided by colons, so a drive is written as a folder."""
    folder = folder.replace("\\", "/")
    return f"/{folder[0].lower()}{folder[2:]}" if folder[1:2] == ":" else folder
