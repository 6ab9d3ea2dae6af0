"""Judges checks: tests, linters and type checkers. They pass unless told to write."""

import os
from collections.abc import Iterator, Mapping

from attrs import frozen

from fmlock.gate.marks import ANY, is_dynamic, plain
from fmlock.gate.paths.path_judge import locate
from fmlock.gate.paths.targets import Targets
from fmlock.gate.programs import names, options
from fmlock.gate.programs.call import SimpleCommand
from fmlock.gate.programs.effects import blame, unknown
from fmlock.gate.verdict import ASK, Verdict, quote, strictest


@frozen(slots=False)
class Script:
    """A package script that has a check's name, such as `test` or `lint`."""

    is_one_command: bool  # if so, that command must be the check itself, not a step that prepares for it


class Checks:
    """Judges commands that are, or may be, checks.

    In every method, `label` is the command as a reason names it, and `words` are its arguments.
    """

    def __init__(self, targets: Targets, environ: Mapping[str, str], *, on: bool) -> None:
        self._targets, self._environ, self._on = targets, environ, on
        self.script: Script | None = None  # the package script being judged, if it has a check's name

    def check(self, label: str, call: SimpleCommand, words: list[str]) -> Iterator[Verdict]:
        """Yields the objections to a check: checks are off, it is told to fix files, or it writes a report."""
        if not self._on:
            yield Verdict(ASK, f"{quote(plain(label))} is a check, and the settings turn checks off")
        # What the session inherited is full of names such as AUTO_UPDATE, so only the line's own variables count.
        variables = {name: value for name, value in call.variables.items() if self._environ.get(name) != value}
        settings = {name: value for name, value in variables.items() if options.is_switch(name, value)}
        settings |= options.settings(words)
        passed_on = [each for value in settings.values() for each in value.split()]
        switches = (name for name, value in settings.items() if options.is_fixing_setting(name, value))
        doubts = (name for name, value in settings.items() if options.is_doubtful_setting(name, value))
        if fixing := options.fixing_option(words) or next(switches, None):
            yield blame(f"{label} {fixing}", self._targets.write(call.cwd, tree=True))
            yield unknown(f"{label} {fixing}")  # for any other project that it names
        elif doubt := options.doubtful_option(words) or next(doubts, None):
            yield unknown(f"{label} {doubt}")
        if any(word.startswith(ANY) for word in words):
            yield Verdict(ASK, f"an argument of {quote(plain(label))} is not known until the command runs")
        for path in (*options.report_files(words), *options.report_files(passed_on)):
            yield blame(label, self._targets.write(locate(path, call.cwd)))

    def verbs(self, label: str, call: SimpleCommand, words: list[str], operands: list[str]) -> Iterator[Verdict]:
        """Yields a question for each operand of a checker that looks like a changing verb and names no file.

        Most operands are things to check, but one such as `init` is a subcommand.
        """
        # After an option, a word may be its value, so only the surest verb counts there.
        for word in filter(names.is_changing, names.bare(words) + (["init"] if "init" in operands else [])):
            if not self._targets.exists(word, call.cwd):
                yield unknown(f"{label} {word}")

    def listed(self, call: SimpleCommand, added: list[str]) -> Verdict | None:
        """Judges a command that the settings list as a check. None if the `added` words ask for a change.

        `added` are the words that the settings' entry does not spell out.
        """
        if any(names.is_changing(word) for word in names.bare(added)):
            return None
        return strictest(*self.check(call.words[0], call, added))

    def unknown_code(self, label: str, call: SimpleCommand, words: list[str], *, own: bool = True) -> Iterator[Verdict]:
        """Judges code that the gate cannot read: a question, unless it is the check that a package script runs.

        `own` says that the code is the project's, not an installed program.
        """
        if not self._is_the_check(call, words, own=own):
            yield unknown(label)
        if self.script:
            yield from self.check(label, call, words)

    def _is_the_check(self, call: SimpleCommand, words: list[str], *, own: bool) -> bool:
        """Is this command the check that the current package script is named for?

        Such a script often builds, copies or cleans too, so the script's name is not enough.
        """
        given = [os.path.basename(each) for each in (call.words[0], *words) if each[:1] != "-"]
        if self.script is None or any(is_dynamic(each) or names.is_changing(each) for each in given):
            return False
        if any(word in options.FIXING_LETTERS for word in words):
            return False
        if not own:
            return names.is_checker(given[0])
        code = given[:1] if names.is_file(call.words[0]) and not call.program else given[1:2]
        return self.script.is_one_command or any(map(names.is_checker, code))
