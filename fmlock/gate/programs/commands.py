"""Judges one simple command by the user's settings and the rules, looking inside wrappers."""

import os
import re
from collections.abc import Callable, Iterator, Mapping

from attrs import evolve

from fmlock.firstmate.layout import VARIABLES
from fmlock.gate.marks import ANY, BELOW, NAME, is_dynamic
from fmlock.gate.paths.path_judge import locate
from fmlock.gate.paths.targets import Targets
from fmlock.gate.programs.action import Action
from fmlock.gate.programs.call import SimpleCommand
from fmlock.gate.programs.checks import Checks
from fmlock.gate.programs.effects import blame, judge_effect, unknown
from fmlock.gate.programs.guesses import asks_for_help, judge_interpreter, judge_without_rule
from fmlock.gate.programs.installs import judge_install
from fmlock.gate.programs.lists import Lists, listed
from fmlock.gate.programs.options import is_off, output_files
from fmlock.gate.programs.own import FOR_PERSON, judge_own, mentions_person_command
from fmlock.gate.programs.runners import Runners
from fmlock.gate.programs.scripts import awk_only_prints, sed_outputs
from fmlock.gate.programs.special import narrowed
from fmlock.gate.rules import program_rules
from fmlock.gate.rules import rule as does
from fmlock.gate.rules.check_rules import CHECKERS, TAKES_TEST_NAMES
from fmlock.gate.rules.git_rules import HARMLESS_SETTINGS
from fmlock.gate.rules.rule import Arguments, Rule, matches_any, read_arguments
from fmlock.gate.syntax import Budget
from fmlock.gate.verdict import ASK, DENY, NO_OBJECTION, Verdict, quote, strictest

_WRAPPERS = (does.RUNS, does.XARGS, does.SHELL, does.PYTHON, does.NODE, does.SCRIPT, does.TASK, does.TASK_OR_PROGRAM)
_PYTHON_OPTIONS = r"((-[WX] \S+|-(?!c)\S+)( |$))*"


def judge_assignment(name: str, value: str) -> Verdict:
    """Asks about setting a variable that can make a known program do something else, such as PATH."""
    if value in program_rules.HARMLESS_VALUES or not matches_any(name, program_rules.RISKY_VARIABLES):
        return NO_OBJECTION
    if name == "NODE_OPTIONS" and all(matches_any(each, program_rules.HARMLESS_NODE_OPTIONS) for each in value.split()):
        return NO_OBJECTION
    return Verdict(ASK, f"setting {quote(name)} can change what a command does")


def _selects(arguments: Arguments, names: str, effect: str) -> bool:
    """Do the arguments turn on one of the options `names`, which give the command this effect?

    `--check=false` does not make a command harmless.
    """
    values = arguments.values(names)
    if values and effect in (does.READS, does.CHECKS):
        return not is_off(values[-1]) and not (effect == does.CHECKS and "false" in arguments.operands)
    return bool(values)


class CommandJudge:
    """Judges the simple commands of one command line.

    `run_script` judges shell text that a command hands to a new shell, given that shell's arguments.
    """

    def __init__(
        self,
        targets: Targets,
        budget: Budget,
        lists: Lists,
        run_script: Callable[[str, SimpleCommand], Verdict],
        environ: Mapping[str, str],
    ) -> None:
        self._targets, self._budget, self._run_script = targets, budget, run_script
        self._lists = lists
        self._checks = Checks(targets, environ, on=lists.checks is not None)
        self._runners = Runners(
            targets.path_judge,
            self._checks,
            run_script=run_script,
            wrapped=self._wrapped,
            check_denied=self.check_denied,
        )
        self._denials: list[Verdict] = []

    def judge(self, call: SimpleCommand) -> Verdict:
        """The verdict on one command: by its rule, and then by the settings' `checks`, `allow` and `deny` lists."""
        if not call.words:
            return NO_OBJECTION
        earlier = len(self._denials)
        self.check_denied(call.words)
        with self._budget:
            verdict = strictest(*self._by_rule(call))
        if verdict.answer == ASK:
            verdict = strictest(verdict, mentions_person_command(" ".join([*call.words, call.stdin])))
        if verdict.answer == ASK and not verdict.needs_person and (own := listed(call.words, self._lists.checks or ())):
            verdict = self._checks.listed(call, own.added) or verdict
        if not verdict.touches_state and listed(call.words, self._lists.allow):
            verdict = FOR_PERSON if verdict.needs_person else NO_OBJECTION
        # Denials are kept apart, so that allowing a wrapper does not allow a denied command inside it.
        return strictest(*self._denials[earlier : earlier + 1], verdict)

    def check_denied(self, words: list[str]) -> Verdict:
        """Denies a command on the settings' `deny` list, and records the denial for the `judge` calls under way."""
        deny = self._lists.deny
        found = listed(words, deny) or listed([os.path.basename(words[0]), *words[1:]], deny)
        if found is None:
            return NO_OBJECTION
        self._denials.append(Verdict(DENY, f"the settings deny {quote(found.entry)}", forbidden=True))
        return self._denials[-1]

    def _by_rule(self, call: SimpleCommand) -> Iterator[Verdict]:
        """Finds the program's rule, also behind `python -m`, and yields the verdicts on the command."""
        program, words = call.program, call.words[1:]
        rule = program_rules.PROGRAMS.get(program)
        if (
            program == "python"
            and "-m" in words
            and re.fullmatch(_PYTHON_OPTIONS, " ".join(words[: words.index("-m")]))
        ):
            program, *words = words[words.index("-m") + 1 :] or [""]
            program = "fmlock" if program.startswith("fmlock.") else program
            rule = program_rules.PROGRAMS[program] if program in program_rules.PYTHON_MODULES else None
            self.check_denied([program, *words])
            if rule is None:
                yield from self._checks.unknown_code(" ".join(call.words[:3]), call, [program, *words])
                return
        if (
            rule
            and len(words) == 1
            and words[0] in (*program_rules.VERSION_OPTIONS, program_rules.VERSION_LETTERS.get(program))
        ):
            return
        if rule is None:
            if is_dynamic(call.words[0]) and set(words) & {*program_rules.FMLOCK_FOR_PERSON, "release", "init"}:
                yield mentions_person_command(" ".join(["fmlock", *words]))
            yield from judge_without_rule(call, self._targets, self._checks)
        elif rule.does == does.FIND:
            yield from self._find(call)
        elif rule.does == does.FMLOCK:
            yield from judge_own(call, words, self._targets, self.judge)
        else:
            if program in ("tar", "bsdtar") and words and not words[0].startswith("-"):
                words = ["-" + words[0], *words[1:]]
            if program == "cargo" and words and words[0].startswith("+"):  # a toolchain
                words = words[1:]
            yield from self._apply(program, rule, call, words, [])

    def _apply(
        self, label: str, rule: Rule, call: SimpleCommand, words: list[str], git: list[str]
    ) -> Iterator[Verdict]:
        """Yields the verdicts on a command under one rule, going on to its subcommand's rule if it has one.

        `git` holds the repository's paths that git's global options and variables have named so far.
        """
        if rule.after_dashes and "--" in words:  # before them are tools to load, such as `node@22`
            words = [word for at, word in enumerate(words) if at >= words.index("--") or "@" not in word]
        wraps = rule.does in _WRAPPERS
        arguments = read_arguments(rule, words, options_first=wraps or bool(rule.verbs))
        verb = arguments.operands[0] if arguments.operands else ""
        if rule.verbs and verb not in rule.verbs and not wraps:
            arguments = read_arguments(rule, words)
        for directory in arguments.values(rule.chdir):
            call = evolve(call, cwd=locate(directory, call.cwd))
        if rule.forgets == "*" or arguments.first(rule.forgets):
            call = evolve(call, variables={**call.variables, **dict.fromkeys(call.variables.keys() & VARIABLES, ANY)})
        yield from self._options(label, rule, call, arguments)
        if label == "git":
            git = arguments.values("--git-dir --work-tree")
            git += filter(None, map(call.variables.get, program_rules.GIT_LOCATIONS))
        if verb in rule.verbs:
            self.check_denied([*label.split(), *arguments.operands])
            yield from self._apply(f"{label} {verb}", rule.verbs[verb], call, arguments.operands[1:], git)
            return
        operands = arguments.operands[0 if arguments.first(rule.skip_unless) else rule.skip :]
        effect = rule.bare if rule.bare and not operands else rule.does
        effect = next((then for names, then in rule.when.items() if _selects(arguments, names, then)), effect)
        yield from judge_install(label, effect, call, arguments, self._targets)
        if rule.does == does.SED:
            yield from self._sed(call, arguments)
        if effect == does.RUNS:
            yield from self._wrapped(call, operands)
        elif effect == does.XARGS:
            yield self._xargs(call, arguments)
        elif effect == does.SHELL:
            yield self._shell(call, arguments)
        elif effect == does.AWK:
            yield NO_OBJECTION if awk_only_prints(verb) else unknown(f"{label} {verb}")
        elif effect in (does.PYTHON, does.NODE):
            yield from judge_interpreter(effect, call, arguments, self._checks, self.judge)
        elif effect == does.SCRIPT:
            yield from self._runners.script(label, rule, call, arguments)
        elif effect == does.SCRIPTS:
            yield from self._runners.scripts(label, call, arguments)
        elif effect in (does.TASK, does.TASKS, does.TASK_OR_PROGRAM) or arguments.first(rule.tasks):
            yield from self._runners.tasks(label, rule, call, arguments, words)
        elif effect == does.UNKNOWN and label not in ("source", "."):
            yield NO_OBJECTION if rule.verbs and asks_for_help(words) else unknown(" ".join([label, *words[:2]]))
        elif effect != does.SED:
            into = [locate(each, call.cwd) for each in arguments.values(rule.into)]
            action = Action(label, effect, call, arguments, operands or rule.default.split(), into, git)
            yield from self._effect(narrowed(action, self._targets.path_judge), rule, words)

    def _effect(self, action: Action, rule: Rule, words: list[str]) -> Iterator[Verdict]:
        """Yields the verdicts on an action that checks, reads or changes files."""
        if action.effect == does.CHECKS:
            # The rule has already weighed these options, as when `--diff` makes `--fix` harmless.
            weighed = " ".join(rule.when).split()
            yield from self._checks.check(action.label, action.call, [word for word in words if word not in weighed])
            if action.label in CHECKERS and action.label not in TAKES_TEST_NAMES:
                yield from self._checks.verbs(action.label, action.call, words, action.operands)
        elif action.effect == does.READS:
            outputs = () if action.label in program_rules.TAKES_TEXT else output_files(words)
            yield from (blame(action.label, self._targets.write(action.at(each))) for each in outputs)
        else:
            yield from (blame(action.label, each) for each in judge_effect(action, self._targets))

    def _options(self, label: str, rule: Rule, call: SimpleCommand, arguments: Arguments) -> Iterator[Verdict]:
        """Yields the objections to a command's options: unsafe or unknown ones, risky settings and output files."""
        if option := arguments.first(rule.unsafe):
            yield unknown(f"{label} {option}")
        if rule.unsafe == "*":
            yield unknown(label)
        if arguments.hidden_option and rule != does.READER and rule.does != does.RUNS:
            yield Verdict(ASK, f"an argument of {quote(label)} is not known until the command runs")
        for setting in arguments.values(rule.settings):
            if not matches_any(setting.lower(), HARMLESS_SETTINGS):
                yield unknown(f"{label} -c {setting}")
        for output in arguments.values(rule.outputs):
            if output != "-":
                yield blame(label, self._targets.write(locate(output, call.cwd)))

    def _wrapped(self, call: SimpleCommand, words: list[str]) -> Iterator[Verdict]:
        """Judges the command that a wrapper such as `env` runs, and any `NAME=value` words before it."""
        variables = dict(call.variables)
        while words and re.match(r"\w+=", words[0]):
            name, _, value = words[0].partition("=")
            variables[name] = value
            self._budget.spend()
            yield judge_assignment(name, value)
            words = words[1:]
        yield self.judge(evolve(call, words=words, variables=variables))

    def _xargs(self, call: SimpleCommand, arguments: Arguments) -> Verdict:
        """Judges the command that `xargs` runs, with a mark in place of the items that it reads."""
        item = call.stdin if is_dynamic(call.stdin) and not arguments.first("-a --arg-file") else ANY
        slots = [each or "{}" for each in arguments.values("-I -J -i --replace")]
        words = arguments.operands or ["echo"]
        words = [word.replace(slots[-1], item) for word in words] if slots else [*words, item]
        return self.judge(evolve(call, words=words, stdin=ANY))

    def _shell(self, call: SimpleCommand, arguments: Arguments) -> Verdict:
        """Judges a call of a shell by what it runs: its `-c` text, a script file, or its standard input."""
        if arguments.first("-n"):
            return NO_OBJECTION
        if arguments.first("-c") and arguments.operands:
            script, *parameters = arguments.operands
            return self._run_script(script, evolve(call, words=parameters))
        if arguments.operands:
            return strictest(*self._checks.unknown_code(" ".join(call.words[:2]), call, arguments.operands))
        if call.stdin == ANY:
            return unknown(" ".join(call.words[:2]))
        return self._run_script(call.stdin, evolve(call, words=[], stdin=ANY))

    def _sed(self, call: SimpleCommand, arguments: Arguments) -> Iterator[Verdict]:
        """Judges what a sed script itself writes or runs. Editing in place is left to sed's rule."""
        # BSD's `sed -i '' SCRIPT` has an empty suffix where GNU's script would be.
        script = "\n".join(arguments.values("-e --expression") or [each for each in arguments.operands if each][:1])
        outputs = sed_outputs(script)
        if outputs is None:
            yield unknown(f"sed {script}")
        for output in outputs or ():
            yield blame("sed", self._targets.write(locate(output, call.cwd)))

    def _find(self, call: SimpleCommand) -> Iterator[Verdict]:
        """Judges the actions of a `find` command: `-delete`, output files, and the commands that it runs."""
        found = [locate(BELOW, root) for root in call.find_roots()]
        if re.search(r" (-prune|-maxdepth [01]|(-not|!) -path)( |$)", " ".join(call.words)):
            self._targets.narrow_searches |= {locate(each, call.cwd).removesuffix(BELOW) for each in found}
        if {"-L", "-follow"} & set(call.words):
            found.append(NAME)  # links lead anywhere
        rest = iter(call.words[1:])
        for word in rest:
            if word in program_rules.FIND_VALUED:
                next(rest, "")
            elif word.startswith(ANY):
                yield Verdict(ASK, "an argument of `find` is not known until the command runs")
            elif word == "-delete":
                yield from (blame("find -delete", self._targets.write(locate(each, call.cwd))) for each in found)
            elif word in program_rules.FIND_OUTPUTS:
                yield blame(f"find {word}", self._targets.write(locate(next(rest, ""), call.cwd)))
            elif word in program_rules.FIND_RUNS:
                command: list[str] = []
                while (part := next(rest, ";")) != ";" and not (part == "+" and command[-1:] == ["{}"]):
                    command.append(part)
                for each in found:
                    path = locate(each, call.cwd)
                    cwd = path if word.endswith("dir") else call.cwd
                    yield self.judge(evolve(call, words=[part.replace("{}", path) for part in command], cwd=cwd))
