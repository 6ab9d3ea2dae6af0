"""`fmlock sessions`: listing the agent sessions in a project."""

import click

from fmlock import reports
from fmlock.cli import layout
from fmlock.cli.options import Invocation, common, examples
from fmlock.core.text import duration
from fmlock.core.values import DEAD
from fmlock.errors import StateError
from fmlock.home import Home
from fmlock.lock.reading import read_lock
from fmlock.lock.refusals import describe_owner
from fmlock.sessions import hosts


def render(sessions: list[reports.SessionRow]) -> str:
    rows = [
        (
            each.session,
            each.harness,
            str(each.pid),
            each.terminal,
            duration(each.age_seconds),
            "ended" if each.ended else layout.tinted(each.liveness),
            layout.tinted(each.role),
        )
        for each in sessions
    ]
    return layout.table(rows, ("SESSION", "AGENT", "PID", "TERMINAL", "AGE", "STATE", "ROLE")) or "No sessions."


def _remarks(home: Home, sessions: list[reports.SessionRow]) -> list[str]:
    """Lines for what the table cannot show: corrupt records, an unreadable lock, or an owner with no row."""
    remarks = [f"{home.state.host(pid)} is corrupt; session start replaces it." for pid in hosts.corrupt_pids(home)]
    try:
        view = read_lock(home)
    except StateError as error:
        return [*remarks, f"Who owns the project is not known: {error.fact}."]
    if view.pid and view.liveness != DEAD and not any(each.owner for each in sessions):
        remarks.append(f"The project is owned by {describe_owner(home, view)}, which no session start has recorded.")
    return remarks


@click.command("sessions", epilog=examples("fmlock sessions"))
@common
def sessions_command(run: Invocation) -> None:
    """List the agent sessions in this project, and which one owns it."""
    sessions = reports.sessions(run.home)
    run.show(sessions, "\n".join([render(sessions), *_remarks(run.home, sessions)]))
