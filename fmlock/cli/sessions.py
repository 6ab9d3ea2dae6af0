"""sessions."""

import click

from fmlock import reports
from fmlock.cli import layout
from fmlock.cli.options import Invocation, common, examples
from fmlock.core.text import duration
from fmlock.errors import FmlockError
from fmlock.registry import hosts


def render(sessions: list[reports.Session]) -> str:
    rows = [
        (
            each.session,
            each.harness,
            str(each.pid),
            each.terminal,
            duration(each.age_seconds),
            "ended" if each.ended else layout.tinted(each.liveness),
            layout.tinted("owner") if each.owner else "reader",
        )
        for each in sessions
    ]
    return (
        layout.table(rows, ("SESSION", "AGENT", "PID", "TERMINAL", "AGE", "STATE", "ROLE")) if rows else "No sessions."
    )


@click.command("sessions", epilog=examples("fmlock sessions"))
@common
def sessions_command(run: Invocation) -> None:
    """List the agent sessions in this home, and which one owns it."""
    sessions = reports.sessions(run.home)
    run.show(sessions, render(sessions))
    try:
        if len(hosts.recorded_pids(run.home)) > len({each.pid for each in sessions}):
            hosts.prune(run.home)
    except FmlockError:
        pass  # listing needs no right to write
