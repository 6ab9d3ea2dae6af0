"""Which files another server's MCP tool may write, going by its name and its arguments."""

import os
import shlex
from collections.abc import Iterator
from urllib.parse import unquote

from attrs import evolve

from fmlock.agents.base import Payload
from fmlock.agents.hooks import EDIT, SHELL, ToolCall

_READS = "read get list search find grep glob view show stat info tree query describe status diff log blame fetch check"
_WRITES = "write edit create delete remove move rename replace insert append update patch apply save commit reset mkdir"
_PATH_KEYS = "path paths file files filename filepath dir directory folder cwd workdir"
_RUNS = "execute exec run shell bash terminal command process"
_MAX_PATHS = 200
# For the fast path: an argument that contains none of these can be read as a shell word would be.
WORDS = ("takeover", "file:")


def _words(name: str) -> list[str]:
    """Split a camelCase or snake_case name into lower-case words."""
    spaced = "".join(f" {letter}" if letter.isupper() else letter if letter.isalnum() else " " for letter in name)
    return spaced.lower().split()


def sends_takeover(payload: Payload) -> bool:
    """Does this MCP call send `fmlock takeover` as a message?

    The session that gets it could take it for its user's prompt: see typed_takeover.py.
    """
    given = payload.get("tool_input")
    texts = [each for each in given.values() if isinstance(each, str)] if isinstance(given, dict) else []
    sends = not {"send", "message", "thread", "prompt"}.isdisjoint(_words(str(payload.get("tool_name"))))
    return sends and any(
        words[:2] == ["fmlock", "takeover"] and "".join(words[2:])[:1] in ("", "-") for words in map(str.split, texts)
    )


def as_write(tool: ToolCall, payload: Payload) -> ToolCall:
    """Translate an MCP call into the edit or shell command that it amounts to. It is unchanged if it only reads.

    A server resolves a relative path as it likes, so a call with one is marked `may_only_read`.
    """
    server, _, name = tool.name.removeprefix("mcp__").partition("__")
    words, given = set(_words(name)), payload.get("tool_input")
    if _words(server)[-1:] == ["fmlock"] or not isinstance(given, dict):
        return tool
    if isinstance(command := given.get("command"), str) and not words.isdisjoint(_RUNS.split()):
        folder = next((each for key in ("cwd", "workdir", "directory") if isinstance(each := given.get(key), str)), "")
        return evolve(tool, kind=SHELL, command=command, cwd=folder.replace("\0", ""), may_only_read=True)
    writes = not words.isdisjoint(_WRITES.split())
    if not writes and not words.isdisjoint(_READS.split()):
        given = {key: value for key, value in given.items() if {"output", "save"} & set(_words(key))}
    remote = any(key in given for key in ("owner", "project_id", "bucket", "url"))  # as on a code host
    paths = [path for path in dict.fromkeys(_paths("", given)) if os.path.isabs(path) or not remote][:_MAX_PATHS]
    may_only_read = not (writes and all(map(os.path.isabs, paths)))
    if paths and not words.isdisjoint(("delete", "remove", "move", "rename")):  # these affect all of a folder
        return evolve(tool, kind=SHELL, command=shlex.join(["rm", "-r", "--", *paths]), may_only_read=may_only_read)
    return evolve(tool, kind=EDIT, paths=tuple(paths), may_only_read=may_only_read) if paths else tool


def _paths(key: str, value: object) -> Iterator[str]:
    """Yield each string in a tool's arguments that looks like a path, by its form or by its key."""
    if isinstance(value, dict | list):
        for inner, item in value.items() if isinstance(value, dict) else ((key, each) for each in value):
            yield from _paths(inner, item)
    elif isinstance(value, str) and value.isprintable() and 0 < len(value) < 4096:
        kind = "".join(_words(key)[-1:])
        is_rooted = value.startswith(("/", "~/", "../", ".." + os.sep)) or os.path.isabs(value)
        if value.startswith("file:///"):
            yield unquote(value.removeprefix("file://"))
        elif is_rooted and kind not in ("content", "text"):
            yield os.path.expanduser(value)
        elif "://" not in value and kind in _PATH_KEYS.split():
            yield value
