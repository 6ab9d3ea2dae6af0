"""`fmlock trust`: approving the commands in a project's settings."""

import click

from fmlock.cli import layout
from fmlock.cli.options import Invocation, common, examples, yes_option
from fmlock.home import trust


@click.command("trust", epilog=examples("fmlock trust", "fmlock trust --revoke"))
@click.option("--revoke", is_flag=True, help="Withdraw the approval.")
@yes_option
@common
def trust_command(run: Invocation, revoke: bool, yes: bool) -> None:
    """Approve the commands in this project's settings."""
    home = run.home
    commands = trust.commands(home.settings)
    for problem in home.settings.problems:
        click.echo(f"fmlock: {problem}", err=True)
    text, is_unchecked = "nothing to approve", not revoke and trust.has_lost_its_check(home)
    if revoke:
        trust.revoke(home)
        text = "approval withdrawn"
    elif commands or is_unchecked:
        if commands:
            rows = layout.table([(f"  {purpose}", trust.visible(command)) for purpose, command in commands])
            click.echo(f"{home.settings_file} would run these, outside any sandbox:\n{rows}", err=True)
        if is_unchecked:
            click.echo(f"{home.settings_file} has no `[land] check` now, so landings would not be checked.", err=True)
        run.confirm(
            "Approve them?" if commands else "Approve that?", yes=yes or (trust.is_approved(home) and not is_unchecked)
        )
        trust.approve(home)
        text = "approved, until the commands change"
    run.show({"approved": trust.is_approved(home), "commands": [command for _, command in commands]}, text)
