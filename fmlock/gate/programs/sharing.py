"""Judges git commands that reach from one checkout into another: by a stash, a branch or a worktree's name."""

import os
import re
from collections.abc import Iterator

from attrs import evolve

from fmlock.errors import GitRefused
from fmlock.gate.marks import is_dynamic
from fmlock.gate.paths.targets import Targets
from fmlock.gate.programs.action import Action
from fmlock.gate.verdict import ASK, DENY, Verdict, quote
from fmlock.git import worktrees
from fmlock.git.checkout import Checkout
from fmlock.git.repository import DETACHED, Git
from fmlock.system.files import IfReachable

# Git's ways to touch what a repository's checkouts share.
VERBS = ("stash", "worktree", "update-ref", "symbolic-ref", "reflog")
VERBS_IF_FORCED = ("branch", "checkout", "switch", "fetch")
# Git itself refuses to move or delete a branch that is checked out elsewhere, except with these options.
FORCING_OPTIONS = {
    "git checkout": "-B --ignore-other-worktrees",
    "git switch": "-C --force-create --ignore-other-worktrees",
    "git branch": "-m -M -C --move",
    "git fetch": "-u --update-head-ok",
    "git worktree add": "-f --force",
}
_ATTACHED = re.compile(r"(?:-[a-z]*[BC]|--force-create=)(.+)")  # the branch to reset, as in `-Bmain`
_PLUMBING = ("git update-ref", "git symbolic-ref")


def judge_sharing(action: Action, targets: Targets) -> Iterator[Verdict]:
    """Yields the verdicts on what a git command would take from the repository's other checkouts."""
    if not (action.label.startswith("git ") and action.label.split()[1] in VERBS + VERBS_IF_FORCED):
        return
    cwd = action.call.cwd
    checkout = None if is_dynamic(cwd) else targets.path_judge.repository(cwd)
    with IfReachable():
        if checkout and (others := worktrees.others(targets.path_judge.system, checkout)):
            yield from _judge_worktree_name(action, targets, others)
            try:
                yield from _judge_branches(action, targets, others)
                yield from _judge_stashes(action, targets, checkout, others)
            except GitRefused:
                yield Verdict(ASK, f"git does not say what {quote(action.label)} would take from another checkout")


def _git(targets: Targets, checkout: Checkout) -> Git:
    return Git(checkout, targets.path_judge.system.environ)


def _judge_worktree_name(action: Action, targets: Targets, others: list[Checkout]) -> Iterator[Verdict]:
    """Judges the removal or move of a worktree given by the end of its path, which git accepts from anywhere."""
    for name in action.operands[:1] if action.label in ("git worktree remove", "git worktree move") else ():
        end = os.sep + name.replace("/", os.sep)
        yield from (targets.remove(each.root) for each in others if each.is_linked and each.root.endswith(end))


def _judge_branches(action: Action, targets: Targets, others: list[Checkout]) -> Iterator[Verdict]:
    """Judges a forced change to a branch that another checkout has checked out, as a change to that checkout."""
    if not (action.label in _PLUMBING or action.arguments.first(FORCING_OPTIONS.get(action.label, ""))):
        return
    # What follows the branch that is reset is only where it will start from.
    first_only = action.label == "git update-ref" or action.arguments.first("-B -C --force-create")
    named = action.arguments.values("-B") if action.label == "git worktree add" else []
    named = named or action.operands[: 1 if first_only and action.label != "git branch" else None]
    attached = [found[1] for word in action.call.words if (found := _ATTACHED.fullmatch(word))]
    branches = {each.rpartition(":")[2].removeprefix("refs/heads/") for each in [*attached, *named]}
    for other in others:
        if (branch := _git(targets, other).branch()) and branch in branches:
            verdict = targets.repository(other.root)
            yield evolve(verdict, reason=f"{quote(branch)} is checked out there") if verdict.answer == DENY else verdict


def _judge_stashes(action: Action, targets: Targets, checkout: Checkout, others: list[Checkout]) -> Iterator[Verdict]:
    """Judges the dropping of stashes that were made in another checkout."""
    if not action.label.startswith(("git stash", "git update-ref", "git reflog")):
        return
    stashes = _git(targets, checkout).reflog("refs/stash")[::-1]
    for number in _dropped(action, targets, checkout, len(stashes)):
        time, message = stashes[number].time, stashes[number].message
        # A branch is in one checkout at a time, so it tells which checkout made the stash.
        branch = message.partition(": ")[0].removeprefix("WIP on ").removeprefix("On ")
        if branch in _git(targets, checkout).branches_at(time) and branch != DETACHED:
            continue
        for other in (each for each in others if branch in _git(targets, each).branches_at(time)):
            reason = f"{quote(action.label)} would drop stash@{{{number}}}, which was made on {quote(branch)}"
            yield targets.path_judge.judge_shared(other.root, reason)


def _dropped(action: Action, targets: Targets, checkout: Checkout, count: int) -> range:
    """The numbers of the existing stashes that the command removes. A push is noted in `targets.stashed`."""
    verb, *rest = action.operands or ["push"]
    if action.label != "git stash":
        named = any(re.match(r"(refs/)?stash(@|$)", each) for each in action.operands)
        expires = action.label == "git reflog expire" and action.arguments.first("--all")
        return range(count if expires or (named and action.label.startswith(("git update-ref", "git reflog"))) else 0)
    if verb not in ("pop", "drop", "branch", "clear"):
        if verb not in ("apply", "create"):
            targets.stashed[checkout.root] = bool(action.arguments.first("-u -a --include-untracked --all"))
        return range(0)
    given = re.fullmatch(r"(?:(?:refs/)?stash@\{)?(\d{1,9})\}?", "".join(rest[verb == "branch" :]) or "0")
    if verb == "clear" or not given:
        return range(count)
    number = int(given[1]) - (count > 0 and _has_pushed(targets, checkout))
    return range(max(number, 0), min(number + 1, count))


def _has_pushed(targets: Targets, checkout: Checkout) -> bool:
    """Does an earlier `git stash` in the command line really add a stash?

    With nothing to save, it succeeds and adds none, and the `pop` after it takes someone else's.
    """
    if checkout.root not in targets.stashed:
        return False
    try:
        return bool(_git(targets, checkout).changes(untracked=targets.stashed[checkout.root]))
    except GitRefused:
        return False
