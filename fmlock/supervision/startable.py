"""Whether a task's command can start. One that cannot is refused at once, not reported a turn later."""

import os
import re
import shlex
import shutil
from collections.abc import Sequence

from fmlock.core.text import one_line
from fmlock.errors import Misuse

_BUILT_INS = ("cd", "source", ".", "export", "exec", "eval", "for", "while", "until", "if", "set", "ulimit", "time")
_OPERATORS = ("&&", "||", "|", ";", ">", ">>", "<", "2>&1", "&")


class CannotStart(Misuse):
    exit_status = 127  # as a shell says it


def require(command: Sequence[str], search_path: str) -> None:
    program, hint = command[0], ""
    found = shutil.which(program, path=search_path) if program else None
    if found:
        reason = _fault_in(found)
    elif os.path.dirname(program) and os.path.exists(program):
        reason = "it is a folder" if os.path.isdir(program) else "it is not executable"
    else:
        reason = "there is no such program"
        first = program.split()[0] if program.strip() else ""
        is_missing_path = os.path.dirname(first) and "=" not in first and not os.path.exists(first)
        if program in _BUILT_INS or (re.search(r"[\s;&|<>$(]|^\w+=", program) and not is_missing_path):
            hint = f"For shell syntax, use: fmlock run -- sh -c {shlex.quote(_as_script(command))}"
    if reason:
        raise CannotStart(f"cannot run {one_line(program)!r}: {reason}, so nothing was started", hint)


def _as_script(command: Sequence[str]) -> str:
    if len(command) == 1:
        return command[0]
    return " ".join(map(_as_word, command))


def _as_word(word: str) -> str:
    if word in _OPERATORS or re.fullmatch(r"[\w./*?-]+", word):
        return word
    name = match[0] if (match := re.match(r"\w+=", word)) else ""
    return name + shlex.quote(word.removeprefix(name))


def _fault_in(path: str) -> str:
    try:
        with open(path, "rb") as file:
            first = file.readline(256)
    except OSError:
        return ""  # it may be run without being read
    if not first.startswith(b"#!"):
        return "" if b"\0" in first or first[:2] in (b"\x7fE", b"MZ") or os.name == "nt" else "it has no #! line"
    interpreter = os.fsdecode(first[2:].rstrip(b"\n").replace(b"\t", b" ").strip(b" ").partition(b" ")[0])
    if interpreter.endswith("\r"):
        return "its #! line ends in a Windows line end"
    return "" if os.path.exists(interpreter) else f"its interpreter {one_line(interpreter)} is missing"
