"""Judges task runners and package scripts. A task is a check if its name says so; a script must also not write."""

import re
from collections.abc import Callable, Iterator
from fnmatch import fnmatchcase

from attrs import evolve

from fmlock.gate.marks import ANY, is_dynamic, plain
from fmlock.gate.paths.path_judge import PathJudge, locate
from fmlock.gate.programs import names
from fmlock.gate.programs.call import SimpleCommand
from fmlock.gate.programs.checks import Checks, Script
from fmlock.gate.programs.effects import unknown
from fmlock.gate.programs.options import FIXING_LETTERS
from fmlock.gate.programs.packages import scripts_of
from fmlock.gate.rules import program_rules
from fmlock.gate.rules import rule as does
from fmlock.gate.rules.check_rules import CHECKERS
from fmlock.gate.rules.rule import Arguments, Rule, before_dashes, read_arguments
from fmlock.gate.verdict import PASS, Verdict, quote


class Runners:
    """Judges commands such as `make test` and `npm run lint`. The callbacks judge what those go on to run."""

    def __init__(
        self,
        path_judge: PathJudge,
        checks: Checks,
        *,
        run_script: Callable[[str, SimpleCommand], Verdict],
        wrapped: Callable[[SimpleCommand, list[str]], Iterator[Verdict]],
        check_denied: Callable[[list[str]], Verdict],
    ) -> None:
        self._path_judge, self._checks = path_judge, checks
        self._run_script, self._wrapped, self._check_denied = run_script, wrapped, check_denied

    def tasks(
        self, label: str, rule: Rule, call: SimpleCommand, arguments: Arguments, words: list[str]
    ) -> Iterator[Verdict]:
        """Judges a task runner's command by the tasks that it names, or by the program that it runs."""
        operands = arguments.operands
        self._check_denied([*label.split(), *operands])
        first = "".join(operands[:1])
        if rule.does == does.TASK_OR_PROGRAM and not _is_task(first):
            yield from self._wrapped(call, operands)
        elif rule.does in (does.TASK, does.TASK_OR_PROGRAM):
            yield from self._one_task(label, call, operands, words)
        else:
            own = read_arguments(rule, before_dashes(words))
            given = [each for value in own.values(rule.tasks) for each in value.split(",")] + own.operands
            tasks = [each for each in given if not re.fullmatch(r"[\w.-]+[:+]?=.*|[\d\3]+", each)]  # as in `-j 4 V=1`
            yield from self._by_task_names(label, call, tasks, words)

    def script(self, label: str, rule: Rule, call: SimpleCommand, arguments: Arguments) -> Iterator[Verdict]:
        """Judges a package manager's command that runs one script, or else a tool installed in the package."""
        operands = arguments.operands[rule.skip :]
        if label == "yarn workspace" and operands[:1] == ["run"]:
            operands = operands[1:]
        name, *rest = operands or [""]
        self._check_denied([*label.split(), *operands])
        # npm reads its own options on either side of the script's name.
        is_npm, own = call.program == "npm", before_dashes(rest)
        before = read_arguments(rule, call.words[1 : len(call.words) - len(rest)])
        after = read_arguments(rule, own if is_npm else [])
        for directory in after.values(rule.chdir):
            call = evolve(call, cwd=locate(directory, call.cwd))
        members = arguments.operands[: rule.skip]
        for each in (before, after):
            members += each.values(program_rules.NODE_MEMBERS + (" -w" if is_npm else ""))
            members += ["*"] if each.first(program_rules.NODE_ALL_MEMBERS) else []
        name = "test" if name == "t" else name
        if (name in CHECKERS or name in ("turbo", "nx")) and not self._has_script(call, name, members):
            yield from self._wrapped(call, operands)
        elif label.startswith("bun") and names.is_file(name):
            yield from self._checks.unknown_code(f"{label} {name}", call, operands)
        else:
            yield from self._by_body(label, call, name, rest, members)

    def scripts(self, label: str, call: SimpleCommand, arguments: Arguments) -> Iterator[Verdict]:
        """Judges a command that runs several of a package's scripts, as in `run-s lint 'test:* -- --ci'`."""
        known = [name for _, scripts in scripts_of(self._path_judge, call.cwd, []) for name in scripts]
        for operand in arguments.operands or [""]:
            pattern, *words = plain(operand).split() or [""]
            chosen = [name for name in known if fnmatchcase(name, pattern)]
            if not chosen or is_dynamic(operand) or "{" in operand:  # `{1}` stands for an argument
                yield unknown(f"{label} {operand}")
            for name in chosen:
                yield self._check_denied(["npm", "run", name])
                yield from self._by_body("npm run", call, name, words, [])

    def _by_task_names(self, label: str, call: SimpleCommand, tasks: list[str], words: list[str]) -> Iterator[Verdict]:
        """Judges a runner's tasks by their names alone, since the gate does not read their definitions."""
        others = [each for each in tasks if is_dynamic(each) or not names.is_check(each)]
        handed_on = names.bare(words[words.index("--") + 1 :]) if "--" in words else []
        others += filter(names.is_changing, handed_on)
        if others or not tasks:
            yield unknown(" ".join([label, *others[:1]]))
        yield from self._checks.check(" ".join([label, *tasks[:1]]), call, words)

    def _one_task(self, label: str, call: SimpleCommand, operands: list[str], words: list[str]) -> Iterator[Verdict]:
        """Judges one task and its arguments, which some runners take for more tasks."""
        more = [each for at, each in enumerate(operands) if at and operands[at - 1] == ":::"]
        more += filter(names.is_changing, names.bare(operands[1:]))
        more += [each for each in operands if each in FIXING_LETTERS]
        yield from self._by_task_names(label, call, operands[:1] + more, words)

    def _by_body(
        self, label: str, call: SimpleCommand, name: str, words: list[str], members: list[str]
    ) -> Iterator[Verdict]:
        """Judges a package's script by its name and by what it runs. `words` are the script's arguments."""
        by_name = names.is_check(name) and not is_dynamic(name)
        verdicts = list(self._bodies(call, name, words, members, is_check=by_name))
        harmless = verdicts and all(each.answer == PASS for each in verdicts) and not names.is_changing(name)
        surely_runs = label.endswith((" run", " run-script")) and not members  # `pnpm pack` is pnpm's own
        label = f"{label} {name}"
        for each in verdicts:
            yield each if each.answer == PASS else evolve(each, reason=f"in {quote(plain(name))}, {each.reason}")
        # Where the script cannot be read, its words may be more tasks, as in `npm run lint fix`.
        by_name = by_name and bool(verdicts or not any(map(names.is_changing, names.bare(words))))
        if not (by_name or (harmless and surely_runs)):
            yield unknown(label)
        yield from self._checks.check(label, call, words)

    def _has_script(self, call: SimpleCommand, name: str, members: list[str]) -> bool:
        return any(name in scripts for _, scripts in scripts_of(self._path_judge, call.cwd, members))

    def _bodies(
        self, call: SimpleCommand, name: str, words: list[str], members: list[str], *, is_check: bool
    ) -> Iterator[Verdict]:
        """Yields a verdict on the text of the script and of its `pre` and `post` scripts, in each chosen package."""
        known = (plain(word).replace("'", r"'\''") for word in words if word != "--" and not is_dynamic(word))
        arguments = "".join(f" '{word}'" for word in known)
        for folder, scripts in scripts_of(self._path_judge, call.cwd, members):
            for key in (f"pre{name}", name, f"post{name}") if name in scripts else ():
                if body := scripts.get(key):
                    start = evolve(call, words=[], cwd=folder, stdin=ANY)
                    script = Script(key == name and not re.search(r"[;|\n`]|\$\(|(?<!>)&", body))
                    yield self._body(body + arguments if key == name else body, start, script if is_check else None)

    def _body(self, text: str, start: SimpleCommand, script: Script | None) -> Verdict:
        """Judges one script's text as a new shell, with `Checks.script` set to `script` meanwhile."""
        outer, self._checks.script = self._checks.script, script
        try:
            return self._run_script(re.sub(r"[\1-\6\x0e-\x12]", ANY, text), start)
        finally:
            self._checks.script = outer


def _is_task(name: str) -> bool:
    """Does the name mean a project's task, as in `pdm run fmt`, and not a program, as in `pdm run pytest`?"""
    return name not in CHECKERS and (names.is_check(name) or name in ("fmt", "install"))
