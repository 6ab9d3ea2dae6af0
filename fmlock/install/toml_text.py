"""Editing TOML in place. Raises ValueError for a file that cannot be changed safely."""

import re
import tomllib
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import tomlkit
from tomlkit.exceptions import TOMLKitError

from fmlock.agents.setup import Json
from fmlock.install.json_text import line_end_of

_LAST_COMMENTS = re.compile(r"((?:^[ \t]*(?:#.*|\r)?\n)*)\Z", re.MULTILINE)


def data(text: str) -> Json:
    """Parse TOML, with floats left as text so that two results can be compared."""
    try:
        return tomllib.loads(text, parse_float=str)  # as a float, nan would differ from itself
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise ValueError(f"it is not valid TOML: {error}") from None


def sections(text: str) -> Iterator[str]:
    """Split the text before each table header.

    Given the whole file, tomlkit would move scattered [[tables]] together.
    """
    section = ""
    for piece in re.split(r"(?m)^(?=[ \t]*\[)", text):
        section += piece
        with suppress(ValueError):  # the cut was inside a string or an array
            data(section)
            yield section
            section = ""


def split_off_comments(section: str) -> tuple[tomlkit.TOMLDocument, str]:
    """Split a section into its parsed body and the comments below it.

    To tomlkit those comments are part of the table, and would be removed with it.
    """
    body, comments, *_ = _LAST_COMMENTS.split(section, maxsplit=1)
    return tomlkit.parse(body), comments


def put(text: str, table: str, key: str, value: str | list[str] | None) -> str:
    """Sets one key of a table, or with None removes it, and the table too if nothing is left in it."""
    expected, end = data(text), line_end_of(text)
    if not isinstance(inner := expected.setdefault(table, {}), dict):
        raise ValueError(f'"{table}" is not a table')
    expected[table] = {name: each for name, each in (inner | {key: value}).items() if each is not None}
    # A text without a final line end stays without one, so that uninstalling can restore it exactly.
    added_end = "" if text[-1:] in ("", "\n") else end
    with suppress(ValueError, TOMLKitError):
        parts = list(sections(text + added_end))
        at = next((number for number, each in enumerate(parts) if table in data(each)), None)
        if at is not None:
            parts[at] = re.sub(r"\r?\n", end, _with_value(parts[at], table, key, value))
        elif value is not None:
            parts.append(tomlkit.dumps({table: {key: value}}).replace("\n", end))
        if {table: {}, **data(merged := "".join(parts))} == expected:
            return merged.removesuffix(added_end)
    raise ValueError(f"the rest of it would not survive a change to `{table}.{key}`; edit that by hand")


def _with_value(section: str, table: str, key: str, value: str | list[str] | None) -> str:
    """One section of the file, with the key set or removed as in `put`."""
    document, comments = split_off_comments(section)
    inner: Any = document[table]
    if isinstance(value, list) and isinstance(items := inner.get(key), list):  # in place, for its comments
        for each in [each for each in items if each not in value]:
            items.remove(each)
        items.extend([each for each in value if each not in items])
    elif value is not None:
        inner[key] = value
    else:
        inner.pop(key, None)
        if not inner and "#" not in document.as_string():
            del document[table]
    return document.as_string() + comments
