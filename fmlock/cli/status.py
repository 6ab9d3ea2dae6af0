"""status."""

import click

from fmlock import reports
from fmlock.cli import layout
from fmlock.cli.options import Invocation, common, examples
from fmlock.core.text import count, duration
from fmlock.errors import NoHome
from fmlock.harnesses.base import AUTO_ARM, TURN_END


def render(status: reports.Status) -> str:
    pairs = [("home", status.home), ("state", layout.tinted(status.state)), ("problem", status.problem)]
    if owner := status.owner:
        who = f"{owner.harness} session {owner.session}".strip() + ", " if owner.harness else ""
        age = "" if owner.age_seconds is None else f"{duration(owner.age_seconds)} (tenure {owner.generation})"
        pairs += [
            ("owner", f"{who}pid {owner.pid}, {layout.tinted(owner.liveness)}"),
            ("command", owner.command),
            ("terminal", owner.terminal or "none"),
            ("age", age),
            ("mine", layout.tinted("yes") if status.mine else "no"),
        ]
    if status.tasks_in_flight or status.wakes_waiting:
        work = f"{count(status.tasks_in_flight, 'task')} in flight, {count(status.wakes_waiting, 'wake')} waiting"
        pairs.append(("work", f"{work}; {'watched' if status.watched else 'not watched'}"))
    pairs.append(("away", "on: auto-arm and the guard stand down" if status.away else ""))
    shown = {
        hook: why for hook, why in status.hooks.items() if hook in (AUTO_ARM, TURN_END) or why.startswith("failed")
    }
    pairs += [*shown.items(), *(("settings", problem) for problem in status.settings_problems)]
    return layout.facts([*pairs, ("next", status.next_step)])


@click.command("status", epilog=examples("fmlock status", "fmlock status --json"))
@common
def status_command(run: Invocation) -> None:
    """Show who owns the home, and what to do next."""
    try:
        status = reports.status(run.home, run.caller)
    except NoHome as error:
        status = reports.Status(error.start, "", "no home", error.hint)
    run.show(status, render(status))
