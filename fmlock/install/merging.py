"""Bringing one file's text in line with an adapter's entry, and touching nothing else in it.

Every function raises ValueError, with the reason, for a file that it cannot change safely.
"""

import json
from typing import Any

from fmlock.agents.setup import (
    SERVER_NAME,
    Approval,
    Hooks,
    Json,
    Plugin,
    Registration,
    Server,
    TomlServer,
    is_ours,
    lookup,
    own_hooks,
)
from fmlock.install import toml_server, toml_text
from fmlock.install.json_text import JsonText, Keys, line_end_of

# The lists and objects that were empty in a file before fmlock filled them: the text of each, by its keys as JSON.
# Any other container that fmlock leaves empty is taken to be fmlock's own, and removed.
Empties = dict[str, str]
_BLANK_FILE = "file"
_ABSENT = object()


def merge(text: str | None, entry: Registration, empties: Empties) -> str | None:
    """A file's text with the entry added, updated or removed. None stands for no file. Updates `empties`."""
    if isinstance(entry, Plugin):
        if text is None or is_ours(text):
            return entry.text or None
        if entry.text:
            raise ValueError("it exists, and fmlock did not write it")
        return text
    if text is not None and not text.strip():
        empties[_BLANK_FILE] = text
    if isinstance(entry, TomlServer):
        return toml_server.merge(text or "", entry) or empties.pop(_BLANK_FILE, None)
    if isinstance(entry, Approval) and entry.file.endswith(".toml"):
        return _merge_toml_approval(text or "", entry, empties) or empties.pop(_BLANK_FILE, None)
    is_new = not (text and text.strip())
    document = JsonText(text if text and not is_new else "{}" + line_end_of(text or ""), comments=entry.comments)
    if not (is_new or document.data):
        empties["[]"] = document.source(())
    if isinstance(entry, Hooks):
        _merge_hooks(document, entry, empties)
    elif isinstance(entry, Server):
        _merge_server(document, entry, empties)
    elif entry.is_member:
        _merge_member(document, entry, empties)
    else:
        _merge_approval(document, entry, empties)
    if document.data:
        return document.text
    if "[]" in empties:
        _restore_empty(document, (), empties)
    elif document.text.strip() == "{}":
        return empties.pop(_BLANK_FILE, None)
    return document.text


def _require_type(document: JsonText, keys: Keys, kind: type) -> None:
    """Raise ValueError unless the value at `keys` is a `kind` and its parents are objects. Any may be absent."""
    for depth in range(1, len(keys) + 1):
        value, expected = document.get(keys[:depth], _ABSENT), kind if depth == len(keys) else dict
        if value is not _ABSENT and not isinstance(value, expected):
            name = ".".join(map(str, keys[:depth]))
            raise ValueError(f'"{name}" is not {"a list" if expected is list else "an object"}')


def _add(document: JsonText, keys: tuple[str, ...], value: Any, empties: Empties, key: str | None = None) -> None:
    """Add `value` to the list at `keys`, or with `key` to the object there, creating any missing container."""
    found = document.get(keys, _ABSENT)
    if found is _ABSENT:
        return _add(document, keys[:-1], [value] if key is None else {key: value}, empties, keys[-1])
    if keys and not found:
        empties[json.dumps(keys)] = document.source(keys)
    return document.add(keys, value, key)


def _restore_empty(document: JsonText, keys: Keys, empties: Empties) -> None:
    """Give an emptied container back the text that it had before fmlock filled it."""
    source = empties.pop(json.dumps(keys))
    # The record may have come with a clone, so it can bring back white space and nothing else.
    if source[:1] + source[1:-1].strip(" \t\r\n") + source[-1:] == document.source(keys):
        document.rewrite(keys, source)


def _remove(document: JsonText, keys: Keys, empties: Empties) -> None:
    """Remove the value at `keys`, and the containers that were made to hold it unless comments are left in them."""
    document.remove(keys)
    parent = keys[:-1]
    if not parent or document.get(parent):
        return
    if json.dumps(parent) in empties:
        _restore_empty(document, parent, empties)
    elif not document.source(parent)[1:-1].strip():
        _remove(document, parent, empties)


def _own_part(group: Json) -> Json:
    """A group of hooks with only fmlock's hooks left in it."""
    return {**group, "hooks": list(filter(is_ours, group["hooks"]))}


def _merge_hooks(document: JsonText, entry: Hooks, empties: Empties) -> None:
    for event in entry.events:
        _require_type(document, ("hooks", event), list)
        for group in document.get(("hooks", event), []):
            if not (isinstance(group, dict) and isinstance(group.get("hooks"), list)):
                raise ValueError(f'"hooks.{event}" holds something other than an object with a "hooks" list')
    current = {
        event
        for event, groups in entry.events.items()
        if [_own_part(group) for group in document.get(("hooks", event), []) if is_ours(group)] == groups
    }
    stale = [place for place in own_hooks(document.data) if place[0] not in current]
    # New ones first, so that no container is removed only to be made again somewhere else.
    for event, groups in entry.events.items():
        for group in () if event in current else groups:
            _add(document, ("hooks", event), group, empties)
    for event, group_number, number in reversed(stale):
        keys = ("hooks", event, group_number)
        document.remove((*keys, "hooks", number))
        if not document.source((*keys, "hooks"))[1:-1].strip():  # neither another hook nor a comment
            _remove(document, keys, empties)


def _merge_server(document: JsonText, entry: Server, empties: Empties) -> None:
    keys = (*entry.keys, SERVER_NAME)
    found = document.get(keys, _ABSENT)
    ours = found is not _ABSENT and is_ours(found)
    if entry.value is None:
        return _remove(document, keys, empties) if ours else None
    _require_type(document, keys, dict)
    if found is _ABSENT:
        return _add(document, entry.keys, entry.value, empties, SERVER_NAME)
    if not ours:
        raise ValueError(toml_server.NAME_TAKEN)
    for name, value in entry.value.items():  # the user may have added others, such as "env"
        if name not in found:
            document.add(keys, value, name)
        elif found[name] != value:
            document.put((*keys, name), value)
    return None


def _merge_approval(document: JsonText, entry: Approval, empties: Empties) -> None:
    names = document.get(entry.keys)
    present = isinstance(names, list) and entry.value in names
    if entry.wanted and not present:
        _require_type(document, entry.keys, list)
        _add(document, entry.keys, entry.value, empties)
    elif present and not entry.wanted:
        _remove(document, (*entry.keys, names.index(entry.value)), empties)


def _merge_member(document: JsonText, entry: Approval, empties: Empties) -> None:
    """Set or remove the member at the entry's keys, but leave any other value there alone."""
    found = document.get(entry.keys, _ABSENT)
    if entry.wanted and found is _ABSENT:
        _require_type(document, entry.keys[:-1], dict)
        _add(document, entry.keys[:-1], entry.value, empties, entry.keys[-1])
    elif found == entry.value and not entry.wanted:
        _remove(document, entry.keys, empties)


def _merge_toml_approval(text: str, entry: Approval, empties: Empties) -> str:
    (table, key), name = entry.keys, json.dumps(entry.keys)
    items = lookup(toml_text.data(text), table, key)
    if not isinstance(items, list | None):
        raise ValueError(f'"{table}.{key}" is not a list')
    if entry.wanted == (entry.value in (items or ())):
        return text
    if entry.wanted:
        if items == []:
            empties[name] = "[]"
        return toml_text.put(text, table, key, [*(items or ()), entry.value])
    rest = [each for each in items or () if each != entry.value]
    return toml_text.put(text, table, key, rest if rest or empties.pop(name, "") else None)
