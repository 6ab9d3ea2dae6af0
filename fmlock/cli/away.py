"""`fmlock away`: turning wakes off and on."""

import click

from fmlock.cli.options import Invocation, common, examples
from fmlock.state import activity
from fmlock.tasks import watch_state


@click.command("away", epilog=examples("fmlock away on", "fmlock away off"))
@click.argument("mode", type=click.Choice(["on", "off"]), required=False)
@common
def away_command(run: Invocation, mode: str | None) -> None:
    """Say that something else supervises, so that fmlock wakes nobody."""
    home = run.home
    if mode:
        run.require_owner_or_person()
        # Take the mutex: a watcher holds it from its last check of the away file until it has sent its wake.
        with home.mutex():
            if mode == "off":
                home.files.remove(home.state.away)
            elif not activity.is_away(home):
                home.files.publish(home.state.away, f"{int(run.system.now())}\n".encode())
    away = activity.is_away(home)
    if mode == "off":
        watch_state.call_watcher(home)
    effect = "wakes queue until it is off" if away else "work is watched again, by the end of the owner's next turn"
    run.show({"away": away}, f"away mode is {'on' if away else 'off'}: {effect}")
