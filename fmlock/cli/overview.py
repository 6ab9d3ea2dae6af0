"""`status --all` for people: a table for each project, within the terminal's width."""

import os
import shutil

import click

from fmlock import overview
from fmlock.cli import layout
from fmlock.cli.options import Invocation
from fmlock.core.text import count, one_line, some
from fmlock.core.values import ALIVE
from fmlock.home.locate import is_within
from fmlock.lock.idleness import IDLE, Activity
from fmlock.overview import CheckoutRow, Overview, ProjectRow
from fmlock.system import quoting
from fmlock.system.files import real_path
from fmlock.worktrees.location import SUFFIX
from fmlock.worktrees.tree import folder_name

_HEADING = ("BRANCH", "OWNER", "STATE", "WORK")
_WIDEST = (24, 16, 12)  # of all columns but the last, which gets what is left
_LEAST_WIDTH, _OVERLAPS = 72, 5
_TIE = "\N{NO-BREAK SPACE}"


def look(run: Invocation) -> tuple[Overview, str]:
    """The data and the text of `status --all`. The text is empty under `--json`."""
    found = overview.look(run.system, run.caller, run.places)
    return found, "" if run.as_json else _render(found.projects, run.system.environ.get("HOME", ""))


def _render(projects: list[ProjectRow], user: str) -> str:
    """A title, a table and any warnings for each project. `user` is the user's home folder."""
    if not projects:
        return "No project is in use. `fmlock init` sets one up."
    width = max(shutil.get_terminal_size().columns, _LEAST_WIDTH)
    tables = [[_row(each, project, user) for each in project.worktrees] for project in projects]
    columns = zip(_HEADING, *(row for rows in tables for row in rows), strict=True)
    # No text takes more of a terminal's columns than it has bytes.
    needed = (max(len(click.unstyle(cell).encode()) for cell in column) for column in columns)
    widths = list(map(min, needed, _WIDEST))
    widths.append(width - sum(widths) - layout.GAP * len(widths))
    blocks: list[str] = []
    for project, rows in zip(projects, tables, strict=True):
        title = layout.table([[click.style(_short(project.path, user), bold=True)]], widths=[width])
        table = layout.table(rows, () if blocks else _HEADING, widths=widths).replace(_TIE, " ")
        notes = [[click.style(cell, fg="yellow") for cell in ("!", each)] for each in _notes(project)]
        blocks.append("\n".join([title, table, layout.table(notes, widths=[1, width - 1 - layout.GAP])]).rstrip())
    return "\n\n".join(blocks)


def _short(path: str, user: str) -> str:
    """The path for display, with the user's home folder as `~`."""
    user = real_path(user) if user else os.sep
    return one_line("~" + path.removeprefix(user) if user != os.sep and is_within(path, user) else path, 1000)


def _row(place: CheckoutRow, project: ProjectRow, user: str) -> tuple[str, str, str, str]:
    unnamed = "(detached)" if place.checkout else "-" if place.problem else "(no git)"
    owner = f"{who.harness or 'pid'} {who.pid}" if (who := place.owner or place.assignee) else "-"
    return one_line(place.branch) or unnamed, owner, _state(place), _work(place, project, user)


def _state(place: CheckoutRow) -> str:
    """The STATE cell: whether the owner is working or idle, or else the state of the lock or of its process."""
    if place.assignee and place.state in ("free", "stale"):
        return _briefly(Activity(IDLE, place.assignee.idle_seconds))
    if (owner := place.owner) is None:
        return layout.tinted({"stale": "free", "no home": "gone"}.get(place.state, place.state))
    if owner.liveness != ALIVE or owner.activity is None:
        return layout.tinted(owner.liveness)
    return _briefly(Activity(owner.activity, owner.activity_seconds))


def _briefly(activity: Activity) -> str:
    return str(activity).replace(" for", "")


def _work(place: CheckoutRow, project: ProjectRow, user: str) -> str:
    """The WORK cell: counts of outstanding work, then the target branch and the folder if they are unusual."""
    main = project.worktrees[0]
    counts = [
        {"running": "landing", "waiting": "waiting to land"}.get(place.landing, ""),
        f"mid-{place.operation}" if place.operation else "",
        f"{len(place.unsaved)} unsaved" if place.unsaved else "",
        f"{place.unlanded} to land" if place.unlanded else "",
        count(place.tasks_in_flight, "task") if place.tasks_in_flight else "",
        count(place.wakes_waiting, "wake") if place.wakes_waiting else "",
        count(place.readers, "reader") if place.readers else "",
        f"{len(place.queue)} queued" if place.queue else "",
    ]
    parts = [each.replace(" ", _TIE) for each in counts if each]
    if place.unlanded and place.target != main.branch:
        parts.append(f"lands on {one_line(place.target)}")
    if place.checkout not in (main.checkout, os.path.join(main.checkout + SUFFIX, folder_name(place.branch))):
        nearby = one_line(quoting.nearer(place.path, project.path), 1000)
        parts.append(f"in {min(_short(place.path, user), nearby, key=len)}")
    return ", ".join(parts)


def _notes(project: ProjectRow) -> list[str]:
    """The warnings under a project's table: files changed in several checkouts, then each checkout's problem."""
    names = {each.path: one_line(each.branch or os.path.basename(each.checkout)) for each in project.worktrees}
    shared: dict[tuple[str, ...], list[str]] = {}
    for each in project.overlaps:
        shared.setdefault(tuple(each.paths), []).append(each.file)
    notes = []
    for paths, files in list(shared.items())[:_OVERLAPS]:
        *others, last = (names[path] for path in paths)
        notes.append(f"{', '.join(others)} and {last} {'all' if others[1:] else 'both'} change {some(files, 3)}")
    if rest := sum(map(len, list(shared.values())[_OVERLAPS:])):
        notes.append(f"and {count(rest, 'more file')} changed in several places: --json lists them")
    troubled = (each for each in project.worktrees if each.problem)
    return notes + [f"{names[each.path]}: {one_line(each.problem, 1000)}".removeprefix(": ") for each in troubled]
