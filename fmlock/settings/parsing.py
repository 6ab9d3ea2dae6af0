"""From the bytes of config.toml, as people save them, to Settings."""

import codecs
import re
import tomllib
import unicodedata
from collections.abc import Iterator
from typing import Any

import cattrs

from fmlock.core.text import one_line
from fmlock.settings import Settings
from fmlock.settings.schema import KEYS, Step, converter

_TABLES = {key.partition(".")[0] for key in KEYS if "." in key}
_MAX_PROBLEMS = 10


def parse(data: bytes, path: str) -> Settings:
    text = ""
    try:
        document = tomllib.loads(text := _decode(data))
    except (ValueError, RecursionError) as error:
        fault = one_line(str(error)) + _lookalike(text, str(error))
        return Settings(problems=(f"{path}: not valid TOML: {fault}; the defaults apply",))
    values: dict[str, Any] = {}
    problems: list[str] = []
    for key, value in _flatten(document):
        kind = KEYS.get(key)
        if kind is None:
            problems.append(f"{key}: {_unknown(key)}; ignored")
        elif kind is Step:
            entries = enumerate(value if isinstance(value, list) else [value], 1)
            steps = [_structure(entry, Step, f"{key}[{number}]", problems) for number, entry in entries]
            values[key] = tuple(step for step in steps if step)
        elif (structured := _structure(value, kind, key, problems)) is not None:
            values[key.replace(".", "_")] = structured
    return Settings(**values, problems=tuple(f"{path}: {one_line(each, 300)}" for each in problems[:_MAX_PROBLEMS]))


def _decode(data: bytes) -> str:
    wide = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))  # what PowerShell's `>` writes
    try:
        text = data.decode("utf-16" if wide else "utf-8-sig")
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise ValueError(f"line {line} is not UTF-8") from None
    return text.replace("\r\n", "\n").replace("\r", "\n")


def _lookalike(text: str, error: str) -> str:
    """Names the character that the parser stopped at, if it only looks like a space or a quote."""
    place = re.search(r"line (\d+), column (\d+)", error)
    letter = text.split("\n")[int(place[1]) - 1][int(place[2]) - 1 :][:1] if place else ""
    return "" if letter.isascii() else f", where a {unicodedata.name(letter, ascii(letter)).lower()} must be retyped"


def _flatten(document: dict[str, Any]) -> Iterator[tuple[str, object]]:
    for key, value in document.items():
        if key in _TABLES and isinstance(value, dict):
            yield from ((f"{key}.{inner}", item) for inner, item in value.items())
        else:
            yield key, value


def _unknown(key: str) -> str:
    import difflib

    if key in _TABLES:
        return f"must be a table, written [{key}]"
    close = difflib.get_close_matches(key[:100], KEYS, n=1)
    return f"unknown key (did you mean {close[0]}?)" if close else "unknown key"


def _structure(value: object, kind: Any, key: str, problems: list[str]) -> Any:
    """None after a problem. A step with a misspelt `mutates` must not run as a harmless one, so all of it goes."""
    try:
        if kind is Step and not isinstance(value, dict):
            raise ValueError("must be a table with a command")
        return converter.structure(value, kind)
    except (ValueError, cattrs.BaseValidationError) as error:
        for line in cattrs.transform_error(error, key, _explain):
            fault, _, where = line.rpartition(" @ ")
            problems.append(f"{where}: {fault}; " + ("the step is skipped" if kind is Step else "ignored"))
        return None


def _explain(error: BaseException, _: object) -> str:
    if isinstance(error, cattrs.ForbiddenExtraKeysError):
        names = sorted(error.extra_fields)
        misplaced = " (a top-level setting goes above the first table)" if KEYS.keys() & names else ""
        return f"unknown key {', '.join(names)}{misplaced}"
    return "is required" if isinstance(error, KeyError) else str(error)
