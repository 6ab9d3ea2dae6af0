"""worktree and land."""

import os
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import click

from fmlock.cli import layout
from fmlock.cli.options import SECONDS, Invocation, common, examples, tell
from fmlock.core import structured
from fmlock.core.text import count, listing, one_line, quoted, some
from fmlock.errors import Misuse, NoHome
from fmlock.git import worktrees
from fmlock.git.checkout import Checkout
from fmlock.harnesses import by_name
from fmlock.home.locate import Homes
from fmlock.home.nested import homes_below
from fmlock.install import survey
from fmlock.system import quoting
from fmlock.worktrees import landing, making, pruning
from fmlock.worktrees.commands import Voice
from fmlock.worktrees.tree import Stopped, Tree


def _here(run: Invocation) -> Tree:
    """A worktree is entered at its top, which may be above the project."""
    try:
        return Tree.of(run.home)
    except NoHome as error:
        checkout = Checkout.around(run.system.files, error.start)
        main = worktrees.main_root(run.system, checkout) if checkout and checkout.is_linked else ""
        below = homes_below(Homes(run.system, None), main) if main else []
        if not (checkout and below):
            raise
        folder = os.path.join(checkout.root, os.path.relpath(below[0].main, main))
        raise Misuse(error.fact, f"Run this in {folder}.") from None


@contextmanager
def _voice(run: Invocation) -> Iterator[Voice]:
    """A person at a terminal sees a command's output as it comes. Anyone else gets its end, if it fails."""
    is_live = sys.stderr.isatty() and run.is_person

    def echo(chunk: bytes) -> None:
        with suppress(OSError):
            click.echo(chunk, err=True, nl=False) if is_live else None

    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that it cleans up as after Ctrl-C
    try:
        yield Voice(lambda text: tell(one_line(text, 600)), echo)
    except Stopped as error:
        if error.output and not is_live:
            click.echo(quoted(error.output, 3000), err=True)
        raise


@click.command(
    "worktree",
    epilog=examples("fmlock worktree search", "fmlock worktree fix/login --from release", "fmlock worktree --prune"),
)
@click.argument("name", required=False)
@click.option("--from", "start", metavar="BRANCH", help="Start there and land there (default: the current branch).")
@click.option("--prune", is_flag=True, help="Remove the worktrees whose work has landed, or only NAME.")
@click.option("--dry-run", is_flag=True, help="With --prune: only say which.")
@click.option(
    "--force", is_flag=True, help="With --prune NAME: give up its ignored files. Unlanded commits keep their branch."
)
@common
def worktree_command(
    run: Invocation, name: str | None, start: str | None, prune: bool, dry_run: bool, force: bool
) -> int:
    """Make a branch and a worktree that is ready to work in, or find it again.

    It gets the ignored files that .worktreeinclude names, and the project's set-up command is run in it.
    """
    if "" in (name, start):
        raise Misuse("a name is empty")
    if (start and prune) or (dry_run and not prune):
        raise Misuse("--dry-run goes with --prune, and --from without it")
    if force and not (prune and name):
        raise Misuse("--force goes with --prune and the name of one worktree")
    here = _here(run)
    if prune:
        return _prune(run, here, name, dry_run=dry_run, force=force)
    hooks = survey.local_hook_files(run.system, here.main.home.path)
    with _voice(run) as voice:
        made = making.make(here, run.caller, name, start=start, also=hooks, voice=voice)
    if run.is_person and set(hooks) & set(made.copied) and not here.main.checkout.relative(made.path):
        made.warnings.append(f"Some agents skip hooks until you trust the folder: see `{here.fmlock} doctor` there.")
    step = _way_in(run, here, made)
    lands = f", to land on {made.target}" * bool(made.target)
    state = "Found" if not made.created else "Made"
    lines = [f"{state} the worktree of {made.branch or 'a detached head'}{lands}:", made.path]
    included = [path for path in made.copied if path not in hooks]
    lines += [f"Copied {some(included)}."] if included else []
    run.show(structured.plain(made) | {"next_step": step}, "\n".join([*lines, *made.warnings, step]))
    return 0


def _way_in(run: Invocation, here: Tree, made: making.Worktree) -> str:
    if made.owner:
        return f"It is owned by {made.owner}. `{here.fmlock} worktree NAME` with another name makes a new one."
    folder, onto = quoting.quote(made.project), "" if made.target else " --onto BRANCH"
    land = f"Commit there, and `{here.fmlock} land{onto}` checks and lands the commits."
    if not run.is_person:
        return f"{by_name(run.caller.harness).way_into(folder)}\n{land}"
    nearby = quoting.nearer(made.project, run.system.working_directory())
    return f"Next: `cd {quoting.quote(nearby)}`, and start an agent.\n{land}"


def _prune(run: Invocation, here: Tree, name: str | None, *, dry_run: bool, force: bool) -> int:
    if force and name and not (run.is_person or dry_run):
        command = (
            f"{here.fmlock} {quoting.join(['worktree', '--prune', name, '--force', '--home', here.main.home.path])}"
        )
        raise Stopped(
            "only the user may give up files that are nowhere else", f"Ask them to run, in a terminal: {command}"
        )
    if not dry_run:
        here.require_writable(run.caller, [here.checkout.common_dir], "worktree", "--prune", *filter(None, [name]))
    results = pruning.prune(here, run.caller, name, dry_run=dry_run, force=force)
    done = "would remove" if dry_run else "removed"
    rows = [
        (
            done if each.removed else "kept",
            one_line(each.branch or each.path),
            one_line(each.reason or _given_up(each), 1000),
        )
        for each in results
    ]
    run.show(results, layout.table(rows) or "There are no worktrees.")
    return 1 if name and not results[0].removed else 0


def _given_up(pruned: pruning.Pruned) -> str:
    return f"with its ignored files: {some(pruned.files)}" if pruned.files else ""


@click.command(
    "land", epilog=examples("fmlock land", "fmlock land search --wait 600", "fmlock run --name land -- fmlock land")
)
@click.argument("name", required=False)
@click.option("--onto", metavar="BRANCH", help="Land there (default: the branch that the worktree came from).")
@click.option("--with-base", is_flag=True, help="Also land commits that it was built on, and that the target lacks.")
@click.option(
    "--wait",
    type=SECONDS,
    help=f"Wait this long for other landings, and for an owner that is working (default: an hour, and "
    f"{landing.OWNER_SECONDS:g} or in a task {landing.OWNER_SECONDS_AS_TASK:g}).",
)
@common
def land_command(run: Invocation, name: str | None, onto: str | None, with_base: bool, wait: float | None) -> None:
    """Check a worktree's commits on top of the branch that it came from, and land them.

    NAME is the worktree, if not the current one. Exits 0 only if its commits have landed.
    """
    here = _here(run)
    with _voice(run) as voice:
        tree = here if name is None else here.require(name)
        landed = landing.Landing(tree, run.caller, onto=onto, with_base=with_base, wait=wait, voice=voice).run()
    lines = [f"{landed.branch} has already landed on {landed.upstream or landed.target}."]
    if landed.upstream:
        lines.append(f"{landed.target} here gets it with its next `git pull`.")
    if landed.commits:
        checked = f"`{landed.check}` passed" if landed.check else "no `[land] check` is set, so none was run"
        numbers = f"{count(len(landed.commits), 'commit')}, {count(len(landed.files), 'file')}"
        lines = [f"Landed {landed.branch} on {landed.target}: {numbers}; {checked}.", listing(landed.commits, 8)]
    if landed.refreshed and not sys.stdout.isatty():
        lines += [f"These files here now have {landed.target}'s changes, so read them again before you edit:"]
        lines += [listing(landed.refreshed)]
    run.show(landed, "\n".join([*lines, *landed.warnings]))
