"""`fmlock env` as a click command. The usual calls skip click: see shell_variables.py."""

import click

from fmlock.cli.options import Invocation, common, examples
from fmlock.cli.shell_variables import print_variables


@click.command("env", epilog=examples('eval "$(fmlock env)"', "fmlock env --json"))
@click.option("--undoable", is_flag=True, help="Also set $fmlock_undo to the commands that take them back.")
@common
def env_command(run: Invocation, undoable: bool) -> int:
    """Print the variables that a shell needs in this worktree.

    They are its ports, its name and its own Python environment. Outside a linked worktree there are none.
    """
    return print_variables(run.places, run.system, as_json=run.as_json, undoable=undoable)
