"""`fmlock acquire`, `fmlock check` and `fmlock log`."""

import click

from fmlock.cli import layout, quick
from fmlock.cli.options import SECONDS, Invocation, common, examples
from fmlock.cli.queue import join
from fmlock.core.ownership import Acquisition
from fmlock.core.text import one_line
from fmlock.errors import Misuse
from fmlock.lock import journal
from fmlock.lock.lock import Lock


def show_grant(run: Invocation, grant: Acquisition, *, tells: bool = False) -> None:
    """Print that the session owns the project. With `tells`, also deliver the report of any hand-over."""
    news = quick.news(run.home, grant) if tells else ""
    data = {"owner": True, "home": run.home.path, "pid": grant.pid, "fresh": grant.fresh, "snapshot": grant.snapshot}
    run.show(data | ({"handover": news} if news else {}), f"{quick.describe(run.home, grant)}\n{news}".strip())


@click.command("acquire", epilog=examples("fmlock acquire --wait 60", "fmlock acquire --queue"))
@click.option("--wait", type=SECONDS, default=0.0, help="Wait this long for the project to become free.")
@click.option("--queue", is_flag=True, help="If it is taken, get in line and return. The session is woken with it.")
@common
def acquire_command(run: Invocation, wait: float, queue: bool) -> None:
    """Take the project for the calling session."""
    if queue and wait:
        raise Misuse("--queue returns at once, so it cannot go with --wait")
    if not queue:
        show_grant(run, Lock(run.home).acquire(run.caller, wait=wait), tells=True)
        return
    if grant := join(run):
        show_grant(run, grant, tells=True)


@click.command("check", epilog=examples("fmlock check && git commit"))
@common
def check_command(run: Invocation) -> None:
    """Exit 0 if the calling session owns the project."""
    show_grant(run, quick.check(run.home, run.caller))


@click.command("log", epilog=examples("fmlock log -n 10"))
@click.option("--lines", "-n", type=click.IntRange(min=1), default=40, show_default=True, help="How many entries.")
@common
def log_command(run: Invocation, lines: int) -> None:
    """Show who acquired, lost and was refused the project."""
    entries = journal.read(run.home)[-lines:]
    rows = [
        (
            layout.moment(entry.at),
            layout.tinted(one_line(entry.event)),
            str(entry.generation or ""),
            one_line(f"{entry.harness} {entry.session}"),
            str(entry.pid or ""),
            one_line((f"displaced pid {entry.displaced.pid}: " if entry.displaced else "") + entry.detail, 500),
        )
        for entry in entries
    ]
    run.show(entries, layout.table(rows, ("WHEN", "EVENT", "NO.", "SESSION", "PID", "DETAIL")) or "No entries.")
