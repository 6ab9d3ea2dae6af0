"""What each setting may hold."""

import sys
from collections.abc import Callable
from typing import Any, Literal, NewType

import attrs
import cattrs

Command = NewType("Command", tuple[str, ...])
Words = NewType("Words", tuple[str, ...])
Seconds = NewType("Seconds", float)
StartupSeconds = NewType("StartupSeconds", float)
Count = NewType("Count", int)

# Startup runs inside hooks, which the harness ends after a minute.
MAX_STARTUP_SECONDS = 45
_MAX_SECONDS = 7 * 24 * 3600


@attrs.frozen
class Step:
    command: Command
    name: str = ""
    mutates: bool = False

    @property
    def label(self) -> str:
        return self.name or self.command[-1 if self.command[:-1] == _SHELL else 0]


_SHELL = ("cmd", "/c") if sys.platform == "win32" else ("/bin/sh", "-c")

KEYS: dict[str, Any] = {
    "acquire": Literal["start", "first-write"],
    "firstmate": bool,
    "legacy_locks": bool,  # fm-remove-legacy-lock-compat
    "startup": Step,
    "startup_timeout": StartupSeconds,
    "network": Step,
    "network_timeout": Seconds,
    "watcher": Command,
    "wakes_per_hour": Count,
    "notify": Command,
    "notify_after": Seconds,
    "gate.allow": Words,
    "gate.deny": Words,
    "mcp.guarded_tools": Words,
}


def _checked(accepts: Callable[[Any], object], wanted: str, convert: Callable[[Any], object]) -> Any:
    """cattrs would coerce: "false" to True, and 2.9 to 2."""

    def structure(value: object, _: object) -> object:
        if not accepts(value):
            raise ValueError(f"must be {wanted}")
        return convert(value)

    return structure


def _is_text(value: object) -> bool:
    return isinstance(value, str) and "\0" not in value


def _is_words(value: object) -> bool:
    return _is_text(value) or (isinstance(value, list) and all(map(_is_text, value)))


def _seconds(limit: int) -> Any:
    wanted = f"a number of seconds above 0 and at most {limit}"
    return _checked(lambda value: type(value) in (int, float) and 0 < value <= limit, wanted, float)


converter = cattrs.Converter(forbid_extra_keys=True)
for _kind, _hook in {
    bool: _checked(lambda value: type(value) is bool, "true or false, without quotes", bool),
    str: _checked(_is_text, "text in quotes", str),
    KEYS["acquire"]: _checked(lambda value: value in ("start", "first-write"), '"start" or "first-write"', str),
    Count: _checked(lambda value: type(value) is int and value > 0, "a whole number above 0", int),
    Seconds: _seconds(_MAX_SECONDS),
    StartupSeconds: _seconds(MAX_STARTUP_SECONDS),
    Words: _checked(_is_words, "a list of texts", lambda value: (value,) if _is_text(value) else tuple(value)),
    Command: _checked(
        lambda value: _is_words(value) and value and (value if _is_text(value) else value[0]).strip(),
        "a list of words, or one shell command in quotes",
        lambda value: (*_SHELL, value) if _is_text(value) else tuple(value),
    ),
}.items():
    if _kind in (bool, str):  # cattrs' own hooks for these classes would outrank a predicate's
        converter.register_structure_hook(_kind, _hook)
    else:
        converter.register_structure_hook_func(lambda kind, wanted=_kind: kind == wanted, _hook)  # type: ignore[misc]
