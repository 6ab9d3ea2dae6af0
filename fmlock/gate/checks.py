"""Tests, linters and type checkers. They pass unless told to write."""

import os
import re
from collections.abc import Iterator, Mapping

from fmlock.gate import names
from fmlock.gate.call import Call
from fmlock.gate.effects import blame, unknown
from fmlock.gate.marks import ANY, is_dynamic, plain
from fmlock.gate.options import fixing_option, is_fixing_variable, report_files
from fmlock.gate.targets import Targets, locate
from fmlock.gate.verdict import ASK, Verdict, quote, strictest


class Checks:
    """`label` is always the command as a reason names it, and `words` are its arguments."""

    def __init__(self, targets: Targets, environ: Mapping[str, str], *, on: bool) -> None:
        self._targets, self._environ, self._on = targets, environ, on
        self.in_script = False  # of a package, with a check's name

    def check(self, label: str, call: Call, words: list[str]) -> Iterator[Verdict]:
        if not self._on:
            yield Verdict(ASK, f"{quote(plain(label))} is a check, and the settings turn checks off")
        # What the session inherited is full of names such as AUTO_UPDATE, so only the line's own variables count.
        variables = {name: value for name, value in call.variables.items() if self._environ.get(name) != value}
        variables |= dict(word.split("=", 1) for word in words if re.match(r"[A-Z_]+=", word))
        passed_on = [each for name, value in variables.items() if name.isupper() for each in value.split()]
        switches = (name for name, value in variables.items() if is_fixing_variable(name, value))
        if fixing := fixing_option(words) or next(switches, None):
            yield blame(f"{label} {fixing}", self._targets.write(call.cwd, tree=True))
            yield unknown(f"{label} {fixing}")  # for any other project that it names
        if any(word.startswith(ANY) for word in words):
            yield Verdict(ASK, f"an argument of {quote(plain(label))} is not known until the command runs")
        for path in (*report_files(words), *report_files(passed_on)):
            yield blame(label, self._targets.write(locate(path, call.cwd)))

    def listed(self, call: Call, added: list[str]) -> Verdict | None:
        """A project's own check, given the words that its entry does not spell out. None if they ask for a change."""
        if any(names.is_changing(word) for word in names.bare(added)):
            return None
        return strictest(*self.check(call.words[0], call, added))

    def unknown_code(self, label: str, call: Call, words: list[str]) -> Iterator[Verdict]:
        """In a script that is named as a check, code that cannot be read is taken to be that check."""
        given = [os.path.basename(call.words[0]), *(os.path.basename(each) for each in words if each[:1] != "-")]
        if self.in_script and not any(is_dynamic(each) or names.is_changing(each) for each in given):
            yield from self.check(label, call, words)
        else:
            yield unknown(label)
