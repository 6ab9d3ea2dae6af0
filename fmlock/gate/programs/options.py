"""Options that mean the same in most programs, so that no rule has to list them."""

import os
import re
from collections.abc import Iterator

from fmlock.gate.marks import is_dynamic
from fmlock.gate.programs.names import is_file, is_fixing, may_write, parts
from fmlock.gate.rules.rule import before_dashes

_OFF = ("0", "false", "no", "none", "never", "off")
_ON = ("1", "true", "yes", "on", "all", "always")
_ONLY_REPORTS = (*_OFF, "report", "short-report", "disable", "check", "verify")
# Some linter takes each of these for "fix". They count where the gate cannot tell which program gets them.
FIXING_LETTERS = ("-w", "-i", "-a", "-A", "-F", "-U")
_MODE_WORDS = ("mode", "action", "tags", "features", "insta")  # their value says what to do, not what to test
_DATA_FORMATS = ("json", "xml", "sarif", "csv", "destination")
_OUTPUT = {"out", "output", "outfile", "outdir", "junit", "junitxml", "report", "log", "results", "coverage", "html"}
_PATH_WORDS = ("file", "dir", "directory", "path", "outfile", "outdir", "junitxml", "xml")
_GO_PROFILE = r"-(test\.)?((cover|cpu|mem|block|mutex)profile|trace|outputdir)"
_FORMATS = ("json", "text", "yaml", "xml", "html", "junit", "human", "machine", "table", "plain", "-", "stdout")


def _options(words: list[str]) -> Iterator[tuple[str, str | None, str]]:
    """Each option's name, its value after `=`, and the next word unless that is an option."""
    for word, after in zip(words, [*words[1:], ""], strict=False):
        if word.startswith("-"):
            name, equals, value = word.partition("=")
            yield name, value if equals else None, "" if after.startswith("-") else after


def _with_nested_options(words: list[str]) -> list[str]:
    """The words, plus the options inside their values, as in `--test_arg=-update` and `addopts="-q --fix"`."""
    values = (word.partition("=")[2].split() for word in words)
    return words + [each for value in values if any(part.startswith("-") for part in value) for each in value]


def settings(words: list[str]) -> dict[str, str]:
    """Each `key=value`, however it is given: `make fix=1`, `--config "fix = true"`, `--env=FIX=1`, `-Pfix`."""
    found = {}
    for before, each in zip(["", *words], words, strict=False):
        word = before + each if before in ("-D", "-P") else each
        if re.fullmatch(r"-[DP][\w.,-]{3,}", word):
            found[word[2:]] = "true"
        elif pair := re.fullmatch(r"(?:-[DP]|[-/]p:|-[\w-]+=)?(\w[\w.-]*) ?[:+]?= ?(.*)", word, re.DOTALL):
            found[pair[1]] = pair[2]
    return found


def is_off(value: str | None) -> bool:
    return (value or "").lower() in _OFF


def fixing_option(words: list[str]) -> str | None:
    """The first option that makes a check fix, format or update. Those after `--` count: a runner passes them on."""
    for name, value, after in _options(_with_nested_options(words)):
        modes = (after if value is None else value).split(",") if name.endswith(("snapshot", "snapshots")) else []
        by_value = any(is_fixing(each) or each in ("create", "trim") for each in modes if not is_file(each))
        if (name == "-u" or is_fixing(name) or by_value) and not is_off(value):
            return name
    return None


def doubtful_option(words: list[str]) -> str | None:
    """The first option that may make a check write: `--generate-baseline`, `-golden`, `--mode=record`."""
    for name, attached, after in _options(_with_nested_options(words)):
        value = after if attached is None else attached
        by_value = name.lower().endswith(_MODE_WORDS) and may_write(value)
        formats = name in ("--format", "--fmt") and (not value or (is_file(value) and attached is None))
        if (
            by_value
            or formats
            or (name, value) == ("-mod", "mod")
            or name == "--no-dry-run"
            or _lifts_guard(name, value)
        ):
            return name
        if may_write(name) and value.lower() not in _ONLY_REPORTS:
            return name
    return None


def _lifts_guard(name: str, value: str) -> bool:
    """Does the setting turn off something that prevents writes: `CHECK=0`, `--dry-run=false`, `NO_UPDATE=0`?"""
    found = parts(name)
    forbids = found[:1] == ["no"] and is_fixing(" ".join(found[1:]))
    is_cleared = not value and not name.startswith("-")
    return (is_off(value) or is_cleared) and (forbids or found in (["check"], ["dry", "run"]))


def is_switch(name: str, value: str) -> bool:
    """Could this variable steer a program? A lower-case name is mostly just the command line's own variable."""
    return name.isupper() or value.lower() in _ON or value.startswith("-")


def is_fixing_setting(name: str, value: str) -> bool:
    """Does the setting make a check change files: `UPDATE_SNAPSHOTS=1`, `TRYBUILD=overwrite`, `ARGS=--fix`?"""
    if not value or is_off(value) or os.path.isabs(value):
        return False
    return is_fixing(name) or value in ("overwrite", "update", "bless") or bool(fixing_option(value.split()))


def is_doubtful_setting(name: str, value: str) -> bool:
    """Might the setting make a check write: `TAP_SNAPSHOT=1`, `MODE=record`, `FORMAT=true`, `ARGS=-w`?"""
    if _lifts_guard(name, value):
        return True
    if value.lower() in ("", *_ONLY_REPORTS) or os.path.isabs(value):
        return False
    words = value.split()
    formats = value.lower() in _ON and not {"format", "fmt"}.isdisjoint(parts(name))
    by_value = value.isalpha() and value.islower() and (may_write(value) or value in ("format", "fmt"))
    handed_on = doubtful_option(words) or any(each in FIXING_LETTERS for each in words)
    return bool(may_write(name) or formats or by_value or handed_on)


def report_files(words: list[str]) -> Iterator[str]:
    """Yields the paths that a check's options tell it to write, such as reports, logs and coverage data."""
    for name, attached, after in _options(words):
        value, found = after if attached is None else attached, parts(name)
        if not (value and found) or found[0] in ("no", "show", "self"):
            continue
        if name == "--cov-report":
            if not value.startswith("term"):
                yield value.partition(":")[2] or value
        elif name in ("--basetemp", "--alluredir", "--reporter-file") or re.fullmatch(_GO_PROFILE, name):
            yield value
        elif name == "-o":
            if is_file(value) and "=" not in value:
                yield value
        elif found[-1] in _DATA_FORMATS and is_file(value) and (attached or found[0] in ("out", "output")):
            yield value
        elif not _OUTPUT.isdisjoint(found) and value not in _FORMATS:
            takes_path = found[-1] in _PATH_WORDS or found in (["out"], ["output"], ["html"])
            # After a switch, the next word is what to check.
            may_take_path = attached is not None or (len(found) > 1 and found[-1] in ("report", "log", "junit"))
            names_input = not {"config", "format", "include", "exclude"}.isdisjoint(found)
            if not names_input and (takes_path or (may_take_path and (is_file(value) or is_dynamic(value)))):
                yield value


def output_files(words: list[str]) -> Iterator[str]:
    """Yields the paths that an option such as `--output` gives a program that otherwise reads.

    `--output` may also choose a format or columns, so its value must look like a file.
    """
    own = before_dashes(words)
    own = [word for before, word in zip(["", *own], own, strict=False) if before != "-e"]
    for name, attached, after in _options(own):
        value = after if attached is None else attached
        found = re.fullmatch(r"--?out(?:put)?[-_]?(file|dir|directory|path)?", name, re.IGNORECASE)
        if found and value not in ("", "-") and (found[1] or (is_file(value) and not re.search(r"[={,]", value))):
            yield value
