"""Repairing or uninstalling fmlock in every place where it was set up. An error in one place stops no other."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from fmlock import agents
from fmlock.core.findings import OK, PROBLEM, WARNING, Finding
from fmlock.core.registration import is_ours
from fmlock.errors import FmlockError, Misuse, StateError
from fmlock.firstmate import layout
from fmlock.home import Home
from fmlock.home.locate import own_state
from fmlock.install import home_folder, launcher, places, survey
from fmlock.install.changes import Edit, FileChanges, remove_if_empty, with_created_parents
from fmlock.install.installation import THIS, named_in
from fmlock.install.places import SetUpPlace
from fmlock.install.setting_up import FileChange, SetUp, SetUpOutcome
from fmlock.system import folders
from fmlock.system.files import real_path
from fmlock.system.machine import System
from fmlock.system.user_folders import user_state_folder


@contextmanager
def _errors_as_findings(outcome: SetUpOutcome, place: SetUpPlace) -> Iterator[None]:
    """Turn an FmlockError in the block into a finding about this place."""
    try:
        yield
    except FmlockError as error:
        outcome.findings.append(Finding(PROBLEM, place.project or "your own settings", error.fact, error.hint))


def _set_up_for(system: System, place: SetUpPlace, *, dry_run: bool) -> SetUp:
    """The SetUp of a place, with the variables that the place was registered with."""
    project = place.project or os.path.dirname(launcher.path(system.environ))  # for user settings: a non-project folder
    return SetUp(place.seen_from(system), project, user=not place.project, dry_run=dry_run)


def _registration_files(system: System, place: SetUpPlace) -> list[str]:
    """A place's files that may name an installation. Runs no git, so that a hundred projects are checked quickly."""
    site = survey.site_of(place.seen_from(system), place.project or os.sep, None, user=not place.project)
    sites = [site] if site.user else [site, survey.as_team(site)]
    entries = (entry for harness in agents.supported() for each in sites for entry in harness.entries(each))
    paths = [entry.file for entry in entries if site.user or entry.file.startswith(site.in_project(""))]
    if not site.user:
        paths += [site.in_project("bin", name) for name in layout.SCRIPTS]
    return list(dict.fromkeys(paths))


def repair(system: System, *also: str, only_broken: bool, dry_run: bool) -> SetUpOutcome:
    """Points the launcher at this installation, and moves the registrations that name one over to the launcher.

    Registrations that work are best left alone: Codex skips a changed hook until it is reviewed again.
    """
    outcome = SetUpOutcome() if only_broken else _repair_launcher(system, dry_run=dry_run)
    for place in places.every(system, *also):
        with _errors_as_findings(outcome, place):
            named = {
                each for path in _registration_files(system, place) for each in named_in(survey.text_of(system, path))
            }
            if any(each.missing or not (only_broken or each == THIS) for each in named):
                set_up = _set_up_for(system, place, dry_run=dry_run)
                outcome.add(set_up.install((), make=False))
                outcome.add(SetUpOutcome([], survey.advice(system, set_up.plan.agents)))
    return outcome


def _repair_launcher(system: System, *, dry_run: bool) -> SetUpOutcome:
    path, changes = launcher.path(system.environ), FileChanges(system.files)
    if not (reason := launcher.why_unavailable(system.environ, path)):
        launcher.plan(changes, system.environ)
    elif other := launcher.installation(system.environ):
        message = f"it still runs the installation in {other.folder}, since {reason}"
        return SetUpOutcome([], [Finding(PROBLEM, "launcher", message, "Run this again where that can be written.")])
    if not dry_run:
        changes.write()
    return SetUpOutcome([FileChange(edit.path, edit.action) for edit in changes.edits])


def uninstall(system: System, *also: str, force: bool, dry_run: bool) -> SetUpOutcome:
    """Take fmlock out of every place. If none had a problem, also remove the launcher and the per-user state."""
    outcome, every, in_use = SetUpOutcome(), places.every(system, *also), False
    for place in every:
        with _errors_as_findings(outcome, place):
            if place.project and not os.path.isdir(place.project):
                cure = "If it was moved, run `fmlock uninstall` in it too."
                outcome.findings.append(Finding(OK, place.project, "not found", cure))
                continue
            outcome.add(_set_up_for(system, place, dry_run=dry_run).uninstall(force=force))
            if place.project:
                in_use |= bool(home_folder.why_in_use(Home(place.project, own_state(place.project), system)))
    for command in _plugin_removals(system, every):
        outcome.findings.append(Finding(WARNING, "plugin", "it is still installed", f"Run `{command}`."))
    if any(each.level == PROBLEM for each in outcome.findings):
        return outcome  # keep the records of places, so that this can be run again
    paths = _launchers_files(system)
    with suppress(Misuse):  # a session that goes on still needs the ledger of its tasks
        if not in_use or (force and dry_run):
            paths += Path(user_state_folder(system.environ)).glob("*")
    outcome.add(_remove(system, paths, dry_run=dry_run))
    return outcome


def remove_unused_launcher(system: System, project: str, edits: list[Edit], *, dry_run: bool) -> SetUpOutcome:
    """Remove the launcher if no registration or plugin calls it any more.

    `edits` are those of the project that was just uninstalled, which in a dry run are not on disk.
    """
    every, planned = places.every(system, project), {real_path(edit.path): edit.after or "" for edit in edits}
    files = (path for place in every for path in _registration_files(system, place))
    moved = [each for each in every if each.project and not os.path.isdir(each.project)]
    others = moved or any(is_ours(planned.get(real_path(path), survey.text_of(system, path))) for path in files)
    if others or _plugin_removals(system, [SetUpPlace(project)]) or not launcher.installation(system.environ):
        return SetUpOutcome()
    if not dry_run:
        home_folder.remove_unused_index(system)
    return _remove(system, _launchers_files(system), dry_run=dry_run)


def _plugin_removals(system: System, every: list[SetUpPlace]) -> list[str]:
    """The commands that remove fmlock's marketplace plugin, wherever it is turned on in these places."""
    seen = [(place.seen_from(system), place.project or os.sep) for place in every]
    sites = [(survey.site_of(each, project, None, user=False), survey.probe(each)) for each, project in seen]
    return sorted({harness.plugin_removal_command(*each) for each in sites for harness in agents.supported()} - {""})


def _launchers_files(system: System) -> list[Path]:
    """The launcher's files and the records of places.

    Not their whole folder, which is also a likely place for a clone or a virtual environment of fmlock.
    """
    path, records = Path(launcher.path(system.environ)), Path(places.folder(system))
    return [*filter(os.path.lexists, (path, records)), *path.parent.glob(f"{path.name}.exe*")]


def _remove(system: System, paths: list[Path], *, dry_run: bool) -> SetUpOutcome:
    outcome = SetUpOutcome()
    for path in sorted(paths):
        try:
            if not dry_run:
                folders.remove(str(path))
                remove_if_empty(with_created_parents(str(path.parent), system.environ))
            outcome.files.append(FileChange(str(path), "remove"))
        except StateError as error:
            outcome.findings.append(Finding(PROBLEM, str(path), f"it could not be removed: {error.reason}"))
    return outcome
