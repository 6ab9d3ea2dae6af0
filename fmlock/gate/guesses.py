"""Programs without a rule, and interpreters. Most programs mean the same by `--help`, `list` and `test`."""

import os
import re
from collections.abc import Callable, Iterator
from itertools import dropwhile

from fmlock.gate import names, rules
from fmlock.gate import rule as does
from fmlock.gate.call import Call
from fmlock.gate.check_rules import CHECK_VERBS
from fmlock.gate.checks import Checks
from fmlock.gate.effects import blame, unknown
from fmlock.gate.marks import ANY
from fmlock.gate.options import fixing_option, report_files
from fmlock.gate.rule import Arguments
from fmlock.gate.targets import Targets, locate
from fmlock.gate.verdict import Verdict

# After any other option a word may be its value, as in `--log-level info`.
_SWITCH = r"--[\w-]+=.*|--(no-[\w-]+|json|quiet|read-?only)"


def asks_for_help(words: list[str]) -> bool:
    return bool(re.fullmatch(r"([a-z][a-z-]* ){0,3}--help|--?version", " ".join(words)))


def judge_without_rule(call: Call, targets: Targets, checks: Checks) -> Iterator[Verdict]:
    program, words = call.program, call.words[1:]
    if re.fullmatch(r"[\w.+-]+", program) and not any(word.startswith(ANY) for word in words):
        if asks_for_help(words):
            return
        verb, *rest = list(dropwhile(lambda word: re.fullmatch(_SWITCH, word), words)) or [""]
        is_path = targets.territory.files.kind(locate(verb, call.cwd))
        if not is_path and not any(map(names.is_changing, [program, *names.bare(rest)])):
            if verb in rules.READING_VERBS and not fixing_option(words):
                yield from (blame(program, targets.write(locate(each, call.cwd))) for each in report_files(words))
                return
            if verb in CHECK_VERBS or (verb in ("fmt", "format") and "--check" in rest):
                yield from checks.check(f"{program} {verb}", call, words)
                return
    yield from checks.unknown_code(" ".join(call.words[:3]), call, words)


def judge_interpreter(
    language: str, call: Call, arguments: Arguments, checks: Checks, judge: Callable[[Call], Verdict]
) -> Iterator[Verdict]:
    label, file = " ".join(call.words[:3]), "".join(arguments.operands[:1])
    code = arguments.values("-c" if language == does.PYTHON else "-e --eval -p --print")
    if code := code or ([call.stdin] if file in ("", "-") else []):
        from fmlock.gate.inline import node_only_prints, python_only_prints

        only_prints = python_only_prints if language == does.PYTHON else node_only_prints
        if arguments.first("-m -i -r --require --import --loader") or not all(map(only_prints, code)):
            yield unknown(label)
    elif os.path.basename(file) in rules.LAUNCHERS:
        yield judge(call.replace(words=arguments.operands))
    else:
        yield from checks.unknown_code(label, call, arguments.operands)
