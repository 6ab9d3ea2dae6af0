"""What the name of a task, an option or a variable says about it. `lint:fix`, `--updateSnapshot`, `UPDATE_GOLDEN`."""

import re
from itertools import takewhile


def word_set(text: str) -> frozenset[str]:
    return frozenset(text.split())


_CHECKING = word_set(
    "test tests e2e lint check checks typecheck tsc vet verify validate clippy mypy pyright pytest unittest eslint"
)
# These turn a check into a change, in an option or a variable too.
_FIXING = word_set(
    "fix autofix autocorrect correct write overwrite rewrite update bless accept approve regen regenerate record "
    "apply inplace install init"
)
_FORMATTING = word_set("fmt format formatting prettier")
_CHANGING = _FIXING | word_set(
    "u snapshot snapshots snap golden baseline build rebuild compile bundle generate gen codegen clean clear tidy "
    "setup prepare bootstrap migrate seed reset sync upgrade bump release publish deploy push commit create new "
    "add set remove rm delete drop prune start serve dev up down staged"
)
_NEGATING = word_set("no not disable skip dry")


def parts(name: str) -> list[str]:
    return [each.lower() for each in re.findall(r"e2e|E2E|[A-Z]+(?![a-z])|[A-Z]?[a-z]+", name)]


def is_fixing(name: str) -> bool:
    found = parts(name)
    return (not _FIXING.isdisjoint(found) or found[-2:] == ["in", "place"]) and _NEGATING.isdisjoint(found)


def is_changing(name: str) -> bool:
    """`format:check` only looks, and `format-and-check` does both."""
    found = parts(name)
    formats = not _FORMATTING.isdisjoint(found) and ("check" not in found or "and" in found)
    return formats or not _CHANGING.isdisjoint(found)


def is_check(name: str) -> bool:
    """The check comes first or last, as in `test:unit` and `web:lint`. A file's name is no task."""
    found = [] if is_file(name) else parts(name)
    is_suite = re.fullmatch(r"spec(:.*)?|py(py)?\d[\w.-]*", name)  # as rake and tox name theirs
    return bool(is_suite or _CHECKING.intersection(found[:1] + found[-1:])) and not is_changing(name)


def is_file(word: str) -> bool:
    return "/" in word or bool(re.search(r"\.[A-Za-z]\w*$", word))


def bare(words: list[str]) -> list[str]:
    """The words that may be tasks or verbs: those before any option that are no file."""
    return [word for word in takewhile(lambda word: word[:1] != "-", words) if not is_file(word)]
