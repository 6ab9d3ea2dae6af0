"""The MCP server's entry in a TOML file. Raises ValueError for a file that cannot be changed safely."""

import re
from contextlib import suppress

import tomlkit
from tomlkit.exceptions import TOMLKitError
from tomlkit.items import InlineTable

from fmlock.agents.setup import SERVER_NAME, TomlServer, lookup
from fmlock.core.registration import is_ours
from fmlock.install.json_text import line_end_of
from fmlock.install.toml_text import data, sections, split_off_comments

NAME_TAKEN = f'it already has an MCP server named "{SERVER_NAME}", which fmlock did not register'
# Version 0.1.0 put these two comments around its table.
MARKER = re.compile(r"^[ \t]*# (?:>>>|<<<) fmlock: MCP server[ \t]*\r?$\n?", re.MULTILINE)


def is_registered(text: str, entry: TomlServer) -> bool:
    return is_ours(str(lookup(data(text), entry.table, SERVER_NAME)))


def without_markers(text: str) -> str:
    """The text without the `MARKER` comments."""
    for found in reversed(list(MARKER.finditer(text))):
        before, after = text[: found.start()], text[found.end() :]
        shorter = before + after if found[0].endswith("\n") else before.removesuffix("\n").removesuffix("\r")
        if data(before + after) == data(text):  # else the line is part of a string
            text = shorter
    return text


def merge(text: str, entry: TomlServer) -> str:
    """The text with the server added, updated or removed, checked to parse the same in every other respect."""
    expected, ours = data(text), is_registered(text, entry)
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
    # A text without a final line end stays without one, so that uninstalling can restore it exactly.
    added_end = "" if text[-1:] in ("", "\n") else end
    with suppress(ValueError, TOMLKitError):
        merged = "".join(_edit(section, entry) for section in sections(text + added_end))
        if entry.value and not is_registered(merged, entry):
            merged += tomlkit.dumps({entry.table: {SERVER_NAME: entry.value}}).replace("\n", end)
        if {entry.table: {}, **data(merged)} == expected:
            return merged.removesuffix(added_end)
    raise ValueError(f"the rest of it would not survive a change to `{entry.table}.{SERVER_NAME}`; edit that by hand")


def _edit(section: str, entry: TomlServer) -> str:
    """One section of the file, with the server added, updated or removed if it belongs in this section."""
    found = data(section).get(entry.table)
    if found is None or (SERVER_NAME not in found and section.lstrip().startswith("[")):
        return section
    document, comments = split_off_comments(section)
    servers = document[entry.table]
    if entry.value is None:
        servers.pop(SERVER_NAME, None)
    elif is_registered(section, entry):
        servers[SERVER_NAME].update({k: v for k, v in entry.value.items() if found[SERVER_NAME].get(k) != v})
    elif isinstance(servers, InlineTable):
        # No [header] can add to an inline table. Put ours first, where tomlkit can remove it without leaving a space.
        own = tomlkit.inline_table().add(SERVER_NAME, entry.value).as_string()
        document[entry.table] = tomlkit.value(own[:-1] + ("," if found else "") + servers.as_string()[1:])
    return document.as_string() + comments
