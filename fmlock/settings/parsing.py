"""Parsing the bytes of config.toml, as people save them, into Settings."""

import difflib
import re
import tomllib
import unicodedata
from collections.abc import Iterator
from typing import Any

from fmlock.core.text import decode_user_text, one_line
from fmlock.settings import step_tables
from fmlock.settings.schema import KEYS
from fmlock.settings.values import Settings

_TABLES = {key.partition(".")[0] for key in KEYS if "." in key}
_MAX_PROBLEMS = 10


def parse(data: bytes, path: str) -> Settings:
    """Turn the file's bytes into Settings. Faults are listed in `problems`, which name `path`, and are not raised."""
    text = ""
    try:
        document = tomllib.loads(text := decode_user_text(data))
    except (ValueError, RecursionError) as error:
        fault = one_line(str(error)) + _lookalike_hint(text, str(error))
        return Settings(problems=(f"{path}: not valid TOML: {fault}; the defaults apply",))
    values: dict[str, Any] = {}
    problems: list[str] = []
    for key, value in _flatten(document):
        if key not in KEYS:
            problems.append(f"{key}: {_unknown_key_message(key)}; ignored")
        elif check := KEYS[key]:
            try:
                values[key.replace(".", "_")] = check(value)
            except ValueError as error:
                problems.append(f"{key}: {error}; ignored")
        else:
            values[key] = step_tables.read_steps(key, value, problems)
    return Settings(**values, problems=tuple(f"{path}: {one_line(each, 300)}" for each in problems[:_MAX_PROBLEMS]))


def _lookalike_hint(text: str, error: str) -> str:
    """A hint that names the character at which the parser stopped, unless that is ASCII.

    Such a character usually only looks like a space or a quote.
    """
    place = re.search(r"line (\d+), column (\d+)", error)
    letter = text.split("\n")[int(place[1]) - 1][int(place[2]) - 1 :][:1] if place else ""
    return "" if letter.isascii() else f", where a {unicodedata.name(letter, ascii(letter)).lower()} must be retyped"


def _flatten(document: dict[str, Any]) -> Iterator[tuple[str, object]]:
    """Yield each key and value, with the keys of a known table spelt as `table.key`."""
    for key, value in document.items():
        if key in _TABLES and isinstance(value, dict):
            yield from ((f"{key}.{inner}", item) for inner, item in value.items())
        else:
            yield key, value


def _unknown_key_message(key: str) -> str:
    """The message for a key that is not a setting, with a suggestion if one is close."""
    if key in _TABLES:
        return f"must be a table, written [{key}]"
    close = difflib.get_close_matches(key[:100], KEYS, n=1)
    return f"unknown key (did you mean {close[0]}?)" if close else "unknown key"
