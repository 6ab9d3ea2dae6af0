"""Quoting a command that a person or a model is told to type. Never for one that fmlock runs or parses.

On Windows the shell may be Git Bash, PowerShell or cmd.exe. All three read forward slashes and double quotes alike.
"""

import os
import re
import shlex
import sys
from collections.abc import Iterable
from contextlib import suppress


def quote(word: str) -> str:
    return for_windows(word) if sys.platform == "win32" else shlex.quote(word)


def join(words: Iterable[str]) -> str:
    return " ".join(map(quote, words))


def command(argv: Iterable[str]) -> str:
    """Quote a whole command line. Unlike `join`, it treats the first word as the program."""
    return command_for_windows(argv) if sys.platform == "win32" else shlex.join(argv)


def nearer(path: str, start: str) -> str:
    """The shorter way to name `path` from the folder `start`."""
    with suppress(ValueError):  # they are on different drives
        return min(path, os.path.relpath(path, start).replace(os.sep, "/"), key=len)
    return path


def for_windows(word: str) -> str:
    """Quote one word so that, where possible, all three of Windows's shells read it alike."""
    if re.match(r"[A-Za-z]:\\|\\\\\w", word):
        word = word.replace("\\", "/")
    if re.fullmatch(r"[\w+:./-]+", word):
        return word
    # Where no quoting suits all three, Git Bash's is used, which PowerShell shares but for a quote in the word.
    return shlex.quote(word) if re.search(r'["$`]|\\(\\|\Z)', word) else f'"{word}"'


def command_for_windows(argv: Iterable[str]) -> str:
    # PowerShell takes a line that starts with a quote for a string, so the quote opens after the drive.
    return re.sub(r"""^(["'])([A-Za-z]:/)""", r"\2\1", " ".join(map(for_windows, argv)))
