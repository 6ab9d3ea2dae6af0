"""`fmlock run`, `fmlock watch` and `fmlock tasks`."""

import click

from fmlock.agents import by_name
from fmlock.cli import layout
from fmlock.cli.options import SECONDS, Invocation, common, examples
from fmlock.core.text import duration, last_lines, one_line, quoted
from fmlock.core.values import MAX_PID
from fmlock.errors import Busy
from fmlock.lock.lock import Lock
from fmlock.sessions import hosts
from fmlock.state import wakes
from fmlock.state.record import QUEUED, TASK
from fmlock.tasks import cancelling, launching, listing
from fmlock.tasks.status_lines import DONE, WAKING_VERBS
from fmlock.wakes import delivery

_LOG_CHARACTERS, _LOG_WIDTH = 100_000, 2000
_LONG_WAIT = 86400
name_option = click.option("--name", help="The task's name (default: from the command).")
timeout_option = click.option("--timeout", type=SECONDS, help="End it, as failed, after this long.")


def _show_started(run: Invocation, name: str) -> None:
    """Say that the task has started, and how the caller will get its result."""
    # Hooks follow the session's project, not its `cd`. A session record in this home shows that they run here.
    if (decision := Lock(run.home).judge(run.caller)).is_delegate:
        text = f"started task {name}. Its result goes to the owner; to get it yourself, use `fmlock tasks wait {name}`."
    elif decision.is_visitor or (run.caller.life and hosts.read(run.home, run.caller.life)):
        text = f"started task {name}. End your turn: the result will reach you, so do not poll."
        if (agent := by_name(run.caller.harness)).reports_background_jobs and not agent.can_be_woken:
            wait = f"fmlock tasks wait {name} --timeout {_LONG_WAIT}"
            text = f"started task {name}. To be woken, run `{wait}` as a background command, and end your turn."
    else:
        unheard = f"This session's hooks have not started in {run.home.path}, so do not count on a wake"
        text = f"started task {name}. {unheard}: use `fmlock tasks wait {name}`."
    run.show({"task": name, "log": run.home.state.task_log(name)}, text)


@click.command(
    "run",
    context_settings={"allow_interspersed_args": False},
    epilog=examples(
        "fmlock run -- make test",
        "fmlock run --until 'ready in' -- npm run dev",
        "fmlock run --name e2e --timeout 900 -- sh -c 'make && ./e2e'",
    ),
)
@name_option
@timeout_option
@click.option("--foreground", is_flag=True, help="Stay and show its output: for a sandbox, where nothing can detach.")
@click.option(
    "--until",
    metavar="PATTERN",
    help="For a server: wake when a line matches this, or after a minute, and leave it running.",
)
@click.argument("command", nargs=-1, required=True)
@common
def run_command(
    run: Invocation,
    name: str | None,
    timeout: float | None,
    foreground: bool,
    until: str | None,
    command: tuple[str, ...],
) -> int:
    """Start a detached, logged task, and be woken with its result."""
    job = launching.command_job(run.home, command, timeout, until)
    if foreground:
        return launching.run_in_foreground(run.home, run.caller, job, name=name)
    _show_started(run, launching.start(run.home, run.caller, job, name=name))
    return 0


@click.command("watch", epilog=examples("fmlock watch --pid 4242", "fmlock watch --file dist/app.tar --timeout 600"))
@click.option("--pid", type=click.IntRange(1, MAX_PID), help="Wake when this process ends.")
@click.option("--file", "path", metavar="PATH", help="Wake when this file appears or, if it exists, changes.")
@name_option
@timeout_option
@common
def watch_command(run: Invocation, pid: int | None, path: str | None, name: str | None, timeout: float | None) -> None:
    """Be woken by something that is already running."""
    launching.refuse_sandbox(run.caller)  # first, since no pid outside can be seen there
    job = launching.watch_job(run.home, pid=pid, path=path, timeout=timeout)
    _show_started(run, launching.start(run.home, run.caller, job, name=name))


def render(listed: list[listing.Task], now: float) -> str:
    rows = [
        (
            one_line(task.name),
            layout.tinted(task.state) + (", still running" if task.left_running else ""),
            duration(now - task.started),
            one_line(task.command, 50),
            task.note,
        )
        for task in listed
    ]
    return layout.table(rows, ("TASK", "STATE", "AGE", "COMMAND", "NOTE")) or "No tasks."


@click.group(
    "tasks",
    invoke_without_command=True,
    epilog=examples("fmlock tasks", "fmlock tasks log make", "fmlock tasks cancel make"),
)
@click.option("--all", "everything", is_flag=True, help="Every finished task that is kept, not only the last ten.")
@common
def tasks_command(run: Invocation, everything: bool) -> None:
    """List tasks, show their logs, wait for them or cancel them."""
    if click.get_current_context().invoked_subcommand is None:
        listed = listing.every(run.home) if everything else listing.recent(run.home)
        run.show(listed, render(listed, run.system.now()))


@tasks_command.command("log", epilog=examples("fmlock tasks log make -n 200"))
@click.argument("name")
@click.option("--lines", "-n", type=click.IntRange(0), default=100, show_default=True, help="From the end; 0 for all.")
@common
def log(run: Invocation, name: str, lines: int) -> None:
    """Show a task's output, or another program's status lines."""
    task = listing.find(run.home, name)
    limit, width = (_LOG_CHARACTERS, _LOG_WIDTH) if lines else (2 * listing.LOG_PART_BYTES, _LOG_CHARACTERS)
    shape = {"most": lines, "width": width}
    if task.is_own:
        text = listing.log_end(run.home, name, limit, **shape)
    else:
        text = last_lines(listing.status_end(run.home, name), limit, **shape)
    run.show({"task": task, "log": text}, text)


@tasks_command.command("cancel", epilog=examples("fmlock tasks cancel make"))
@click.argument("name")
@common
def cancel(run: Invocation, name: str) -> None:
    """End a task and its processes, with no wake."""
    run.require_owner_or_person()
    before = listing.find(run.home, name)
    had_left = not before.in_flight and before.run in listing.marked(run.home)
    task, caveat = cancelling.cancel(run.home, name), ""
    if not task.is_own:
        caveat = ". Another program started it, so it is only marked, and may still be running"
    elif before.state == listing.LOST:
        caveat = ". Its runner was gone, so a process that had cleared its environment could not be found"
    elif had_left and not task.is_server:
        caveat = ". What it had left running is ended"
    run.show(task, f"task {one_line(name)}: {task.state}{caveat}")


@tasks_command.command("wait", epilog=examples("fmlock tasks wait make --timeout 300"))
@click.argument("names", nargs=-1)
@click.option("--timeout", type=SECONDS, default=100.0, show_default=True, help="Give up after this long.")
@common
def wait(run: Invocation, names: tuple[str, ...], timeout: float) -> int:
    """Wait in the foreground for tasks (default: all in flight or with news). Exits 1 unless all are done."""
    home, system = run.home, run.system
    snapshot = Lock(home).judge(run.caller).snapshot
    wanted = names or _outstanding(run)
    _find_all(run, wanted)
    if snapshot:
        delivery.await_inline(home, snapshot, TASK, wanted)
    for _ in system.tries(timeout, 0.1):
        ended = _find_all(run, wanted)
        if all(task.verb in WAKING_VERBS or not task.in_flight for task in ended):
            break
    else:
        raise Busy(f"still running after {duration(timeout)}", "Run this again to go on waiting.")
    parts = [
        f"{one_line(task.name)}: {task.state}: {task.note}\n{quoted(listing.log_end(home, task.name, 2000), 2000)}"
        for task in ended
    ]
    run.show(ended, "\n".join(part.rstrip() for part in parts) or "No tasks in flight.")
    if snapshot and Lock(home).lasts(snapshot):
        delivery.consume(home, snapshot, TASK, *wanted)
    return 0 if all(task.state == DONE for task in ended) else 1


def _outstanding(run: Invocation) -> list[str]:
    """Names of the tasks that a bare `tasks wait` waits for: those in flight, or ended with an undelivered result."""
    # Read tasks before wakes: collecting turns an unsettled task into a wake, so the other order could miss it.
    names = {task.name for task in listing.unsettled(run.home)}
    pending = wakes.pending(run.home)
    names |= {each.wake.subject for each in pending if each.wake.kind == TASK and each.wake.state == QUEUED}
    return [task.name for task in listing.every(run.home) if task.name in names]


def _find_all(run: Invocation, names: list[str] | tuple[str, ...]) -> list[listing.Task]:
    return [listing.find(run.home, name) for name in names]
