"""`fmlock land`: checking a worktree's commits and landing them on their target branch."""

import sys

import click

from fmlock.cli.checkouts import current_checkout, progress_output
from fmlock.cli.options import SECONDS, Invocation, common, examples
from fmlock.core.text import count, listing
from fmlock.landing import landing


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
    here = current_checkout(run)
    with progress_output(run) as reporter:
        tree = here if name is None else here.require(name)
        landed = landing.Landing(tree, run.caller, onto=onto, with_base=with_base, wait=wait, reporter=reporter).run()
    lines = [f"{landed.branch} has already landed on {landed.upstream or landed.target}."]
    if landed.upstream:
        lines.append(f"{landed.target} here gets it with its next `git pull`.")
    if landed.commits:
        checked = f"`{landed.check}` passed" if landed.check else "no `[land] check` is set, so none was run"
        numbers = f"{count(len(landed.commits), 'commit')}, {count(len(landed.files), 'file')}"
        lines = [f"Landed {landed.branch} on {landed.target}: {numbers}; {checked}.", listing(landed.commits, 8)]
        if not landed.check:
            lines.append(_how_to_get_a_check(tree.fmlock, is_agent=bool(run.caller.harness)))
    if landed.refreshed and not sys.stdout.isatty():
        lines += [f"These files here now have {landed.target}'s changes, so read them again before you edit:"]
        lines += [listing(landed.refreshed)]
    run.show(landed, "\n".join([*lines, *landed.warnings]))


def _how_to_get_a_check(fmlock: str, *, is_agent: bool) -> str:
    by_init = f"run `{fmlock} init` in the main checkout, which proposes one from the project's files"
    by_hand = f"set `[land] check` and run `{fmlock} trust`"
    if is_agent:
        return f"To get a check, ask the user to {by_init}, or to {by_hand}."
    return f"To get a check, {by_init}, or {by_hand}."
