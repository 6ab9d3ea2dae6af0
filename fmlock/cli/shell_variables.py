"""`fmlock env` without loading click or the lock, since it runs before each of an agent's shell commands."""

import os
import sys

from fmlock.core.codec import dumps
from fmlock.errors import FmlockError
from fmlock.home.locate import locate
from fmlock.system.machine import System
from fmlock.worktrees.isolation import agent_shell


def print_variables(places: dict[str, str], system: System | None, *, as_json: bool, undoable: bool) -> int:
    """Print the worktree's environment variables, as shell commands or JSON.

    Never fails: the command that follows has to run whatever state the project is in.
    """
    try:
        # Go by the working directory and ignore FM_HOME, which may name the checkout where the agent started.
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
    """The shell command that exports the variable, or unsets it if `value` is None."""
    if value is None:
        return f"unset {name}\n"
    if name == "PATH" and sys.platform == "win32":
        value = ":".join(map(_for_git_bash, value.split(os.pathsep)))
    return f"export {name}={_quoted(value)}\n"


def _quoted(text: str) -> str:
    return "'" + text.replace("'", "'\\''") + "'"


def _for_git_bash(folder: str) -> str:
    """Rewrite a Windows folder for Git Bash's PATH. That is divided by colons, so `C:/x` becomes `/c/x`."""
    folder = folder.replace("\\", "/")
    return f"/{folder[0].lower()}{folder[2:]}" if folder[1:2] == ":" else folder
