"""Special cases: programs whose effect depends on their arguments in ways that a rule's fields cannot express."""

import os
import re

from attrs import evolve

from fmlock.gate.marks import is_dynamic, plain
from fmlock.gate.paths.path_judge import PathJudge
from fmlock.gate.programs.action import Action
from fmlock.gate.programs.packages import text_of
from fmlock.gate.rules import rule as does

_GO_FILES = 20  # how many files of a folder to read in search of `package main`


def narrowed(action: Action, path_judge: PathJudge) -> Action:
    """The action with its effect and operands corrected, if its program is a special case."""
    arguments = action.arguments
    match action.label:
        case "tar" | "bsdtar" if action.effect == does.WRITES:
            return evolve(action, operands=arguments.values("-f --file"))
        case "tar" | "bsdtar" if action.effect == does.CHANGES_PROJECT:
            if arguments.first("-O --to-stdout"):
                return evolve(action, effect=does.READS)
            return evolve(action, label="tar", effect=does.EDITS, operands=arguments.values("-C --directory") or ["."])
        case "zip":
            return evolve(action, operands=action.operands[:1])
        case "cargo fmt" if "--check" in action.operands:
            return evolve(action, effect=does.CHECKS)
        case "sed" if arguments.operands[:1] == [""] and not arguments.first("-e"):
            return evolve(action, operands=action.operands[1:])
        case "source" | "." if re.search(r"(^|/)(bin|Scripts)/activate$", "".join(action.operands[:1])):
            return evolve(action, effect=does.READS)
        case "git fetch" if action.effect == does.READS and any(map(_names_local_ref, action.operands)):
            return action if arguments.first("--dry-run") else evolve(action, effect=does.SYNCS_CHECKOUT)
        case "gh api" if not _only_queries(action):
            return evolve(action, effect=does.UNKNOWN)
        case "curl" if set(arguments.values("-X --request")) - {"GET", "HEAD"} and action.effect == does.READS:
            return evolve(action, effect=does.UNKNOWN)
        case "go build" | "go test":
            return _go(action, path_judge)
        case "tsc" | "vue-tsc" | "tsgo":
            return _tsc(action, path_judge)
    return action


def _names_local_ref(word: str) -> bool:
    """Is this argument of `git fetch` a refspec that moves a local ref, as `main:main` does, and not a URL?"""
    source, colon, target = word.partition(":")
    is_address = re.fullmatch(r"[\w.-]+@[\w.-]+", source)
    return bool(colon and target) and not target.startswith(("refs/remotes/", "//")) and not is_address


def _only_queries(action: Action) -> bool:
    """Does this `gh api` call only read: a GET or HEAD request, or GraphQL without a mutation?"""
    arguments = action.arguments
    methods, fields = arguments.values("-X --method"), arguments.values("-f -F --field --raw-field")
    if action.operands == ["graphql"]:
        queries = [each[6:] for each in fields if each.startswith("query=")]
        return bool(queries) and not any(is_dynamic(each) or re.search(r"^@|\bmutation\b", each) for each in queries)
    # Without a method, a field makes it a POST.
    return all(each.upper() in ("GET", "HEAD") for each in methods) if methods else not fields


def _go(action: Action, path_judge: PathJudge) -> Action:
    """Corrects the effect of `go build` or `go test`.

    A build keeps its result only with -o, or for a single program.
    """
    if outputs := action.arguments.values("-o"):
        return evolve(action, operands=outputs, effect=does.CHECKS if action.label == "go test" else does.WRITES)
    if action.label == "go test":
        return evolve(action, effect=does.WRITES_HERE) if action.arguments.first("-c") else action
    first, *more = action.operands or ["."]
    if first.endswith(".go") or (not more and _may_be_program(action, first, path_judge)):
        return evolve(action, effect=does.UNKNOWN)
    return action


def _may_be_program(action: Action, package: str, path_judge: PathJudge) -> bool:
    """Could `go build` of this package pattern build a single program, and so write an executable?"""
    folder = action.at(package.removesuffix("..."))
    if is_dynamic(folder) or not package.startswith((".", "/")) or re.search(r"/cmd(/[^/]+)?/?$", folder):
        return True  # programs are kept in cmd/NAME, maybe a level below where the pattern starts

    def sources(place: str) -> list[str]:
        found = (name for name in path_judge.names(place) if name.endswith(".go") and not name.endswith("_test.go"))
        return [os.path.join(place, name) for name in sorted(found)[:_GO_FILES]]

    if not any(re.search(r"(?m)^package main\b", text_of(path_judge, each)) for each in sources(plain(folder))):
        return False
    inner = (os.path.join(folder, name) for name in path_judge.names(plain(folder)))
    return not (
        package.endswith("...") and any(each.endswith(("/internal", "/pkg")) or sources(each) for each in inner)
    )


def _tsc(action: Action, path_judge: PathJudge) -> Action:
    """Corrects the effect of the TypeScript compiler, by `noEmit` in its arguments or its tsconfig.json."""
    if "false" in action.operands or "false" in action.arguments.values("--noEmit"):
        return evolve(action, effect=does.CHANGES_PROJECT)
    if action.effect != does.CHANGES_PROJECT or action.operands or action.arguments.first("-b --build --init"):
        return action
    path = action.at("".join(action.arguments.values("-p --project")[-1:]))
    settings = text_of(path_judge, path if path.endswith(".json") else os.path.join(path, "tsconfig.json"))
    emits_nothing = re.search(r'(?m)^[^/\n]*"noEmit"\s*:\s*true', settings)
    return evolve(action, effect=does.CHECKS) if emits_nothing else action
