"""What launcher.exe runs, on the interpreter itself, which outlives a virtual environment.

`init` copies this into the launcher, with the source of `windows_paths` in place of its import, and a call of `main`.
"""

import json
import os
import re
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any

from fmlock.system.windows_paths import joined, plain

Facts = dict[str, Any]


def main(facts: Facts, arguments: list[str]) -> int:
    if not arguments:  # a host that drops a hook's arguments still sends the payload
        return 0
    if all(os.path.exists(facts[name]) for name in ("PYTHON", "LIBRARY", "ENTRY")):
        return _run(facts, arguments)
    if arguments[0] != "hook":
        sys.stderr.buffer.write(f"{facts['GONE']}\n".encode())
        return 127
    answers = {}
    with suppress(ValueError, OSError):
        answers = _answers(facts, arguments, json.load(sys.stdin.buffer))
    agent = "".join(arguments[arguments.index("--agent") + 1 :][:1]) if "--agent" in arguments else ""
    text, status = answers.get(agent) or answers.get("") or ("", 0)
    sys.stdout.buffer.write(text.encode())
    return int(status)


def base_of(prefix: str) -> str:
    """The folder of the interpreter that a virtual environment was made from. Empty if this is none."""
    with suppress(OSError):
        found = re.search(rb"(?m)^home *=(.*)", Path(prefix, "pyvenv.cfg").read_bytes())
        return found[1].strip().decode("utf-8", "replace") if found else ""
    return ""


def _run(facts: Facts, arguments: list[str]) -> int:
    python, _, _, code, folder = command = facts["COMMAND"]
    if base_of(facts["PREFIX"]) != facts["BASE"]:  # it was made again, with another Python
        import subprocess  # noqa: PLC0415 - slow to load

        return subprocess.call([*command, *arguments])
    # In this process, so that a harness which ends the hook ends all of it. `site` finds the environment by these.
    sys.executable, sys.argv = python, ["-c", folder, *arguments]
    if sys.version_info >= (3, 14):
        sys.prefix = sys.exec_prefix = facts["PREFIX"]
    exec(code, {})
    return 0


def _answers(facts: Facts, arguments: list[str], payload: object) -> dict[str, tuple[str, int]]:
    """By agent. A write in a project is denied, since nothing can tell who owns that. All else goes on."""

    def texts(kind: str) -> list[str]:
        return _texts(payload, facts[kind].split("|"))

    here = joined(os.getcwd(), "".join(_texts(payload, ["cwd"])[:1]), os.environ)
    if "session-start" in arguments or "turn-end" in arguments:
        return facts["NOTICE"] if _is_in_project(here) else {}
    if "pre-tool" not in arguments or set(texts("TOOL_FIELDS")).isdisjoint(facts["TOOLS"].split("|")):
        return {}
    commands = map(_as_on_posix, texts("TEXT_FIELDS"))
    if any(re.search(facts["REPAIR"], json.dumps({"command": each}, ensure_ascii=False)) for each in commands):
        return {}
    named = (word for text in texts("TEXT_FIELDS") for word in re.findall(r"""'[^']*'|"[^"]*"|[^\s=<>;&|()]+""", text))
    places = texts("PATH_FIELDS") or [".", *texts("FOLDER_FIELDS"), *(word.strip("'\"") for word in named)]
    return facts["DENIAL"] if any(_is_in_project(joined(here, each, os.environ)) for each in set(places)) else {}


def _as_on_posix(command: str) -> str:
    """The repair's pattern knows only those spellings."""
    command = re.sub(r"\.exe\b", "", command).replace("\\", "/").replace('"', "'")
    command = re.sub(r"(^|;|&&) *& *(?=')", r"\1", command)  # PowerShell's call of a quoted program
    return re.sub(r"\b([A-Za-z]:/)'", r"'\1", command)  # fmlock's own advice opens its quote after the drive


def _texts(value: object, names: list[str]) -> list[str]:
    """Of the fields with these names, the outer ones first."""
    fields = value if isinstance(value, dict) else {}
    inner = (text for each in fields.values() for text in _texts(each, names))
    return [*(text for name in names if isinstance(text := fields.get(name), str)), *inner]


def _is_in_project(place: str) -> bool:
    real = plain(os.path.realpath(plain(place.replace("\0", ""), os.environ)), os.environ)
    for folder in (Path(real), *Path(real).parents):
        if os.path.isdir(folder / ".fmlock"):
            return True
        if os.path.isfile(marker := folder / ".git"):  # a linked worktree, or a submodule
            main = re.match(r"gitdir: (.*)/\.git/worktrees/", os.fsdecode(marker.read_bytes()))
            if main and os.path.isdir(folder / main[1] / ".fmlock"):
                return True
        elif os.path.isdir(marker):
            break
    return False
