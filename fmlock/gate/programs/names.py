"""Guesses from its name whether a task, option or variable checks or changes: `lint:fix`, `UPDATE_GOLDEN`."""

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
# These often mean a change. `--snapshot` makes tap write snapshots, while `--baseline` makes bandit read one.
_MAKING = word_set(
    "snapshot snap golden gold baseline generate generation gen codegen create migrate save store dump export emit "
    "refresh upgrade bump sync tidy clean prune purge trim remove delete replace rename edit modify repair promote "
    "suppress freeze modernize"
)
_FORMATTING = word_set("fmt format formatting prettier prettify beautify")
# The words added here mean a change only in the name of a task, a verb or a program.
# The last line is what a task fetches or makes for tests.
_CHANGING = (_FIXING | _MAKING) | word_set(
    "u build compile bundle clear setup teardown prepare prep bootstrap seed reset release publish deploy push commit "
    "new add set rm del drop start serve dev up down staged copy cp move mv download fetch pull scaffold sort "
    "rector organize restore revert wipe nuke extract capture convert pin "
    "deps fixture mock stub data vendor tools screenshot cassette expected"
)
_NEGATING = word_set("no not disable skip dry")
# `unit-tests` runs them, but most words before `tests` are verbs, as in `port-tests`.
_KINDS_OF_TEST = word_set(
    "run all ci unit integration int e2e smoke functional acceptance regression system contract component property "
    "fast quick slow full local doc docs api ui web app cli lib core server client backend frontend browser race "
    "coverage cov perf type go py python js ts node rust cargo android jvm debug connected"
)


def parts(name: str) -> list[str]:
    """The lower-case words of a name, split at punctuation, digits and camelCase. `e2e` stays whole."""
    return [each.lower() for each in re.findall(r"e2e|E2E|[A-Z]+(?![a-z])|[A-Z]?[a-z]+", name)]


def _stems(name: str) -> set[str]:
    """The name's words and their stems, so that `rebaseline`, `goldens`, `cleanup` and `scalafmt` are recognised."""
    found = set(parts(name))
    found |= {each.removeprefix(start) for each in found for start in ("re", "auto", "un")}
    found |= {each.removesuffix(end) for each in found for end in ("s", "es", "up", "all")}
    found |= {each.removesuffix("ing") + end for each in found if each.endswith("ing") for end in ("", "e")}
    glued = ("update", "regen", "snapshot", "golden", "baseline", "fmt")
    return found | {word for word in glued if word in name.lower()}


def is_fixing(name: str) -> bool:
    """Does the name clearly ask for a change, as `--fix` and `--in-place` do and `--no-fix` does not?"""
    found = parts(name)
    return (not _FIXING.isdisjoint(found) or found[-2:] == ["in", "place"]) and _NEGATING.isdisjoint(found)


def may_write(name: str) -> bool:
    """Could an option or variable of this name make a check write? Here `format` and `build` mostly do not."""
    found = _stems(name)
    writes = found & (_FIXING | _MAKING) or found & {"reformat", "autoformat"}
    return bool(writes) and _NEGATING.isdisjoint(parts(name))


def is_changing(name: str) -> bool:
    """Does the name of a task, verb or program suggest that it changes files?

    `format:check` only looks, and `format-and-check` does both.
    """
    found = _stems(name)
    formats = not _FORMATTING.isdisjoint(found) and ("check" not in found or "and" in found)
    return formats or not _CHANGING.isdisjoint(found)


def is_check(name: str) -> bool:
    """Is this the name of a task that only checks?

    The checking word comes first or last, as in `test:unit` and `web:lint`. A file's name is no task.
    """
    if is_file(name) or is_changing(name) or parts(name) in (["check", "in"], ["check", "out"]):
        return False
    if re.fullmatch(r"spec(:.*)?|py(py)?\d[\w.-]*", name):  # as rake and tox name their suites
        return True
    return all(map(_names_one_check, re.split(r"[-_:](?:and|then)[-_:]|(?<=[a-z])And(?=[A-Z])|[;+]", name)))


def _names_one_check(name: str) -> bool:
    """Does one step of a task's name, such as `lint` in `lint-and-test`, name a check?"""
    found, unscoped = parts(name), parts(name.rpartition(":")[2])
    if _CHECKING.intersection(found[:1]):
        return True
    if found[-1:] in (["test"], ["tests"]):
        return (_KINDS_OF_TEST | _CHECKING).issuperset(unscoped[:1])
    return bool(_CHECKING.intersection(found[-1:]))


def is_checker(program: str) -> bool:
    """Does the program's name suggest a check, as `commitlint`, `license-checker` and `run-tests.sh` do?"""
    stem = program.partition(".")[0]
    return is_check(stem) or (stem.endswith(("lint", "linter", "check", "checker")) and not is_changing(stem))


def is_file(word: str) -> bool:
    """Does the word look like a path, by a slash or an extension? The disk is not asked."""
    return "/" in word or bool(re.search(r"\.[A-Za-z]\w*$", word))


def bare(words: list[str]) -> list[str]:
    """The words that may be tasks or verbs: those before any option that are no file."""
    return [word for word in takewhile(lambda word: word[:1] != "-", words) if not is_file(word)]
