"""Making a worktree ready to work in: its included files, its commit hooks and its set-up."""

import os
from collections.abc import Sequence

from attrs import Factory, define, evolve

from fmlock.agents import by_name
from fmlock.core.identity import Caller
from fmlock.core.text import comma_list
from fmlock.errors import FmlockError
from fmlock.git import stranded
from fmlock.home import ports
from fmlock.lock.refusals import describe_owner
from fmlock.sessions import assignees
from fmlock.system import quoting
from fmlock.worktrees import commands, commit_hooks, including, leftovers, origins, owners
from fmlock.worktrees.commands import ProgressOutput, ProjectCommands
from fmlock.worktrees.isolation import agent_shell
from fmlock.worktrees.isolation.variables import ACTIVE, PROGRAMS
from fmlock.worktrees.shared_hooks import SharedHooks
from fmlock.worktrees.tree import ProjectCheckout, Stopped


@define
class Worktree:
    """The result of `fmlock worktree`."""

    path: str
    branch: str
    project: str  # the project's folder in it
    target: str  # where it lands; empty if that is not known
    created: bool
    port: int  # the first of its ten ports
    ready: bool = True
    copied: list[str] = Factory(list)
    owner: str = ""  # another session that has it
    warnings: list[str] = Factory(list)


def finish(
    here: ProjectCheckout,
    tree: ProjectCheckout,
    caller: Caller,
    *,
    created: bool,
    also: Sequence[str],
    reporter: ProgressOutput,
) -> Worktree:
    """Makes the worktree ready, and says what the caller's own shell still needs there."""
    made = _make_ready(here, tree, caller, created=created, also=also, reporter=reporter)
    if not (made.owner or by_name(caller.harness).follows_worktrees) and (advice := venv_advice(tree)):
        made.warnings.append(advice)
    return made


def _make_ready(
    here: ProjectCheckout,
    tree: ProjectCheckout,
    caller: Caller,
    *,
    created: bool,
    also: Sequence[str],
    reporter: ProgressOutput,
) -> Worktree:
    """Assigns the worktree to the caller and prepares it, unless it is another session's or cannot be written."""
    branch, port = tree.git.branch(), ports.of(tree.system, tree.checkout.git_dir)
    made = Worktree(tree.root, branch, tree.home.path, origins.target_of(tree, branch), created, port)
    if view := owners.is_anothers(tree.home, caller):
        made.owner = describe_owner(tree.home, view)
    elif other := assignees.assign(tree.home, tree.checkout, caller):
        made.warnings.append(f"{other} asked for it earlier and is still open. Another name gives one of your own.")
    origin, may_write = origins.read(tree), not made.owner and tree.files.is_writable(tree.checkout.git_dir)
    if may_write:
        stranded.note_inode(tree.files, tree.checkout)
    if not (origins.is_ours(tree) or needs_preparing(tree)):
        return made
    if not may_write:
        who = "Its owner" if made.owner else "The user"
        made.ready = origin.is_ready
        made.warnings += [] if made.ready else [f"Its set-up is not complete. {who} can finish it: {again(tree)}"]
        return made
    agent_shell.changes(tree.home)  # for the files that it writes, which it could not in the agent's sandbox
    with commands.readying(tree, reporter.tell):
        if origins.read(tree).is_ready:  # an agent may have been set up since
            made.copied = including.copy(including.find([here, here.main], also, listed=False), tree)[0]
            leftovers.note_copies(tree, made.copied)
            made.warnings += commit_hooks.provide(tree)
            return made
        try:
            _prepare(here, tree, made, also=also, reporter=reporter)
        except FmlockError as error:
            hint = f"{error.hint} The worktree is at {tree.root}. Put the cause right, then finish it: {again(tree)}"
            raise Stopped(error.fact, hint.strip(), output=getattr(error, "output", "")) from None
    return made


def needs_preparing(tree: ProjectCheckout) -> bool:
    """Is there anything to do to make this worktree ready?"""
    if tree.main is tree and not origins.target_of(tree, tree.git.branch()):  # the trunk of a bare repository
        return False
    has_list = any(tree.files.kind(os.path.join(each.root, including.FILE)) for each in (tree, tree.main))
    return bool(tree.home.settings.worktree_setup) or has_list or commit_hooks.are_missing(tree)


def port_advice(port: int, *, has_variables: bool) -> str:
    """A sentence that names the worktree's ports. `has_variables` says that the reader's shell has them there."""
    block = f"The worktree's ports are {port} to {port + ports.BLOCK_SIZE - 1}"
    if has_variables:
        return f"{block}; $PORT and $FMLOCK_PORT hold the first."
    return f"{block}: start a server there with PORT={port}."


def venv_advice(tree: ProjectCheckout) -> str:
    """Advice on switching the shell's active Python environment to the worktree's. Empty if there is no need."""
    given, wanted = tree.environ, agent_shell.changes(tree.home)
    if not (active := next((given[name] for name in ACTIVE if given.get(name) and name in wanted), "")):
        return ""
    own = wanted.get("VIRTUAL_ENV")
    cure = f". {quoting.quote(os.path.join(own, PROGRAMS, 'activate'))}" if own else f'eval "$({tree.fmlock} env)"'
    return f"Your shell has {active} active, which is not the worktree's. Before Python runs there: `{cure}`."


def again(tree: ProjectCheckout, name: str = "", start: str | None = None) -> str:
    """The `fmlock worktree` command that makes or finishes this worktree, from any folder."""
    words = [name or tree.git.branch() or os.path.basename(tree.root), *(["--from", start] if start else [])]
    return (
        f"{tree.fmlock} {quoting.join(['worktree', *words, '--home', tree.home.path if name else tree.main.home.path])}"
    )


def _prepare(
    here: ProjectCheckout, tree: ProjectCheckout, made: Worktree, *, also: Sequence[str], reporter: ProgressOutput
) -> None:
    """Copies the included files, provides the hooks, runs the set-up, and records the worktree as ready.

    Results and warnings go in `made`.
    """
    tree.files.make_directory(tree.home.path)  # the project's folder may have no tracked file
    made.copied, visible = including.copy(including.find([here, here.main], also), tree)
    leftovers.note_copies(tree, made.copied)
    if visible:
        made.warnings.append(f"Not copied, since this branch does not ignore them: {comma_list(visible)}.")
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
            made.warnings += ProjectCommands(tree, tree, made.branch, reporter).set_up(setup)
        # It may have installed the worktree's own hooks, or removed the copies.
        made.warnings += [each for each in commit_hooks.provide(tree) if each not in made.warnings]
        if left := [path for path in tree.unsaved() if path not in before]:
            made.warnings.append(f"The set-up left changes that git does not ignore: {comma_list(left)}.")
    elif tree.home.settings.problems:  # they may be why there is no set-up
        made.ready = False
        made.warnings.append(f"Correct that, then finish it: {again(tree)}")
        return
    elif tree.files.kind(os.path.join(tree.root, ".gitmodules")):
        made.warnings.append("Its submodules are empty: `git submodule update --init --recursive` there fills them.")
    origin, now = evolve(origins.read(tree), torn_down=False), tree.system.now()
    origins.write(tree, evolve(origin, ready_at=now) if origins.is_ours(tree) else evolve(origin, prepared_at=now))
