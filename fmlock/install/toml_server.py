"""The MCP server's entry in a TOML file. Raises ValueError for a file that cannot be changed safely."""

import re
import tomllib
from collections.abc import Iterator
from contextlib import suppress

import tomlkit
from tomlkit.exceptions import TOMLKitError
from tomlkit.items import InlineTable

from fmlock.core.registration import is_ours
from fmlock.harnesses.setup import SERVER_NAME, Json, TomlServer, lookup
from fmlock.install.json_text import line_end_of

NAME_TAKEN = f'it already has an MCP server named "{SERVER_NAME}", which fmlock did not register'
# Version 0.1.0 put these two comments around its table.
MARKER = re.compile(r"^[ \t]*# (?:>>>|<<<) fmlock: MCP server[ \t]*\r?$\n?", re.MULTILINE)
_LAST_COMMENTS = re.compile(r"((?:^[ \t]*(?:#.*|\r)?\n)*)\Z", re.MULTILINE)


def _data(text: str) -> Json:
    try:
        return tomllib.loads(text, parse_float=str)  # as a float, nan would differ from itself
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise ValueError(f"it is not valid TOML: {error}") from None


def is_registered(text: str, entry: TomlServer) -> bool:
    return is_ours(str(lookup(_data(text), entry.table, SERVER_NAME)))


def without_markers(text: str) -> str:
    for found in reversed(list(MARKER.finditer(text))):
        before, after = text[: found.start()], text[found.end() :]
        shorter = before + after if found[0].endswith("\n") else before.removesuffix("\n").removesuffix("\r")
        if _data(before + after) == _data(text):  # else the line is part of a string
            text = shorter
    return text


def merge(text: str, entry: TomlServer) -> str:
    expected, ours = _data(text), is_registered(text, entry)
    text, servers = without_markers(text), expected.setdefault(entry.table, {})
    if entry.value is None:
        if not ours:
            return text
        del servers[SERVER_NAME]
    elif not isinstance(servers, dict):
        raise ValueError(f'"{entry.table}" is not a table')
    elif SERVER_NAME in servers and not ours:
        raise ValueError(NAME_TAKEN)
    else:
        servers.setdefault(SERVER_NAME, {}).update(entry.value)
    end = line_end_of(text)
    # A text without a final line end stays without one, which is what lets it be restored.
    lent = "" if text[-1:] in ("", "\n") else end
    with suppress(ValueError, TOMLKitError):
        merged = "".join(_edit(section, entry) for section in _sections(text + lent))
        if entry.value and not is_registered(merged, entry):
            merged += tomlkit.dumps({entry.table: {SERVER_NAME: entry.value}}).replace("\n", end)
        if {entry.table: {}, **_data(merged)} == expected:
            return merged.removesuffix(lent)
    raise ValueError(f"the rest of it would not survive a change to `{entry.table}.{SERVER_NAME}`; edit that by hand")


def _sections(text: str) -> Iterator[str]:
    """Cut before each table header. Given the whole file, tomlkit would move scattered [[tables]] together."""
    section = ""
    for piece in re.split(r"(?m)^(?=[ \t]*\[)", text):
        section += piece
        with suppress(ValueError):  # the cut was inside a string or an array
            _data(section)
            yield section
            section = ""


def _edit(section: str, entry: TomlServer) -> str:
    found = _data(section).get(entry.table)
    if found is None or (SERVER_NAME not in found and section.lstrip().startswith("[")):
        return section
    # To tomlkit the comments below a table are part of it, and would go with it.
    body, comments, *_ = _LAST_COMMENTS.split(section, maxsplit=1)
    document = tomlkit.parse(body)
    servers = document[entry.table]
    if entry.value is None:
        servers.pop(SERVER_NAME, None)
    elif is_registered(section, entry):
        servers[SERVER_NAME].update({k: v for k, v in entry.value.items() if found[SERVER_NAME].get(k) != v})
    elif isinstance(servers, InlineTable):
        # No header can add to it. Ours goes first, from where tomlkit takes it out without leaving a space.
        own = tomlkit.inline_table().add(SERVER_NAME, entry.value).as_string()
        document[entry.table] = tomlkit.value(own[:-1] + "," * bool(found) + servers.as_string()[1:])
    return document.as_string() + comments
