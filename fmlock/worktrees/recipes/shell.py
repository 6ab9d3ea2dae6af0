"""Putting commands together as one shell line."""

import shlex
from collections.abc import Iterable

from fmlock.worktrees.recipes.sources import Folder


def line(commands: Iterable[str]) -> str:
    return " && ".join(dict.fromkeys(filter(None, commands)))


def quoted_path(path: str) -> str:
    """No program takes it for an option."""
    return shlex.quote(f"./{path}" if path.startswith("-") else path)


def within(here: Folder, there: Folder, commands: Iterable[str]) -> str:
    """A command for `here` that runs these `there`."""
    text = line(commands)
    if not text or here.path == there.path:
        return text
    return f"(cd {quoted_path(here.way_to(there))} && {text})"
