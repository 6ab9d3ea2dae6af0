"""Turns what a program does into the paths that it writes, and judges those."""

import os
from collections.abc import Iterator

from attrs import evolve

from fmlock.gate.marks import BELOW, is_dynamic, is_pattern, plain
from fmlock.gate.paths.path_judge import locate
from fmlock.gate.paths.targets import Targets
from fmlock.gate.programs.action import Action
from fmlock.gate.programs.sharing import judge_sharing
from fmlock.gate.rules import rule as does
from fmlock.gate.verdict import ASK, DENY, NO_OBJECTION, PASS, Verdict, quote
from fmlock.system.files import DIRECTORY

VENV_VARIABLE = "VIRTUAL_ENV"


def unknown(label: str) -> Verdict:
    """The ASK verdict for a command whose effect is not known."""
    return Verdict(ASK, f"{quote(plain(label))} is not known to only read")


def blame(label: str, verdict: Verdict) -> Verdict:
    """Adds the name of the writing command to the reason of a denial. Other verdicts are returned unchanged."""
    if verdict.answer != DENY:
        return verdict
    return evolve(verdict, reason=f"{quote(plain(label))} writes, and {verdict.reason}")


def judge_effect(action: Action, targets: Targets) -> Iterator[Verdict]:
    """Yields a verdict for each path that the action changes, and tells `targets` what it makes or removes."""
    paths = [action.at(each) for each in action.operands if each not in ("", "-")]
    match action.effect:
        case does.READS:
            pass
        case does.WRITES:
            yield from map(targets.write, paths + action.into)
        case does.MAKES_DIRECTORY:
            yield from map(targets.write, paths)
            targets.new_directories += map(os.path.normpath, paths)
        case does.EDITS:
            for path in paths:
                yield targets.rewrite(path) if _descends(action) else targets.write(path, tree=True)
                yield targets.write(path, follow=False)
        case does.REMOVES:
            yield from map(targets.remove, paths)
        case does.COPIES | does.MOVES | does.LINKS:
            yield from _judge_transfer(action, targets)
        case does.COPIES_BLOCKS:
            yield from (targets.write(action.at(each[3:])) for each in action.operands if each[:3] == "of=")
        case does.WRITES_HERE:
            yield from map(targets.write, action.into or [action.call.cwd])
        case does.DOWNLOADS:
            if not action.arguments.first("-O --output-document"):
                yield from map(targets.write, action.into or [action.call.cwd])
        case does.CLONES:
            name = os.path.basename("".join(action.operands[:1]).rstrip("/")).removesuffix(".git")
            yield targets.write(paths[-1] if len(paths) > 1 else action.at(name))
        case does.CHANGES_PROJECT:
            yield targets.write(action.call.cwd, tree=True)
            yield from _judge_named_paths(action, targets)
        case does.CHANGES_ENVIRONMENT:
            yield from _judge_environment(action, targets)
        case does.CHANGES_CHECKOUT | does.SYNCS_CHECKOUT:
            yield from _judge_checkout(action, targets)
            yield from judge_sharing(action, targets)
        case does.ADDS_WORKTREE:
            for path in paths[:1]:
                if (verdict := targets.write(path)).touches_state or verdict.answer == ASK:
                    yield verdict
                else:
                    targets.note_worktree(path)
            yield from judge_sharing(action, targets)
        case does.REMOVES_WORKTREE:
            yield from judge_sharing(action, targets)
            yield from map(targets.remove, paths)
        case _:
            yield unknown(action.label)


def _judge_transfer(action: Action, targets: Targets) -> Iterator[Verdict]:
    """Judges a copy, move or link: each path that it makes, and the sources that a move removes."""
    sources = list(action.operands)
    if action.into:
        destination = action.into[-1]
    elif action.effect == does.LINKS and len(sources) == 1:
        destination = action.call.cwd
    elif len(sources) < 2:
        yield unknown(action.label)  # a glob or a variable may hold both ends
        return
    else:
        if ":" in os.path.splitdrive(sources[-1])[1].partition("/")[0]:
            yield unknown(action.label)  # another host
        destination = action.at(sources.pop())
    if action.effect == does.MOVES:
        yield from (targets.remove(action.at(source)) for source in sources)
    new_paths = [destination]
    is_folder = targets.path_judge.files.kind(destination) == DIRECTORY or destination.endswith("/")
    is_folder |= len(sources) > 1 or os.path.normpath(destination) in targets.new_directories
    if is_folder and not action.arguments.first("-T --no-target-directory"):
        # A source that ends in `/` or `/.` may put its content in the destination itself.
        found = (each for source in sources for each in _matches(action, targets, source))
        names = dict.fromkeys(map(os.path.basename, found))
        new_paths = [locate(BELOW if is_dynamic(name) else name, destination) for name in names]
    if action.arguments.first("--parents --relative") or (action.label == "rsync" and action.arguments.first("-R")):
        new_paths = [destination]
    for new_path in new_paths:
        yield targets.write(new_path, follow=False, tree=True)
        if action.effect == does.LINKS:
            # A symbolic link's target is read from where the link is, and a hard one's from where the command runs.
            targets.note_link(
                new_path,
                [locate(each, base) for each in sources for base in (os.path.dirname(new_path), action.call.cwd)],
            )
        else:
            yield targets.rewrite(new_path)


def _matches(action: Action, targets: Targets, word: str) -> list[str]:
    """The paths that the word matches if it is a glob, or else the word itself."""
    return targets.matches(action.at(word)) if is_pattern(word) and not is_dynamic(action.at(word)) else [word]


def _descends(action: Action) -> bool:
    """Would the action change the homes below a folder that it is given? An archive mostly brings new files."""
    if action.label in ("chmod", "chown", "chgrp"):
        return bool(action.arguments.first("-R --recursive"))
    return action.label != "tar"


def _judge_named_paths(action: Action, targets: Targets) -> Iterator[Verdict]:
    """Asks about each argument that may be a path into the home.

    A build tool has too many options that name another project to list them.
    """
    for word in (*action.arguments.operands, *(value for _, value in action.arguments.options)):
        may_be_path = is_dynamic(word) or "/" in word or os.sep in word or word == ".."
        if may_be_path and targets.write(action.at(word)).answer != PASS:
            yield Verdict(ASK, f"{quote(action.label)} may write in {quote(plain(word))}")


def _judge_environment(action: Action, targets: Targets) -> Iterator[Verdict]:
    """Judges a change to a Python environment: the named target, the program's own, or else the active one."""
    call = action.call
    if action.into:
        yield from (targets.write(each, tree=True) for each in action.into)
    elif "venv" in os.path.dirname(call.words[0]):
        yield targets.write(action.at(os.path.dirname(call.words[0])))
    else:
        yield unknown(action.label)
        if active := call.variables.get(VENV_VARIABLE):
            yield targets.write(action.at(active))
    yield from _judge_named_paths(action, targets)


def _judge_checkout(action: Action, targets: Targets) -> Iterator[Verdict]:
    """Judges a version control command that changes the checkout that it runs in, or one that it names."""
    locations = [action.at(each) for each in action.git_locations]
    verdicts = [targets.repository(action.call.cwd), *(targets.write(each, tree=True) for each in locations)]
    if action.label in ("git clean", "git submodule"):  # these reach into checkouts nested in this one
        verdicts.append(targets.write(action.call.cwd, tree=True))
    if action.label == "git clean" and len(action.arguments.values("-f --force")) > 1:
        verdicts += (targets.sweep(action.at(each), NO_OBJECTION) for each in action.operands or ["."])
    if action.label == "git config":
        verdicts += (targets.write(action.at(each)) for each in action.arguments.values("-f --file"))
        if action.arguments.first("--global --system"):
            verdicts = [Verdict(ASK, "`git config` changes the settings of every repository")]
    for verdict in verdicts:
        if verdict.answer == DENY and action.effect == does.SYNCS_CHECKOUT:
            reason = f"{quote(action.label)} changes the records of the project's repository"
            verdict = Verdict(ASK, reason, placed=True)
        yield verdict
