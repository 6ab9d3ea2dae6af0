"""`status --all` for people: a table for each project, within the terminal's width."""

import os
import shutil

import click

from fmlock import overview
from fmlock.cli import layout
from fmlock.cli.options import Invocation
from fmlock.core.text import comma_list, count, one_line
from fmlock.core.values import ALIVE
from fmlock.home.locate import is_within
from fmlock.lock.idleness import IDLE, Activity
from fmlock.overview import CheckoutRow, Overview, ProjectRow
from fmlock.system import quoting
from fmlock.system.files import real_path
from fmlock.worktrees.location import SUFFIX
from fmlock.worktrees.tree import folder_name

_HEADING = ("BRANCH", "OWNER", "STATE", "WORK")
_MAX_WIDTHS = (24, 16, 12)  # of all columns but the last, which gets what is left
_MIN_WIDTH, _MAX_OVERLAPS = 72, 5
_NO_BREAK_SPACE = "\N{NO-BREAK SPACE}"


def look(run: Invocation) -> tuple[Overview, str]:
    """The data and the text of `status --all`. The text is empty under `--json`."""
    found = overview.look(run.system, run.caller, run.places)
    return found, "" if run.as_json else _render(found.projects, run.system.environ.get("HOME", ""))


def _render(projects: list[ProjectRow], user: str) -> str:
    """A title, a table and any warnings for each project. `user` is the user's home folder."""
    if not projects:
        return "No project is in use. `fmlock init` sets one up."
    width = max(shutil.get_terminal_size().columns, _MIN_WIDTH)
    tables = [[_row(each, project, user) for each in project.worktrees] for project in projects]
    columns = zip(_HEADING, *(row for rows in tables for row in rows), strict=True)
    # No text takes more of a terminal's columns than it has bytes.
    needed = (max(len(click.unstyle(cell).encode()) for cell in column) for column in columns)
    widths = list(map(min, needed, _MAX_WIDTHS))
    widths.append(width - sum(widths) - layout.GAP * len(widths))
    blocks: list[str] = []
    for project, rows in zip(projects, tables, strict=True):
        title = layout.table([[click.style(_short_path(project.path, user), bold=True)]], widths=[width])
        table = layout.table(rows, () if blocks else _HEADING, widths=widths).replace(_NO_BREAK_SPACE, " ")
        notes = [[click.style(cell, fg="yellow") for cell in ("!", each)] for each in _warnings(project)]
        blocks.append("\n".join([title, table, layout.table(notes, widths=[1, width - 1 - layout.GAP])]).rstrip())
    return "\n\n".join(blocks)


def _short_path(path: str, user: str) -> str:
    """The path for display, with the user's home folder as `~`."""
    user = real_path(user) if user else os.sep
    return one_line("~" + path.removeprefix(user) if user != os.sep and is_within(path, user) else path, 1000)


def _row(entry: CheckoutRow, project: ProjectRow, user: str) -> tuple[str, str, str, str]:
    unnamed = "(detached)" if entry.checkout else "-" if entry.problem else "(no git)"
    owner = f"{who.harness or 'pid'} {who.pid}" if (who := entry.owner or entry.assignee) else "-"
    return one_line(entry.branch) or unnamed, owner, _state(entry), _work(entry, project, user)


def _state(entry: CheckoutRow) -> str:
    """The STATE cell: whether the owner is working or idle, or else the state of the lock or of its process."""
    if entry.assignee and entry.state in ("free", "stale"):
        return _briefly(Activity(IDLE, entry.assignee.idle_seconds))
    if (owner := entry.owner) is None:
        return layout.tinted({"stale": "free", "no home": "gone"}.get(entry.state, entry.state))
    if owner.liveness != ALIVE or owner.activity is None:
        return layout.tinted(owner.liveness)
    return _briefly(Activity(owner.activity, owner.activity_seconds))


def _briefly(activity: Activity) -> str:
    return str(activity).replace(" for", "")


def _work(entry: CheckoutRow, project: ProjectRow, user: str) -> str:
    """The WORK cell: counts of outstanding work, then the target branch and the folder if they are unusual."""
    main = project.worktrees[0]
    counts = [
        {"running": "landing", "waiting": "waiting to land"}.get(entry.landing, ""),
        f"mid-{entry.operation}" if entry.operation else "",
        f"{len(entry.unsaved)} unsaved" if entry.unsaved else "",
        f"{entry.unlanded} to land" if entry.unlanded else "",
        count(entry.tasks_in_flight, "task") if entry.tasks_in_flight else "",
        count(entry.wakes_waiting, "wake") if entry.wakes_waiting else "",
        count(entry.readers, "reader") if entry.readers else "",
        f"{len(entry.queue)} queued" if entry.queue else "",
    ]
    parts = [each.replace(" ", _NO_BREAK_SPACE) for each in counts if each]
    if entry.unlanded and entry.target != main.branch:
        parts.append(f"lands on {one_line(entry.target)}")
    if entry.checkout not in (main.checkout, os.path.join(main.checkout + SUFFIX, folder_name(entry.branch))):
        nearby = one_line(quoting.nearer(entry.path, project.path), 1000)
        parts.append(f"in {min(_short_path(entry.path, user), nearby, key=len)}")
    return ", ".join(parts)


def _warnings(project: ProjectRow) -> list[str]:
    """The warnings under a project's table: files changed in several checkouts, then each checkout's problem."""
    names = {each.path: one_line(each.branch or os.path.basename(each.checkout)) for each in project.worktrees}
    shared: dict[tuple[str, ...], list[str]] = {}
    for each in project.overlaps:
        shared.setdefault(tuple(each.paths), []).append(each.file)
    notes = []
    for paths, files in list(shared.items())[:_MAX_OVERLAPS]:
        *others, last = (names[path] for path in paths)
        notes.append(f"{', '.join(others)} and {last} {'all' if others[1:] else 'both'} change {comma_list(files, 3)}")
    if rest := sum(map(len, list(shared.values())[_MAX_OVERLAPS:])):
        notes.append(f"and {count(rest, 'more file')} changed in several places: --json lists them")
    troubled = (each for each in project.worktrees if each.problem)
    return notes + [f"{names[each.path]}: {one_line(each.problem, 1000)}".removeprefix(": ") for each in troubled]
