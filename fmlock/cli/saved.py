"""`fmlock saved`: listing and restoring the uncommitted work that was saved when the project changed hands."""

import os

import click

from fmlock.cli import layout
from fmlock.cli.options import Invocation, common, examples
from fmlock.core.text import count, duration, one_line
from fmlock.errors import FmlockError, GitRefused, Misuse
from fmlock.home.locate import is_within
from fmlock.saves.commits import Save, Saves
from fmlock.saves.restoring import restore
from fmlock.system import quoting

_CHANGES = {"A": "new", "D": "deleted"}


def _saves(run: Invocation) -> Saves:
    if (saves := Saves.of(run.home)) is None:
        raise Misuse(f"{run.home.path} is not in a git repository, so nothing is saved there")
    return saves


def _find_save(saves: Saves, name: str) -> Save:
    """The one save with this ref or id prefix.

    All checkouts are searched, so that the work of a deleted worktree can be restored.
    """
    found = [each for each in saves.listed(everywhere=True) if each.ref == name or each.id.startswith(name[:10])]
    if len(name) < 4 or len({each.id for each in found}) != 1:
        raise Misuse(f"no one save is called {one_line(name)!r}", "`fmlock saved` lists them.")
    return found[0]


@click.group(
    "saved", invoke_without_command=True, epilog=examples("fmlock saved", "fmlock saved restore 3f2a91 src/app.py")
)
@common
def saved_command(run: Invocation) -> None:
    """List and restore the work that was saved at hand-overs."""
    if click.get_current_context().invoked_subcommand is None:
        _list(run, everywhere=False)


@saved_command.command("list", epilog=examples("fmlock saved list --all"))
@click.option("--all", "everywhere", is_flag=True, help="Also those of the project's other worktrees.")
@common
def list_command(run: Invocation, everywhere: bool) -> None:
    """List the saves, newest first."""
    _list(run, everywhere=everywhere)


def _list(run: Invocation, *, everywhere: bool) -> None:
    saves, now = _saves(run), run.system.now()
    listed = [(each, list(saves.contents(each))) for each in saves.listed(everywhere=everywhere)]
    data = [
        {"id": each.id, "ref": each.ref, "at": each.at, "title": each.title, "files": paths} for each, paths in listed
    ]
    rows = [
        (each.id, duration(now - each.at), one_line(each.title, 60), one_line(f"{len(paths)}: {', '.join(paths)}", 40))
        for each, paths in listed
    ]
    advice = "`fmlock saved show ID` lists its files, and `fmlock saved restore ID [PATH...]` brings them back."
    table = layout.table(rows, ("ID", "AGE", "WHAT", "FILES"))
    run.show(
        data, f"{table}\n{advice}" if rows else "Nothing is saved. Uncommitted work is, when the project changes hands."
    )


@saved_command.command("show", epilog=examples("fmlock saved show 3f2a91"))
@click.argument("name", metavar="ID")
@common
def show_command(run: Invocation, name: str) -> None:
    """List the files in a save."""
    save = _find_save(saves := _saves(run), name)
    files = {path: _CHANGES.get(letter, "changed") for path, letter in saves.contents(save).items()}
    lines = [f"{one_line(save.title)}, {layout.moment(save.at)}"]
    lines.append(layout.table([(change, one_line(path, 1000)) for path, change in files.items()]))
    lines.append(f"To read the changes: git show --first-parent {save.id}")
    lines += [f"The index held other versions: git show {save.id}^2"] if save.parents[1:] else []
    run.show({"id": save.id, "ref": save.ref, "at": save.at, "title": save.title, "files": files}, "\n".join(lines))


@saved_command.command("restore", epilog=examples("fmlock saved restore 3f2a91", "fmlock saved restore 3f2a91 src/"))
@click.argument("name", metavar="ID")
@click.argument("paths", nargs=-1, metavar="[PATH]...")
@common
def restore_command(run: Invocation, name: str, paths: tuple[str, ...]) -> None:
    """Put a save's files back as they were. What they replace is saved first."""
    saves = _saves(run)
    save = _find_save(saves, name)
    run.require_owner_or_person()
    wanted = _chosen_files(run, saves, save, paths)
    try:
        undo = restore(run.home, saves, save, list(wanted))
    except GitRefused as error:
        again = quoting.join(["fmlock", "saved", "restore", name, *paths])
        in_sandbox = run.caller.hidden or run.system.processes.place.is_in_seatbelt
        hint = f"A sandbox cannot write in .git, so ask the user to run: {again}" if in_sandbox else error.hint
        raise FmlockError(f"the restore failed: {error.fact}", hint) from error
    text = f"Restored {count(len(wanted), 'file')} from {save.id}. The index was not changed."
    text += f"\nWhat was uncommitted before is saved as {undo.id}." if undo else ""
    run.show({"restored": list(wanted), "id": save.id, "previous": undo.id if undo else None}, text)


def _chosen_files(run: Invocation, saves: Saves, save: Save, paths: tuple[str, ...]) -> dict[str, str]:
    """The save's files at or below `paths`, or all if none is given, each with git's letter for its change."""
    contents, root = saves.contents(save), saves.checkout.root
    chosen = {} if paths else contents
    for path in paths:
        full = os.path.normpath(os.path.join(run.system.working_directory(), path))
        full = os.path.join(run.home.files.real_path(os.path.dirname(full)), os.path.basename(full))
        if not (found := {each: how for each, how in contents.items() if is_within(os.path.join(root, each), full)}):
            raise Misuse(f"{one_line(path)} is not in that save", f"`fmlock saved show {save.id}` lists its files.")
        chosen |= found
    return chosen
