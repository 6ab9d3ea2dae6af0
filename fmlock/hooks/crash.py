"""Reporting a hook that failed before it found its project.

This module depends on no other part of fmlock, since any part may be what is broken.

The hooks may be registered for every folder, and an agent blocks the tool call when pre-tool fails. So a failure is
reported only where there may be a project.
"""

import json
import os
import re
import select
import sys
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

CURE = "Install fmlock again, then run `fmlock init --repair`."


def _may_exist(path: Path) -> bool:
    try:
        return bool(path.lstat())
    except OSError as error:
        return not isinstance(error, FileNotFoundError | NotADirectoryError | PermissionError)


def _main_checkout(folder: Path) -> Path | None:
    """The main checkout's path, if `folder` is the top of a linked worktree."""
    with suppress(OSError):
        if (pointer := folder / ".git").is_file():
            found = re.match(r"gitdir: (.*)/\.git/worktrees/", os.fsdecode(pointer.read_bytes()))
            return folder / found[1] if found else None
    return None


def may_be_in_a_project(places: dict[str, str], *starts: str) -> bool:
    """Could the hook be running in a project?

    This says yes more readily than `locate`, since doubt must not let a write through.
    """
    folders = [*starts, *(value for name, value in os.environ.items() if name.endswith("_PROJECT_DIR"))]
    with suppress(OSError):
        folders.append(os.getcwd())
    paths = [Path(os.path.realpath(each)) for each in folders if each and "\0" not in each]
    above = [folder for path in paths for folder in (path, *path.parents)]
    marked = any(_may_exist(folder / ".fmlock") for folder in [*above, *filter(None, map(_main_checkout, above))])
    return marked or any([*places, os.environ.get("FM_HOME"), os.environ.get("FM_STATE_OVERRIDE")])


def is_repair(payload: Mapping[str, object]) -> bool:
    """Is the tool call a command that repairs fmlock?

    The launcher too lets those through, when the whole installation is gone.
    """
    with suppress(Exception):
        from fmlock.core.registration import REPAIR  # noqa: PLC0415 - it may be what is broken

        # An agent may send a tool's input as JSON inside a string.
        inner = [each for each in payload.values() if isinstance(each, str) and each[:1] == "{"]
        return any(re.search(REPAIR, each) for each in (json.dumps(payload, ensure_ascii=False), *inner))
    return False


def _read_available_input() -> bytes:
    """The start of standard input, or nothing if no input is coming."""
    with suppress(OSError):
        # On Windows, `select` does not work on a pipe.
        has_input = not os.isatty(0) if sys.platform == "win32" else bool(select.select([0], [], [], 0.5)[0])
        return os.read(0, 65536) if has_input else b""
    return b""


def report(arguments: list[str], places: dict[str, str], error: BaseException, payload: bytes | None) -> int:
    """Report a hook that could not even be loaded, and return its exit status.

    `payload` is None if nothing has read it.
    """
    payload = _read_available_input() if payload is None else payload
    if not may_be_in_a_project(places, *map(os.fsdecode, re.findall(rb'"cwd": *"([^"]*)"', payload))):
        return 0
    with suppress(ValueError, RecursionError):
        if "pre-tool" in arguments and is_repair(json.loads(payload)):
            return 0
    print(f"fmlock: the hook failed: {error!a}. {CURE}", file=sys.stderr)
    return 2 if "pre-tool" in arguments else 1
