"""The commands that a project's settings list."""

import re
import shlex
from fnmatch import fnmatchcase

from attrs import frozen

from fmlock.gate.marks import plain


@frozen(slots=False)
class Lists:
    """The settings' lists of commands to allow, to deny, and to count as checks."""

    allow: tuple[str, ...]
    deny: tuple[str, ...]
    checks: tuple[str, ...] | None  # None turns all checks off


@frozen(slots=False)
class Listing:
    """The entry of a list that a command matches."""

    entry: str
    added: list[str]  # the command's words that the entry does not spell out


def listed(words: list[str], entries: tuple[str, ...]) -> Listing | None:
    """Finds the first entry that the command starts with, or None. In an entry, `*` is the only wildcard."""
    for entry in entries:
        try:
            prefix = shlex.split(entry)
        except ValueError:
            prefix = entry.split()
        if prefix[-1:] == ["*"] and len(prefix) > 1:
            prefix.pop()
        pairs = list(zip(words, prefix, strict=False))
        if 0 < len(prefix) <= len(words) and all(
            fnmatchcase(plain(word), re.sub(r"[\[?]", r"[\g<0>]", pattern)) for word, pattern in pairs
        ):
            return Listing(entry, [word for word, pattern in pairs if "*" in pattern] + words[len(prefix) :])
    return None
