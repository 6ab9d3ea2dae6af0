"""Judges programs without a rule, and interpreters. Most programs mean the same by `--help`, `list` and `test`."""

import os
import re
from collections.abc import Callable, Iterator
from itertools import dropwhile

from attrs import evolve

from fmlock.gate.marks import ANY, is_dynamic, is_pattern
from fmlock.gate.paths.path_judge import locate
from fmlock.gate.paths.targets import Targets
from fmlock.gate.programs import names
from fmlock.gate.programs.call import SimpleCommand
from fmlock.gate.programs.checks import Checks
from fmlock.gate.programs.effects import blame, unknown
from fmlock.gate.programs.inline import node_only_prints, python_only_prints
from fmlock.gate.programs.options import doubtful_option, fixing_option, report_files
from fmlock.gate.rules import program_rules
from fmlock.gate.rules import rule as does
from fmlock.gate.rules.check_rules import CHECK_VERBS
from fmlock.gate.rules.rule import Arguments
from fmlock.gate.verdict import Verdict

# Options that may come before the verb. After any other, a word may be its value, as in `--log-level info`.
_SWITCH = r"--[\w-]+=.*|--(no-[\w-]+|json|quiet|read-?only)"
# Options without a value that only choose what is shown, or how strictly. Any other may be a `--go` or an `-i`.
_SHOWING = names.word_set(
    "-a -l -q -v -vv --all --long --short --full --wide --brief --quiet --silent --verbose --debug --json --yaml "
    "--plain --porcelain --pretty --tree --color --readonly --read-only --strict --check --diff --dry-run --ci"
)
# Options whose value only chooses what is shown.
_FILTERS = names.word_set(
    "--status --state --label --tag --assignee --author --owner --priority --type --kind --name --id --parent --filter "
    "--query --since --until --limit --page --sort --format --output --fields --namespace --profile --config --env"
)


def asks_for_help(words: list[str]) -> bool:
    return bool(re.fullmatch(r"([a-z][a-z-]* ){0,3}--help|--?version", " ".join(words)))


def judge_without_rule(call: SimpleCommand, targets: Targets, checks: Checks) -> Iterator[Verdict]:
    """Judges a program that has no rule. It gets a question unless it asks for help, or its verb reads or checks."""
    program, words = call.program, call.words[1:]
    if re.fullmatch(r"[\w.+-]+", program) and not any(word.startswith(ANY) for word in words):
        if asks_for_help(words):
            return
        verb, *rest = list(dropwhile(lambda word: re.fullmatch(_SWITCH, word), words)) or [""]
        is_check = verb in CHECK_VERBS or (verb in ("fmt", "format") and "--check" in rest)
        if (is_check or verb in program_rules.READING_VERBS) and not names.is_changing(program):
            if is_check and not targets.exists(verb, call.cwd):
                yield from checks.check(f"{program} {verb}", call, words)
            elif not is_check:
                yield from (blame(program, targets.write(locate(each, call.cwd))) for each in report_files(words))
            if _is_verb(verb, rest, call, targets, is_check=is_check):
                return
    yield from checks.unknown_code(" ".join(call.words[:3]), call, words, own=not program)


def _is_verb(verb: str, rest: list[str], call: SimpleCommand, targets: Targets, *, is_check: bool) -> bool:
    """Is the word really a subcommand? In `sd status state app.py`, `status` is a pattern.

    So only harmless options and one plain subject may follow a verb.
    """
    operands = _operands(rest)
    if operands is None or len(operands) > 1 or targets.exists(verb, call.cwd):
        return False
    if is_check:
        return all(targets.exists(each, call.cwd) for each in operands)
    words = call.words[1:]
    if fixing_option(words) or doubtful_option(words):
        return False
    if any(is_pattern(each) or is_dynamic(each) or names.is_file(each) for each in operands):
        return False
    # Rule out search-and-replace tools: a replacement seldom looks like an id, and they have no need of --json.
    is_subject = "--json" in words or all(re.search(r"\d|\w-\w", each) for each in operands)
    return is_subject and not any(names.is_changing(each) or targets.exists(each, call.cwd) for each in operands)


def _operands(words: list[str]) -> list[str] | None:
    """The words that are neither options nor their values. None if there is an option that may do anything."""
    found, rest = [], iter(words)
    for word in rest:
        if not word.startswith("-"):
            found.append(word)
        elif word in _FILTERS:
            next(rest, "")
        elif not (word in _SHOWING or re.fullmatch(r"--no-(?!check|dry)[\w-]+|--[\w-]+=(?!(true|yes)$).*", word)):
            return None
    return found


def judge_interpreter(
    language: str, call: SimpleCommand, arguments: Arguments, checks: Checks, judge: Callable[[SimpleCommand], Verdict]
) -> Iterator[Verdict]:
    """Judges a call of Python or Node: inline code by reading it, and a script file by its name."""
    label, file = " ".join(call.words[:3]), "".join(arguments.operands[:1])
    code = arguments.values("-c" if language == does.PYTHON else "-e --eval -p --print")
    if code := code or ([call.stdin] if file in ("", "-") else []):
        only_prints = python_only_prints if language == does.PYTHON else node_only_prints
        if arguments.first("-m -i -r --require --import --loader") or not all(map(only_prints, code)):
            yield unknown(label)
    elif os.path.basename(file) in program_rules.LAUNCHERS:
        yield judge(evolve(call, words=arguments.operands))
    else:
        yield from checks.unknown_code(label, call, arguments.operands)
