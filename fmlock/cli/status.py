"""`fmlock status`: who owns the project, and what to do next."""

import click

from fmlock import reports
from fmlock.agents.hooks import AUTO_ARM, TURN_END
from fmlock.cli import layout, overview, watching
from fmlock.cli.options import Invocation, Seconds, common, examples
from fmlock.core.text import count, duration, one_line
from fmlock.core.values import EXEC
from fmlock.errors import NoHome
from fmlock.settings.values import WHEN_IDLE


def _activity(owner: reports.OwnerReport) -> str:
    if owner.activity is None:
        return ""
    if owner.activity_reason:
        return f"{owner.activity}: {owner.activity_reason}"
    return f"{owner.activity} for {duration(owner.activity_seconds or 0.0)}"


def render(status: reports.Status) -> str:
    state = layout.tinted("no project" if status.state == "no home" else status.state)
    pairs = [("project", one_line(status.home, 1000)), ("state", state)]
    pairs.append(("problem", one_line(status.problem, 1000)))
    if owner := status.owner:
        who = "a command under `fmlock exec`" if owner.harness == EXEC else f"{owner.harness} session {owner.session}"
        who = f"{who.strip()}, " if owner.harness else ""
        age = "" if owner.age_seconds is None else duration(owner.age_seconds)
        turns = "it passes to the next session that writes while the owner is idle"
        pairs += [
            ("owner", f"{who}pid {owner.pid}, {layout.tinted(owner.liveness)}"),
            ("activity", _activity(owner)),
            ("turns", turns if status.handover == WHEN_IDLE else ""),
            ("visiting", "until its turn and its tasks here have ended" if owner.visitor else ""),
            ("command", owner.command),
            ("terminal", owner.terminal or "none"),
            ("age", age),
            ("mine", layout.tinted("yes") if status.mine else "no"),
        ]
    for each in status.queue:
        who = f"{each.harness} session {each.session}".strip()
        pairs.append((f"queue {each.position}", f"{who}, pid {each.pid}, for {duration(each.age_seconds)}"))
    if status.tasks_in_flight or status.wakes_waiting:
        work = f"{count(status.tasks_in_flight, 'task')} in flight, {count(status.wakes_waiting, 'wake')} waiting"
        pairs.append(("work", f"{work}; {'watched' if status.watched else 'not watched'}"))
    pairs.append(("away", "on: nothing wakes the owner" if status.away else ""))
    labels: dict[str, str] = {AUTO_ARM: "watcher", TURN_END: "turn end"}
    # These hooks' last decisions are out of date once the owner has gone. Failed hooks are always shown.
    wanted = (*(labels if status.state == "held" else ()), *status.failed_hooks)
    shown = {labels.get(hook, hook): why for hook, why in status.hooks.items() if hook in wanted}
    pairs += [
        *shown.items(),
        ("keeper", status.keeper),
        *(("settings", problem) for problem in status.settings_problems),
    ]
    return layout.facts([*pairs, ("next", status.next_step)])


@click.command("status", epilog=examples("fmlock status", "fmlock status --json", "fmlock status --all --watch"))
@click.option("--all", "everything", is_flag=True, help="Every project and worktree of this user, from any folder.")
@click.option("--watch", is_flag=True, help="Keep showing the owner, sessions, tasks and wakes, until Ctrl-C.")
@click.option("--interval", type=Seconds(0.05, 3600), default=1.0, show_default=True, help="How often --watch looks.")
@common
def status_command(run: Invocation, everything: bool, watch: bool, interval: float) -> None:
    """Show who owns the project, and what to do next."""
    if watch:
        watching.watch(run, lambda: overview.look(run) if everything else watching.of_project(run, render), interval)
        return
    if everything:
        run.show(*overview.look(run))
        return
    try:
        status = reports.status(run.home, run.caller)
    except NoHome as error:
        status = reports.without_home(error)
    run.show(status, render(status))
