"""Judges one simple command by the user's settings and the rules, looking inside wrappers."""

import os
import re
from collections.abc import Callable, Iterator
from fnmatch import fnmatchcase

from fmlock.gate import rule as does
from fmlock.gate import rules
from fmlock.gate.call import Call
from fmlock.gate.effects import Action, blame, judge_effect, unknown
from fmlock.gate.git_rules import HARMLESS_SETTINGS
from fmlock.gate.marks import ANY, BELOW, NAME, is_dynamic, is_pattern, plain
from fmlock.gate.rule import Arguments, Rule, matches_any, read_arguments
from fmlock.gate.scripts import awk_only_prints, sed_outputs
from fmlock.gate.syntax import Budget
from fmlock.gate.targets import Targets, locate
from fmlock.gate.verdict import ASK, DENY, NO_OBJECTION, Verdict, quote, strictest
from fmlock.home.locate import VARIABLES

_FOR_PERSON = Verdict(ASK, "only the user may take over, force a release or trust settings", needs_person=True)


def mentions_person_command(text: str) -> Verdict:
    """The net under text that the gate cannot follow, such as `python -c` or an unparsable line."""
    after = re.sub(r"""['"\\]""", "", text).partition("fmlock")[2]
    words = set(re.findall(r"[\w./-]+", after))
    found = words.intersection(rules.FMLOCK_FOR_PERSON) or {"release", "--force"} <= words
    return _FOR_PERSON if found else NO_OBJECTION


def judge_assignment(name: str, value: str) -> Verdict:
    if value in rules.HARMLESS_VALUES or not matches_any(name, rules.RISKY_VARIABLES):
        return NO_OBJECTION
    return Verdict(ASK, f"setting {quote(name)} can change what a command does")


def _listed(words: list[str], entries: tuple[str, ...]) -> str | None:
    """The first of the user's entries that the command starts with."""
    for entry in entries:
        import shlex

        try:
            prefix = shlex.split(entry)
        except ValueError:
            prefix = entry.split()
        if prefix[-1:] == ["*"] and len(prefix) > 1:
            prefix.pop()
        if 0 < len(prefix) <= len(words) and all(
            fnmatchcase(plain(word), re.sub(r"[\[?]", r"[\g<0>]", pattern))
            for word, pattern in zip(words, prefix, strict=False)
        ):
            return entry
    return None


class Commands:
    """`run_script` judges shell text that a call hands to a new shell, given that shell's arguments."""

    def __init__(
        self,
        targets: Targets,
        budget: Budget,
        allow: tuple[str, ...],
        deny: tuple[str, ...],
        run_script: Callable[[str, Call], Verdict],
    ) -> None:
        self._targets, self._budget, self._run_script = targets, budget, run_script
        self._allow, self._deny = allow, deny
        self._denials: list[Verdict] = []

    def judge(self, call: Call) -> Verdict:
        if not call.words:
            return NO_OBJECTION
        earlier = len(self._denials)
        self.check_denied(call.words)
        with self._budget:
            verdict = strictest(*self._by_rule(call))
        if verdict.answer == ASK:
            verdict = strictest(verdict, mentions_person_command(" ".join([*call.words, call.stdin])))
        if not verdict.touches_state and _listed(call.words, self._allow):
            verdict = _FOR_PERSON if verdict.needs_person else NO_OBJECTION
        # Kept apart, so that allowing a wrapper does not allow a denied command inside it.
        return strictest(*self._denials[earlier : earlier + 1], verdict)

    def check_denied(self, words: list[str]) -> Verdict:
        entry = _listed(words, self._deny) or _listed([os.path.basename(words[0]), *words[1:]], self._deny)
        if entry is None:
            return NO_OBJECTION
        self._denials.append(Verdict(DENY, f"the settings deny {quote(entry)}", forbidden=True))
        return self._denials[-1]

    def _by_rule(self, call: Call) -> Iterator[Verdict]:
        program, words = call.program, call.words[1:]
        rule = rules.PROGRAMS.get(program)
        if program == "python" and "-m" in words[:3] and all(each[:1] == "-" for each in words[: words.index("-m")]):
            program, *words = words[words.index("-m") + 1 :] or [""]
            program = "fmlock" if program.startswith("fmlock.") else program
            rule = rules.PROGRAMS[program] if program in rules.PYTHON_MODULES.split() else None
            self.check_denied([program, *words])
        asks_version = len(words) == 1 and words[0] in (
            *rules.VERSION_OPTIONS,
            rules.VERSION_LETTERS.get(program),
        )
        if asks_version and (rule or program in rules.TELLS_VERSION.split()):
            return
        if rule is None:
            if is_dynamic(call.words[0]) and set(words) & {*rules.FMLOCK_FOR_PERSON, "release"}:
                yield mentions_person_command(" ".join(["fmlock", *words]))
            yield unknown(" ".join(call.words[:3]))
        elif rule.does == does.FIND:
            yield from self._find(call)
        elif rule.does == does.FMLOCK:
            yield from self._fmlock(call, words)
        else:
            if program == "tar" and words and not words[0].startswith("-"):
                words = ["-" + words[0], *words[1:]]
            yield from self._apply(program, rule, call, words, [])

    def _apply(self, label: str, rule: Rule, call: Call, words: list[str], git: list[str]) -> Iterator[Verdict]:
        """`git` holds the repository's places that global options have named so far."""
        wraps = rule.does in (does.RUNS, does.XARGS, does.SHELL)
        arguments = read_arguments(rule, words, options_first=wraps or bool(rule.verbs))
        verb = arguments.operands[0] if arguments.operands else ""
        if rule.verbs and verb not in rule.verbs:
            arguments = read_arguments(rule, words)
        for directory in arguments.values(rule.chdir):
            call = call.replace(cwd=locate(directory, call.cwd))
        if rule.forgets == "*" or arguments.first(rule.forgets):
            call = call.replace(variables={**call.variables, **dict.fromkeys(call.variables.keys() & VARIABLES, ANY)})
        yield from self._options(label, rule, call, arguments)
        if label == "git":
            git = arguments.values("--git-dir --work-tree")
            git += filter(None, map(call.variables.get, rules.GIT_LOCATIONS))
        if verb in rule.verbs:
            self.check_denied([*label.split(), *arguments.operands])
            yield from self._apply(f"{label} {verb}", rule.verbs[verb], call, arguments.operands[1:], git)
            return
        operands = arguments.operands[0 if arguments.first(rule.skip_unless) else rule.skip :]
        effect = rule.bare if rule.bare and not operands else rule.does
        effect = next((then for names, then in rule.when.items() if arguments.first(names)), effect)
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
        elif effect == does.UNKNOWN:
            yield unknown(" ".join([label, *words[:2]]))
        elif effect != does.SED:
            into = [locate(each, call.cwd) for each in arguments.values(rule.into)]
            action = Action(label, effect, call, arguments, operands or rule.default.split(), into, git)
            yield from (blame(label, each) for each in judge_effect(_narrowed(action), self._targets))

    def _options(self, label: str, rule: Rule, call: Call, arguments: Arguments) -> Iterator[Verdict]:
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

    def _wrapped(self, call: Call, words: list[str]) -> Iterator[Verdict]:
        variables = dict(call.variables)
        while words and re.match(r"\w+=", words[0]):
            name, _, value = words[0].partition("=")
            variables[name] = value
            self._budget.spend()
            yield judge_assignment(name, value)
            words = words[1:]
        yield self.judge(call.replace(words=words, variables=variables))

    def _xargs(self, call: Call, arguments: Arguments) -> Verdict:
        item = call.stdin if is_dynamic(call.stdin) and not arguments.first("-a --arg-file") else ANY
        slots = [each or "{}" for each in arguments.values("-I -J -i --replace")]
        words = arguments.operands or ["echo"]
        words = [word.replace(slots[-1], item) for word in words] if slots else [*words, item]
        return self.judge(call.replace(words=words, stdin=ANY))

    def _shell(self, call: Call, arguments: Arguments) -> Verdict:
        if arguments.first("-n"):
            return NO_OBJECTION
        if arguments.first("-c") and arguments.operands:
            script, *parameters = arguments.operands
            return self._run_script(script, call.replace(words=parameters))
        if arguments.operands or call.stdin == ANY:
            return unknown(" ".join(call.words[:2]))
        return self._run_script(call.stdin, call.replace(words=[], stdin=ANY))

    def _sed(self, call: Call, arguments: Arguments) -> Iterator[Verdict]:
        # BSD's `sed -i '' SCRIPT` has an empty suffix where GNU's script would be.
        script = "\n".join(arguments.values("-e --expression") or [each for each in arguments.operands if each][:1])
        outputs = sed_outputs(script)
        if outputs is None:
            yield unknown(f"sed {script}")
        for output in outputs or ():
            yield blame("sed", self._targets.write(locate(output, call.cwd)))

    def _find(self, call: Call) -> Iterator[Verdict]:
        found = [locate(BELOW, root) for root in call.find_roots()]
        if re.search(r" (-prune|-maxdepth [01]|(-not|!) -path)( |$)", " ".join(call.words)):
            self._targets.narrow_searches |= {locate(each, call.cwd).removesuffix(BELOW) for each in found}
        if {"-L", "-follow"} & set(call.words):
            found.append(NAME)  # links lead anywhere
        rest = iter(call.words[1:])
        for word in rest:
            if word in rules.FIND_VALUED:
                next(rest, "")
            elif word.startswith(ANY):
                yield Verdict(ASK, "an argument of `find` is not known until the command runs")
            elif word == "-delete":
                yield from (blame("find -delete", self._targets.write(locate(each, call.cwd))) for each in found)
            elif word in rules.FIND_OUTPUTS:
                yield blame(f"find {word}", self._targets.write(locate(next(rest, ""), call.cwd)))
            elif word in rules.FIND_RUNS:
                command: list[str] = []
                while (part := next(rest, ";")) != ";" and not (part == "+" and command[-1:] == ["{}"]):
                    command.append(part)
                for each in found:
                    path = locate(each, call.cwd)
                    cwd = path if word.endswith("dir") else call.cwd
                    yield self.judge(call.replace(words=[part.replace("{}", path) for part in command], cwd=cwd))

    def _fmlock(self, call: Call, words: list[str]) -> Iterator[Verdict]:
        arguments = read_arguments(rules.FMLOCK_OPTIONS, words, options_first=True)
        verb, *rest = arguments.operands or ["status"]
        # As click reads them: the first word that is no option starts the command, and the rest is that command's.
        given = read_arguments(rules.FMLOCK_WRAPPER, rest, options_first=True)
        own = rest[: rest.index("--")] if "--" in rest else rest
        forced = verb == "release" and any(each in ("--force", "-f") or ANY in each for each in own)
        if own in (["--help"], ["-h"]):
            return
        if verb in rules.FMLOCK_FOR_PERSON or forced or is_dynamic(verb) or is_pattern(verb):
            yield _FOR_PERSON
        elif verb == "init":
            given = read_arguments(rules.FMLOCK_INIT, rest)
            if given.first("--dry-run"):
                return
            places = given.operands + given.values("--home") + arguments.values("--home")
            yield from (blame("fmlock init", self._targets.write(locate(each, call.cwd))) for each in places or ["."])
            if given.first("--user"):
                yield unknown("fmlock init --user")
        elif verb not in rules.FMLOCK_GUARDED.split():
            yield unknown(f"fmlock {verb}")
        elif verb in rules.FMLOCK_ACQUIRING:
            inner = self.judge(call.replace(words=given.operands)) if verb in ("exec", "run") else NO_OBJECTION
            # In a sandbox `run --foreground` cannot acquire, so the hook must see it as the first write.
            judged = given.first("--name" if verb == "exec" else "--foreground")
            if judged or given.hidden_option or not self._names_this_home(call, arguments, given):
                yield inner
            else:
                # The command runs only for whoever holds this home.
                yield _FOR_PERSON if inner.needs_person else NO_OBJECTION.replace(takes_home=True)
                yield inner if inner.touches_state else NO_OBJECTION

    def _names_this_home(self, call: Call, *options: Arguments) -> bool:
        """Holding some other home gives a command no right to this one."""
        given = [(name, value) for each in options for name, value in each.options]
        places = {name[2:].replace("-", "_"): value for name, value in given if name in ("--home", "--state-dir")}
        words = [call.cwd, *places.values(), *(call.variables.get(name, "") for name in VARIABLES)]
        known = not any(is_dynamic(word) or is_pattern(word) for word in words)
        return known and self._targets.territory.is_found_from(call.cwd, call.variables, places)


def _narrowed(action: Action) -> Action:
    """Programs whose operands are not all targets, in ways that a rule's fields cannot say."""
    arguments = action.arguments
    if action.label == "tar" and action.effect == does.WRITES:
        return action.replace(operands=arguments.values("-f --file"))
    if action.label == "tar" and action.effect == does.CHANGES_PROJECT:
        if arguments.first("-O --to-stdout"):
            return action.replace(effect=does.READS)
        return action.replace(effect=does.EDITS, operands=arguments.values("-C --directory") or ["."])
    if action.label == "zip":
        return action.replace(operands=action.operands[:1])
    if action.label == "cargo fmt" and "--check" in action.operands:
        return action.replace(effect=does.READS)
    if action.label in ("sed", "gsed") and arguments.operands[:1] == [""] and not arguments.first("-e"):
        return action.replace(operands=action.operands[1:])
    return action
