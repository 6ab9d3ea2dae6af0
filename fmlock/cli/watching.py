"""`status --watch`: a report that is kept up to date. For one project it adds sessions, tasks, wakes and locks."""

import select
import shutil
import sys
from collections.abc import Callable

import click
from attrs import Factory, evolve, frozen

from fmlock import reports
from fmlock.cli import layout
from fmlock.cli.options import Invocation
from fmlock.cli.sessions import render as render_sessions
from fmlock.cli.tasks import render as render_tasks
from fmlock.core import codec
from fmlock.core.text import duration, one_line
from fmlock.errors import FmlockError, NoHome
from fmlock.exec.tickets import NamedLockTicket, every_queue
from fmlock.home.locate import locate
from fmlock.lock.reading import read_lock
from fmlock.state.wakes import PendingWake, pending
from fmlock.tasks.listing import Task, recent

# Draw over the old text instead of clearing it first, so that nothing flickers. Long lines are cut, not wrapped.
_BEGIN_FRAME, _END_LINE, _END_FRAME = "\x1b[H\x1b[?7l", "\x1b[K\n", "\x1b[J\x1b[?7h"


@frozen(slots=False)
class WatchedStatus:
    """What one refresh of `status --watch` shows for one project."""

    status: reports.Status
    sessions: list[reports.SessionRow] = Factory(list)
    tasks: list[Task] = Factory(list)
    wakes: list[PendingWake] = Factory(list)
    named_locks: dict[str, list[NamedLockTicket]] = Factory(dict)  # the holder, then those who wait


def _look(run: Invocation) -> WatchedStatus:
    """Gather one refresh. Errors are shown, never raised: whatever is wrong now may be right at the next refresh."""
    try:
        home = locate(run.system, run.places)
    except NoHome as error:
        return WatchedStatus(reports.without_home(error))
    status = reports.status(home, run.caller)
    try:
        owner = read_lock(home).tenured
        wakes = pending(home, owner.tenure.nonce if owner else "")
        queues = {queue.name: queue.living() for queue in every_queue(home)}
        held = {name: tickets for name, tickets in queues.items() if tickets}
        return WatchedStatus(status, reports.sessions(home), recent(home), wakes, held)
    except FmlockError as error:
        return WatchedStatus(evolve(status, problem=error.fact))


def _tables(scene: WatchedStatus, now: float) -> list[str]:
    """The tables below the status: sessions, tasks, wakes and any named locks."""
    wakes = [
        (one_line(each.wake.id, 16), each.state, duration(now - each.wake.at), one_line(each.wake.headline))
        for each in scene.wakes
    ]
    locks = [(name, str(len(queue) - 1), queue[0].describe()) for name, queue in scene.named_locks.items()]
    return [
        render_sessions(scene.sessions),
        render_tasks(scene.tasks, now),
        layout.table(wakes, ("WAKE", "STATE", "AGE", "EVENT")) if wakes else "No wakes.",
        *([layout.table(locks, ("LOCK", "WAITING", "HOLDER"))] if locks else []),
    ]


def _without_ages(data: object) -> object:
    """`data` without its `*_seconds` keys, so that time passing does not count as a change."""
    if isinstance(data, dict):
        return {key: _without_ages(value) for key, value in data.items() if not key.endswith("_seconds")}
    return [_without_ages(each) for each in data] if isinstance(data, list) else data


def _draw(run: Invocation, text: str) -> None:
    """Redraw the terminal with `text`, cut to the terminal's height."""
    lines = (text if run.has_colour else click.unstyle(text)).split("\n")
    room = max(2, shutil.get_terminal_size().lines - 1)
    if len(lines) > room:
        lines[room - 1 :] = [f"... {len(lines) - room + 1} more lines"]
    click.echo(_BEGIN_FRAME + "".join(line + _END_LINE for line in lines) + _END_FRAME, nl=False, color=True)


def _sleep_while_pipe_open(run: Invocation, seconds: float) -> bool:
    """Sleep for `seconds`, but on Linux return False as soon as standard output's reader has gone.

    Otherwise only a write would reveal a closed pipe, and there may never be another write.
    """
    if sys.platform != "linux":
        run.system.sleep(seconds)
        return True
    errors = select.poll()
    errors.register(sys.stdout, 0)
    return not errors.poll(seconds * 1000)


def of_project(run: Invocation, render: Callable[[reports.Status], str]) -> tuple[WatchedStatus, str]:
    """The data and the text of one refresh for the current project."""
    scene = _look(run)
    return scene, "\n\n".join([render(scene.status), *_tables(scene, run.system.now())])


def watch(run: Invocation, look: Callable[[], tuple[object, str]], interval: float) -> None:
    """Call `look` at every interval and show its report, until Ctrl-C.

    A terminal is redrawn. Anything else gets a new report at each change: under `--json`, one on each line.
    """
    redraws = sys.stdout.isatty() and not run.as_json and run.system.environ.get("TERM") != "dumb"
    last = None
    try:
        while True:
            (scene, text), now = look(), run.system.now()
            if redraws:
                _draw(run, text)
            elif last != (last := _without_ages(codec.plain(scene))):
                stamped = f"--- {layout.moment(now)}\n{text}\n"
                click.echo(codec.dumps(scene) if run.as_json else click.unstyle(stamped))
            if not _sleep_while_pipe_open(run, interval):
                return
    except KeyboardInterrupt:
        if redraws:
            click.echo()
