"""`fmlock whoami`: showing how the calling session was identified."""

import click

from fmlock import reports
from fmlock.cli import layout
from fmlock.cli.options import Invocation, common, examples
from fmlock.core.text import one_line
from fmlock.errors import Unidentified


@click.command("whoami", epilog=examples("fmlock whoami"))
@common
def whoami_command(run: Invocation) -> int:
    """Show which session is calling, and how that was decided."""
    found = reports.identity(run.system, run.caller)
    session = f"{found.harness} session {found.session}".strip()
    knows_id = found.sandboxed and bool(found.session)
    if found.identified:
        summary = f"{session}, pid {found.anchor_pid} ({'proven' if found.proven else 'not proven'})"
    elif knows_id:
        outside = f" (pid {found.declared_pid} outside)" if found.declared_pid else ""
        summary = f"{session}, in a sandbox that hides its process{outside}: it can check the lock, but not take it"
    else:
        summary = Unidentified(found.problem).fact
    rows = [
        (
            f"{'   ' * (depth - 1)}{'`- ' if depth else ''}{each.pid} {one_line(each.command, 48)}",
            click.style(each.why, fg="green", bold=True) if each.is_anchor else each.why,
        )
        for depth, each in enumerate(reversed(found.ancestry))
    ]
    run.show(found, f"{summary}\n\n{layout.table(rows)}".rstrip())
    return 0 if found.identified or knows_id else Unidentified.exit_status
