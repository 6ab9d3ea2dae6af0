"""Options that mean the same in most programs, so that no rule has to list them."""

import os
import re
from collections.abc import Iterator

from fmlock.gate.marks import is_dynamic
from fmlock.gate.names import is_file, is_fixing, parts

_OFF = ("0", "false", "no", "none", "never", "off")
_OUTPUT = {"out", "output", "outfile", "outdir", "junit", "junitxml", "report", "log", "results", "coverage", "html"}
_PLACES = ("file", "dir", "directory", "path", "outfile", "outdir", "junitxml", "xml")
_GO_PROFILE = r"-(test\.)?((cover|cpu|mem|block|mutex)profile|trace|outputdir)"
_FORMATS = ("json", "text", "yaml", "xml", "html", "junit", "human", "machine", "table", "plain", "-", "stdout")


def _options(words: list[str]) -> Iterator[tuple[str, str | None, str]]:
    """Each option's name, its value after `=`, and the next word unless that is an option."""
    for word, after in zip(words, [*words[1:], ""], strict=False):
        if word.startswith("-"):
            name, equals, value = word.partition("=")
            yield name, value if equals else None, "" if after.startswith("-") else after


def fixing_option(words: list[str]) -> str | None:
    """The first that makes a check fix, format or update. Those after `--` count: a runner passes them on."""
    for name, value, _ in _options(words):
        by_value = "snapshot" in name and (is_fixing(value or "") or value == "create")
        if (name == "-u" or is_fixing(name) or by_value) and (value or "").lower() not in _OFF:
            return name
    return None


def is_fixing_variable(name: str, value: str) -> bool:
    """`UPDATE_SNAPSHOTS=1`, `TRYBUILD=overwrite`, `ARGS=--fix`."""
    if not name.isupper() or value.lower() in ("", *_OFF) or os.path.isabs(value):
        return False
    return is_fixing(name) or value in ("overwrite", "update", "bless") or bool(fixing_option(value.split()))


def report_files(words: list[str]) -> Iterator[str]:
    """Where a check is told to write."""
    for name, attached, after in _options(words):
        value, found = after if attached is None else attached, parts(name)
        if not (value and found) or found[0] in ("no", "show", "self"):
            continue
        if name == "--cov-report":
            if not value.startswith("term"):
                yield value.partition(":")[2] or value
        elif name == "--basetemp" or re.fullmatch(_GO_PROFILE, name):
            yield value
        elif name == "-o":
            if is_file(value) and "=" not in value:
                yield value
        elif not _OUTPUT.isdisjoint(found) and value not in _FORMATS:
            takes_path = found[-1] in _PLACES or found in (["out"], ["output"], ["html"])
            # After a switch, the next word is what to check.
            may_take_path = attached is not None or (len(found) > 1 and found[-1] in ("report", "log", "junit"))
            names_input = not {"config", "format", "include", "exclude"}.isdisjoint(found)
            if not names_input and (takes_path or (may_take_path and (is_file(value) or is_dynamic(value)))):
                yield value


def output_files(words: list[str]) -> Iterator[str]:
    """Where a program that otherwise reads is told to write. `--output` may also choose a format or columns."""
    own = words[: words.index("--")] if "--" in words else words
    own = [word for before, word in zip(["", *own], own, strict=False) if before != "-e"]
    for name, attached, after in _options(own):
        value = after if attached is None else attached
        found = re.fullmatch(r"--?out(?:put)?[-_]?(file|dir|directory|path)?", name, re.IGNORECASE)
        if found and value not in ("", "-") and (found[1] or (is_file(value) and not re.search(r"[={,]", value))):
            yield value
