"""Putting commands together as one line for the shell that runs settings: sh, or on Windows cmd.exe."""

import re
import shlex
import sys
from collections.abc import Iterable

from fmlock.recipes.sources import Folder


def line(commands: Iterable[str]) -> str:
    """Join commands with `&&`, leaving out empty and repeated ones."""
    return " && ".join(dict.fromkeys(filter(None, commands)))


def quote(word: str) -> str:
    if sys.platform != "win32":
        return shlex.quote(word)
    if re.fullmatch(r"[\w./-]+", word):
        return word
    # No quoting hides these from cmd.exe. Python's requirements take either kind of quote.
    return '"' + word.replace('"', "'").replace("%", "") + '"'


def with_flag(name: str, command: str) -> str:
    """The command, with this variable set to `true`."""
    return f'set "{name}=true" && {command}' if sys.platform == "win32" else f"{name}=true {command}"


def quoted_path(path: str) -> str:
    """Quote a path, with `./` before one that a program would take for an option."""
    return quote(f"./{path}" if path.startswith("-") else path)


def within(here: Folder, there: Folder, commands: Iterable[str]) -> str:
    """A shell line, to be run in `here`, that runs the commands in `there`."""
    text = line(commands)
    if not text or here.path == there.path:
        return text
    way = quoted_path(here.way_to(there))
    return f"pushd {way} && {text} && popd" if sys.platform == "win32" else f"(cd {way} && {text})"
