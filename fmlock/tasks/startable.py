"""Whether a task's command can start. One that cannot is refused at once, not reported a turn later."""

import os
import re
import shlex
import shutil
import sys
from collections.abc import Callable, Sequence

from fmlock.core.text import one_line
from fmlock.errors import Misuse
from fmlock.system import quoting, windows_programs

_BUILT_INS = ("cd", "source", ".", "export", "exec", "eval", "for", "while", "until", "if", "set", "ulimit", "time")
_OPERATORS = ("&&", "||", "|", ";", ">", ">>", "<", "2>&1", "&")


class CannotStart(Misuse):
    """A task's command cannot be run, so no task was started."""

    exit_status = 127  # as a shell exits for a command that is not found


def require(command: Sequence[str], search_path: str) -> None:
    """Raise CannotStart, with the reason, unless the command's program exists and can be executed."""
    program, hint = command[0], ""
    if found := _find(program, search_path):
        reason = _fault_on_windows([found, *command[1:]]) if sys.platform == "win32" else _fault_in(found)
    elif os.path.dirname(program) and os.path.exists(program):
        reason = "it is a folder" if os.path.isdir(program) else "it is not executable"
    else:
        reason = "there is no such program"
        first = program.split()[0] if program.strip() else ""
        is_missing_path = os.path.dirname(first) and "=" not in first and not os.path.exists(first)
        if program in _BUILT_INS or (re.search(r"[\s;&|<>$(]|^\w+=", program) and not is_missing_path):
            shell = "cmd /c" if sys.platform == "win32" and not _find("sh", search_path) else "sh -c"
            script = _as_script(command, shlex.quote if shell == "sh -c" else quoting.quote)
            hint = f"For shell syntax, use: fmlock run -- {shell} {quoting.quote(script)}"
    if reason:
        raise CannotStart(f"cannot run {one_line(program)!r}: {reason}, so nothing was started", hint)


def _find(program: str, search_path: str) -> str | None:
    if sys.platform == "win32":
        return windows_programs.find(program, search_path)
    return shutil.which(program, path=search_path) if program else None


def _as_script(command: Sequence[str], quote: Callable[[str], str]) -> str:
    """Join the command into the shell script that its author probably meant, for a hint."""
    if len(command) == 1:
        return command[0]
    return " ".join(_as_word(word, quote) for word in command)


def _as_word(word: str, quote: Callable[[str], str]) -> str:
    """Quote one word for a shell, leaving operators, globs and the name of an assignment bare."""
    if word in _OPERATORS or re.fullmatch(r"[\w./*?-]+", word):
        return word
    name = match[0] if (match := re.match(r"\w+=", word)) else ""
    return name + quote(word.removeprefix(name))


def _fault_on_windows(command: Sequence[str]) -> str:
    """Why Windows could not start this command. Empty if it could."""
    try:
        windows_programs.prepare(command, {})
    except OSError as error:
        return str(error.strerror)
    return ""


def _fault_in(path: str) -> str:
    """Why this executable file could not start, going by its first line. Empty if nothing is wrong."""
    try:
        with open(path, "rb") as file:
            first = file.readline(256)
    except OSError:
        return ""  # a file can be executable without being readable
    if not first.startswith(b"#!"):
        return "" if b"\0" in first or first[:2] in (b"\x7fE", b"MZ") else "it has no #! line"
    interpreter = os.fsdecode(first[2:].rstrip(b"\n").replace(b"\t", b" ").strip(b" ").partition(b" ")[0])
    if interpreter.endswith("\r"):
        return "its #! line ends in a Windows line end"
    return "" if os.path.exists(interpreter) else f"its interpreter {one_line(interpreter)} is missing"
