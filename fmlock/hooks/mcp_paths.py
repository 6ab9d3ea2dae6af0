"""Which files another server's MCP tool may write, going by its name and its arguments."""

import os

from fmlock.harnesses.base import EDIT, ToolCall

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

    from fmlock.harnesses.base import Payload

_READS = "read get list search find grep glob view show stat info tree query describe status diff log blame fetch check"
_WRITES = "write edit create delete remove move rename replace insert append update patch apply save commit reset mkdir"
_PLACES = "path paths file files filename filepath dir directory folder cwd workdir"
_MOST = 200


def _words(name: str) -> list[str]:
    spaced = "".join(f" {letter}" if letter.isupper() else letter if letter.isalnum() else " " for letter in name)
    return spaced.lower().split()


def as_edit(tool: ToolCall, payload: "Payload") -> ToolCall:
    """Without paths if it only reads. A server resolves a relative path as it likes, so that is never certain."""
    server, _, name = tool.name.removeprefix("mcp__").partition("__")
    words, given = set(_words(name)), payload.get("tool_input")
    writes = not words.isdisjoint(_WRITES.split())
    if _words(server)[-1:] == ["fmlock"] or not isinstance(given, dict) or (not writes and words & set(_READS.split())):
        return tool
    remote = any(key in given for key in ("owner", "project_id", "bucket", "url"))  # as on a code host
    paths = [path for path in dict.fromkeys(_paths("", given)) if os.path.isabs(path) or not remote][:_MOST]
    certain = writes and all(map(os.path.isabs, paths))
    return tool.replace(kind=EDIT, paths=tuple(paths), doubtful=not certain)


def _paths(key: str, value: object) -> "Iterator[str]":
    if isinstance(value, dict | list):
        for inner, item in value.items() if isinstance(value, dict) else ((key, each) for each in value):
            yield from _paths(inner, item)
    elif isinstance(value, str) and value.isprintable() and 0 < len(value) < 4096:
        if value.startswith("file://"):
            from urllib.parse import unquote, urlsplit

            yield unquote(urlsplit(value).path)
        elif value.startswith(("/", "~/")) and _words(key)[-1:] not in (["content"], ["text"]):
            yield os.path.expanduser(value)
        elif "://" not in value and any(word in _PLACES.split() for word in _words(key)[-1:]):
            yield value
