"""Judges fmlock's own commands."""

import re
from collections.abc import Callable, Iterator

from attrs import evolve

from fmlock.firstmate.layout import VARIABLES
from fmlock.gate.marks import ANY, is_dynamic, is_pattern
from fmlock.gate.paths.path_judge import locate
from fmlock.gate.paths.targets import Targets
from fmlock.gate.programs.call import SimpleCommand
from fmlock.gate.programs.effects import blame, unknown
from fmlock.gate.rules import program_rules
from fmlock.gate.rules.rule import Arguments, before_dashes, read_arguments
from fmlock.gate.verdict import ASK, NO_OBJECTION, Verdict

FOR_PERSON = Verdict(ASK, "only the user may take over, force a release or trust settings", needs_person=True)


def mentions_person_command(text: str) -> Verdict:
    """`FOR_PERSON` if the text seems to run an fmlock command that only the user may run, such as `takeover`.

    This is the fallback for text that the gate cannot follow, such as `python -c` or an unparsable line.
    """
    after = re.sub(r"""['"\\]""", "", text).partition("fmlock")[2]
    words = set(listed := re.findall(r"[\w./-]+", after))
    is_forced = "--force" in words and not words.isdisjoint(("release", "uninstall", "--uninstall"))
    # Each --dry-run excuses only one `init`.
    approves = not words.isdisjoint(("--yes", "-y")) and listed.count("init") > listed.count("--dry-run")
    found = words.intersection(program_rules.FMLOCK_FOR_PERSON) or is_forced or approves
    return FOR_PERSON if found else NO_OBJECTION


def judge_own(
    call: SimpleCommand, words: list[str], targets: Targets, judge: Callable[[SimpleCommand], Verdict]
) -> Iterator[Verdict]:
    """Yields the verdicts on an fmlock command. `judge` judges the command that `exec` or `run` is given."""
    arguments = read_arguments(program_rules.FMLOCK_OPTIONS, words, options_first=True)
    verb, *rest = arguments.operands or ["status"]
    # As click reads them: the first word that is no option starts the command, and the rest is that command's.
    given = read_arguments(program_rules.FMLOCK_WRAPPER, rest, options_first=True)
    own = before_dashes(rest)
    forced = verb in ("release", "uninstall") and any(each in ("--force", "-f") or ANY in each for each in own)
    if own in (["--help"], ["-h"]):
        return
    if verb in program_rules.FMLOCK_FOR_PERSON or forced or is_dynamic(verb) or is_pattern(verb):
        yield FOR_PERSON
    elif verb == "init":
        given = read_arguments(program_rules.FMLOCK_INIT, rest)
        if given.first("--dry-run"):
            return
        places = given.operands + given.values("--home") + arguments.values("--home")
        yield from (blame("fmlock init", targets.write(locate(each, call.cwd))) for each in places or ["."])
        # --force takes the home from its owner, and --yes approves commands as `trust` does.
        if given.first("--force --yes -y") or given.hidden_option:
            yield FOR_PERSON
        if everywhere := given.first("--user") or given.first("--repair"):
            yield unknown(f"fmlock init {everywhere}")
    elif verb == "saved":
        given = read_arguments(program_rules.FMLOCK_OPTIONS, rest)
        action = "".join(given.operands[:1]) or "list"
        if action == "restore" and _names_this_home(call, targets, arguments, given):
            yield evolve(NO_OBJECTION, takes_home=True)
        elif action not in ("list", "show"):
            yield unknown(f"fmlock saved {action}")
    elif verb not in program_rules.FMLOCK_GUARDED.split():
        yield unknown(f"fmlock {verb}")
    elif verb in program_rules.FMLOCK_ACQUIRING:
        inner = judge(evolve(call, words=given.operands)) if verb in ("exec", "run") else NO_OBJECTION
        # In a sandbox `run --foreground` cannot acquire, so the hook must see it as the first write.
        judged = given.first("--name" if verb == "exec" else "--foreground")
        if judged or given.hidden_option or not _names_this_home(call, targets, arguments, given):
            yield inner
        else:
            # The command runs only for whoever holds this home.
            yield FOR_PERSON if inner.needs_person else evolve(NO_OBJECTION, takes_home=True)
            yield inner if inner.touches_state else NO_OBJECTION


def _names_this_home(call: SimpleCommand, targets: Targets, *options: Arguments) -> bool:
    """Would the fmlock command certainly use the lock of the home being judged?

    Holding some other home gives a command no right to this one.
    """
    given = [(name, value) for each in options for name, value in each.options]
    places = {name[2:].replace("-", "_"): value for name, value in given if name in ("--home", "--state-dir")}
    words = [call.cwd, *places.values(), *(call.variables.get(name, "") for name in VARIABLES)]
    known = not any(is_dynamic(word) or is_pattern(word) for word in words)
    return known and targets.path_judge.is_lock_used_from(call.cwd, call.variables, places)
