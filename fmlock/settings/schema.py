"""What each setting may hold. A check returns the setting's value, or raises ValueError."""

import sys
from collections.abc import Callable
from typing import Any

Check = Callable[[Any], Any]

if sys.platform == "win32":
    from fmlock.system.windows_programs import SHELL as SHELL
else:
    SHELL = ("/bin/sh", "-c")
# Startup runs inside hooks, which the harness ends after a minute.
MAX_STARTUP_SECONDS = 45
_MAX_SECONDS = 7 * 24 * 3600


def _check(accepts: Check, wanted: str, convert: Check) -> Check:
    """Build a check that converts a value which it `accepts`, and otherwise says that it must be `wanted`."""

    def check(value: object) -> object:
        if not accepts(value):
            raise ValueError(f"must be {wanted}")
        return convert(value)

    return check


def _is_text(value: object) -> bool:
    return isinstance(value, str) and "\0" not in value


def _is_words(value: object) -> bool:
    return _is_text(value) or (isinstance(value, list) and all(map(_is_text, value)))


def _seconds(limit: int) -> Check:
    """Build a check for a positive number of seconds up to `limit`."""
    wanted = f"a number of seconds above 0 and at most {limit}"
    return _check(lambda value: type(value) in (int, float) and 0 < value <= limit, wanted, float)


FLAG = _check(lambda value: type(value) is bool, "true or false, without quotes", bool)
TEXT = _check(_is_text, "text in quotes", str)
COMMAND = _check(
    lambda value: _is_words(value) and value and (value if _is_text(value) else value[0]).strip(),
    "a list of words, or one shell command in quotes",
    lambda value: (*SHELL, value) if _is_text(value) else tuple(value),
)
_WORDS = _check(_is_words, "a list of texts", lambda value: (value,) if _is_text(value) else tuple(value))
_CHECKS = _check(
    lambda value: type(value) is bool or _is_words(value),
    "a list of texts, or false",
    lambda value: None if value is False else () if value is True else _WORDS(value),
)

# Each setting's check. None stands for a list of steps: see step_tables.py.
KEYS: dict[str, Check | None] = {
    "acquire": _check(lambda value: value in ("start", "first-write"), '"start" or "first-write"', str),
    "handover": _check(lambda value: value in ("ask", "idle"), '"ask" or "idle"', str),
    "firstmate": FLAG,
    "legacy_locks": FLAG,  # fm-remove-legacy-lock-compat
    "startup": None,
    "startup_timeout": _seconds(MAX_STARTUP_SECONDS),
    "network": None,
    "network_timeout": _seconds(_MAX_SECONDS),
    "watcher": COMMAND,
    "wakes_per_hour": _check(lambda value: type(value) is int and value > 0, "a whole number above 0", int),
    "notify": COMMAND,
    "notify_after": _seconds(_MAX_SECONDS),
    "gate.allow": _WORDS,
    "gate.deny": _WORDS,
    "gate.checks": _CHECKS,
    "mcp.guarded_tools": _WORDS,
    "worktree.folder": TEXT,
    "worktree.setup": COMMAND,
    "worktree.teardown": COMMAND,
    "land.check": COMMAND,
    "land.timeout": _seconds(_MAX_SECONDS),
    "land.keep": _WORDS,
}
