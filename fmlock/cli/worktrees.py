"""`fmlock worktree`: making, moving and pruning worktrees."""

import click

from fmlock.agents import by_name
from fmlock.cli import layout
from fmlock.cli.checkouts import current_checkout, progress_output
from fmlock.cli.options import Invocation, common, examples
from fmlock.core import codec
from fmlock.core.text import comma_list, one_line
from fmlock.errors import Misuse
from fmlock.install import granting, survey
from fmlock.system import quoting
from fmlock.worktrees import making, pruning, readying, relocating
from fmlock.worktrees.readying import Worktree
from fmlock.worktrees.tree import ProjectCheckout, Stopped


@click.command(
    "worktree",
    epilog=examples("fmlock worktree search", "fmlock worktree fix/login --from release", "fmlock worktree --prune"),
)
@click.argument("name", required=False)
@click.option("--from", "start", metavar="BRANCH", help="Start there and land there (default: the current branch).")
@click.option("--prune", is_flag=True, help="Remove the worktrees whose work has landed, or only NAME.")
@click.option("--move", is_flag=True, help="Move the worktree NAME out of the main checkout, to where new ones go.")
@click.option("--dry-run", is_flag=True, help="With --prune: only say which.")
@click.option(
    "--force", is_flag=True, help="With --prune NAME: give up its ignored files. Unlanded commits keep their branch."
)
@common
def worktree_command(
    run: Invocation, name: str | None, start: str | None, prune: bool, move: bool, dry_run: bool, force: bool
) -> int:
    """Make a branch and a worktree that is ready to work in, or find it again.

    It gets the ignored files that .worktreeinclude names, and the project's set-up command is run in it.
    """
    if "" in (name, start):
        raise Misuse("a name is empty")
    if move and (prune or start or dry_run or not name):
        raise Misuse("--move takes the name of one worktree, and no other option")
    if (start and prune) or (dry_run and not prune):
        raise Misuse("--dry-run goes with --prune, and --from without it")
    if force and not (prune and name):
        raise Misuse("--force goes with --prune and the name of one worktree")
    here = current_checkout(run)
    if move and name:
        moved = relocating.move_out(here, run.caller, name)
        run.show({"path": moved.root}, f"The worktree {one_line(name)} is now in:\n{moved.root}")
        return 0
    if prune:
        return _prune(run, here, name, dry_run=dry_run, force=force)
    hooks = survey.local_hook_files(run.system, here.main.home.path)
    with progress_output(run) as reporter:
        made = making.make(here, run.caller, name, start=start, also=hooks, reporter=reporter)
    if run.is_person and set(hooks) & set(made.copied) and not here.main.checkout.relative(made.path):
        made.warnings.append(f"Some agents skip hooks until you trust the folder: see `{here.fmlock} doctor` there.")
    if not run.is_person and granting.lacks_folder(here.main, by_name(run.caller.harness)):
        init = f"{here.fmlock} init {quoting.quote(here.main.home.path)} --agent {run.caller.harness}"
        made.warnings.append(f"If you are not allowed to work there, ask the user to run: {init}")
    step = _how_to_enter(run, here, made)
    lands = f", to land on {made.target}" if made.target else ""
    state = "Found" if not made.created else "Made"
    lines = [f"{state} the worktree of {made.branch or 'a detached head'}{lands}:", made.path]
    included = [path for path in made.copied if path not in hooks]
    lines += [f"Copied {comma_list(included)}."] if included else []
    lines += [readying.port_advice(made.port, has_variables=by_name(run.caller.harness).follows_worktrees)]
    run.show(codec.plain(made) | {"next_step": step}, "\n".join([*lines, *made.warnings, step]))
    return 0


def _how_to_enter(run: Invocation, here: ProjectCheckout, made: Worktree) -> str:
    """Advice on how to start working in the worktree and land from it, or that another session owns it."""
    if made.owner:
        return f"It is owned by {made.owner}. `{here.fmlock} worktree NAME` with another name makes a new one."
    folder, onto = quoting.quote(made.project), "" if made.target else " --onto BRANCH"
    land = f"Commit there, and `{here.fmlock} land{onto}` checks and lands the commits."
    if not run.is_person:
        return f"{by_name(run.caller.harness).how_to_enter(folder)}\n{land}"
    nearby = quoting.nearer(made.project, run.system.working_directory())
    return f"Next: `cd {quoting.quote(nearby)}`, and start an agent.\n{land}"


def _prune(run: Invocation, here: ProjectCheckout, name: str | None, *, dry_run: bool, force: bool) -> int:
    """Run `worktree --prune` and print the results. Returns 1 if a worktree was named and is kept."""
    if force and name and not (run.is_person or dry_run):
        command = (
            f"{here.fmlock} {quoting.join(['worktree', '--prune', name, '--force', '--home', here.main.home.path])}"
        )
        raise Stopped(
            "only the user may give up files that are nowhere else", f"Ask them to run, in a terminal: {command}"
        )
    if not dry_run:
        here.require_writable(run.caller, [here.checkout.common_dir], "worktree", "--prune", *filter(None, [name]))
    with progress_output(run) as reporter:
        results = pruning.prune(here, run.caller, name, dry_run=dry_run, force=force, reporter=reporter)
    done = "would remove" if dry_run else "removed"
    rows = [
        (
            done if each.removed else "kept",
            one_line(each.branch or each.path),
            one_line(each.reason or _deleted_files(each), 1000),
        )
        for each in results
    ]
    run.show(results, layout.table(rows) or "There are no worktrees.")
    return 1 if name and not results[0].removed else 0


def _deleted_files(pruned: pruning.Pruned) -> str:
    """A phrase that names the files deleted with a pruned worktree. Empty if there are none."""
    return f"and with it: {comma_list(pruned.files)}" if pruned.files else ""
