"""Making a worktree ready to work in: its included files, its commit hooks and its set-up."""

import os
from collections.abc import Sequence

import attrs

from fmlock.core.identity import Caller
from fmlock.core.text import some
from fmlock.errors import FmlockError
from fmlock.exec.named import DEFAULT_WAIT_SECONDS, holding
from fmlock.lock.refusals import describe_owner
from fmlock.sessions import assignees
from fmlock.system import quoting
from fmlock.worktrees import commands, commit_hooks, including, leftovers, origins, owners
from fmlock.worktrees.commands import Commands, Voice
from fmlock.worktrees.shared_hooks import SharedHooks
from fmlock.worktrees.tree import Stopped, Tree


@attrs.define
class Worktree:
    path: str
    branch: str
    project: str  # the project's folder in it
    target: str  # where it lands; empty if that is not known
    created: bool
    ready: bool = True
    copied: list[str] = attrs.Factory(list)
    owner: str = ""  # another session that has it
    warnings: list[str] = attrs.Factory(list)


def finish(here: Tree, tree: Tree, caller: Caller, *, created: bool, also: Sequence[str], voice: Voice) -> Worktree:
    branch = tree.git.branch()
    made = Worktree(tree.root, branch, tree.home.path, origins.target_of(tree, branch), created)
    if view := owners.is_anothers(tree.home, caller):
        made.owner = describe_owner(tree.home, view)
    elif other := assignees.assign(tree.home, tree.checkout, caller):
        made.warnings.append(f"{other} asked for it earlier and is still open. Another name gives one of your own.")
    origin, may_write = origins.read(tree), not made.owner and tree.files.is_writable(tree.checkout.git_dir)
    if not origins.is_ours(tree):
        return made
    if not may_write:
        who = "Its owner" if made.owner else "The user"
        made.ready = bool(origin.ready_at)
        made.warnings += [] if made.ready else [f"Its set-up is not complete. {who} can finish it: {again(tree)}"]
        return made
    with holding(commands.setups(tree), "fmlock worktree", wait=DEFAULT_WAIT_SECONDS, tell=voice.tell):
        if origins.read(tree).ready_at:  # an agent may have been set up since
            made.copied = including.copy(including.find([here, here.main], also, listed=False), tree)[0]
            leftovers.note_copies(tree, made.copied)
            return made
        try:
            _prepare(here, tree, made, also=also, voice=voice)
        except FmlockError as error:
            hint = f"{error.hint} The worktree is at {tree.root}. Put the cause right, then finish it: {again(tree)}"
            raise Stopped(error.fact, hint.strip(), output=getattr(error, "output", "")) from None
    return made


def again(tree: Tree, name: str = "", start: str | None = None) -> str:
    """Runs wherever the user's shell is."""
    words = [name or tree.git.branch() or os.path.basename(tree.root), *(["--from", start] if start else [])]
    return (
        f"{tree.fmlock} {quoting.join(['worktree', *words, '--home', tree.home.path if name else tree.main.home.path])}"
    )


def _prepare(here: Tree, tree: Tree, made: Worktree, *, also: Sequence[str], voice: Voice) -> None:
    tree.files.make_directory(tree.home.path)  # the project's folder may have no tracked file
    made.copied, visible = including.copy(including.find([here, here.main], also), tree)
    leftovers.note_copies(tree, made.copied)
    if visible:
        made.warnings.append(f"Not copied, since this branch does not ignore them: {some(visible)}.")
    made.warnings += commit_hooks.provide(tree)
    made.warnings += [f"Settings: {problem}" for problem in tree.home.settings.problems[:3]]
    if setup := tree.home.settings.worktree_setup:
        before = tree.unsaved()
        try:
            commands.require_approved(tree, tree.home, "the set-up command")
        except Stopped as error:
            made.ready = False
            made.warnings.append(f"Not set up: {error}\nThen finish it: {again(tree)}")
            return
        with leftovers.noting_output(tree), SharedHooks(tree).guarded(made.warnings.append):
            made.warnings += Commands(tree, tree, made.branch, voice).set_up(setup)
        # It may have installed the worktree's own hooks, or removed the copies.
        made.warnings += [each for each in commit_hooks.provide(tree) if each not in made.warnings]
        if left := [path for path in tree.unsaved() if path not in before]:
            made.warnings.append(f"The set-up left changes that git does not ignore: {some(left)}.")
    elif tree.home.settings.problems:  # they may be why there is no set-up
        made.ready = False
        made.warnings.append(f"Correct that, then finish it: {again(tree)}")
        return
    elif tree.files.kind(os.path.join(tree.root, ".gitmodules")):
        made.warnings.append("Its submodules are empty: `git submodule update --init --recursive` there fills them.")
    origins.write(tree, origins.read(tree).replace(ready_at=tree.system.now()))
