"""Repairing every place where fmlock was set up, and taking it out of all. A fault in one stops no other."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from fmlock.core.findings import OK, PROBLEM, WARNING, Finding
from fmlock.core.registration import is_ours
from fmlock.errors import FmlockError, Misuse
from fmlock.home import FIRSTMATE_SCRIPTS, Home
from fmlock.home.locate import own_state
from fmlock.install import home_folder, launcher, places, survey
from fmlock.install.changes import FileChanges, remove_if_empty
from fmlock.install.installation import THIS, named_in
from fmlock.install.places import Place
from fmlock.install.setting_up import FileChange, Outcome, SetUp
from fmlock.system import System, user_state_folder


@contextmanager
def _trying(outcome: Outcome, place: Place) -> Iterator[None]:
    try:
        yield
    except FmlockError as error:
        outcome.findings.append(Finding(PROBLEM, place.project or "your own settings", error.fact, error.hint))


def _open(system: System, place: Place, *, dry_run: bool) -> SetUp:
    project = place.project or os.path.dirname(launcher.path(system.environ))  # which is no project
    return SetUp(place.seen_from(system), project, user=not place.project, dry_run=dry_run)


def _texts(system: System, place: Place) -> Iterator[str]:
    """Of the files that may name an installation. It runs no git, so that a hundred projects are soon looked at."""
    site = survey.site_of(place.seen_from(system), place.project or os.sep, None, user=not place.project)
    sites = [site] if site.user else [site, survey.as_team(site)]
    entries = (entry for harness in survey.supported() for each in sites for entry in harness.entries(each))
    paths = [entry.file for entry in entries if site.user or entry.file.startswith(site.in_project(""))]
    paths += [] if site.user else [site.in_project("bin", name) for name in FIRSTMATE_SCRIPTS]
    return (survey.text_of(system, path) for path in dict.fromkeys(paths))


def repair(system: System, *also: str, only_broken: bool, dry_run: bool) -> Outcome:
    """Points the launcher at this installation, and moves the registrations that name one over to the launcher.

    Those that work are worth leaving alone: Codex skips a hook that has changed until it is reviewed again.
    """
    outcome = Outcome()
    if not only_broken and not launcher.why_none(system.environ, launcher.path(system.environ)):
        launcher.plan(changes := FileChanges(system.files), system.environ)
        if not dry_run:
            changes.write()
        outcome.files += [FileChange(edit.path, edit.action) for edit in changes.edits]
    for place in places.every(system, *also):
        with _trying(outcome, place):
            named = {each for text in _texts(system, place) for each in named_in(text)}
            if any(each.missing or not (only_broken or each == THIS) for each in named):
                set_up = _open(system, place, dry_run=dry_run)
                files = set_up.install((), make=False).files
                outcome.add(Outcome(files, survey.advice(system, set_up.plan.agents)))
    return outcome


def uninstall(system: System, *also: str, force: bool, dry_run: bool) -> Outcome:
    outcome, every, in_use = Outcome(), places.every(system, *also), False
    for place in every:
        with _trying(outcome, place):
            if place.project and not os.path.isdir(place.project):
                message = "not found. If it was moved, its hooks are still there, and do nothing"
                outcome.findings.append(Finding(OK, place.project, message))
                continue
            outcome.add(_open(system, place, dry_run=dry_run).uninstall(force=force))
            if place.project:
                in_use |= bool(home_folder.why_in_use(Home(place.project, own_state(place.project), system)))
    for command in _plugin_removals(system, every):
        outcome.findings.append(Finding(WARNING, "plugin", "it is still installed", f"Run `{command}`."))
    if any(each.level == PROBLEM for each in outcome.findings):
        return outcome  # with the records, this can be run again
    folders = [os.path.dirname(launcher.path(system.environ))]
    with suppress(Misuse):  # a session that goes on still needs the ledger of its tasks
        folders += [] if in_use and not (force and dry_run) else [user_state_folder(system.environ)]
    outcome.files = [each for each in outcome.files if not each.path.startswith(tuple(folders))]
    for folder in filter(os.path.isdir, folders):
        outcome.files.append(FileChange(folder, "remove"))
        if not dry_run:
            _remove(system, folder)
    return outcome


def remove_unused_launcher(system: System, project: str) -> list[FileChange]:
    """After the last project, unless a plugin calls it."""
    path, every = launcher.path(system.environ), places.every(system)
    moved = [each for each in every if each.project and not os.path.isdir(each.project)]
    others = moved or [each for each in every if any(map(is_ours, _texts(system, each)))]
    if others or _plugin_removals(system, [Place(project)]) or not launcher.installation(system.environ):
        return []
    _remove(system, os.path.dirname(path))
    return [FileChange(path, "remove")]


def _plugin_removals(system: System, every: list[Place]) -> list[str]:
    seen = [(place.seen_from(system), place.project or os.sep) for place in every]
    sites = [(survey.site_of(each, project, None, user=False), survey.probe(each)) for each, project in seen]
    return sorted({harness.plugin_removal(*each) for each in sites for harness in survey.supported()} - {""})


def _remove(system: System, folder: str) -> None:
    """And the folders that were made for it, as far as `.local`."""
    shutil.rmtree(folder, ignore_errors=True)
    user = os.path.join(system.environ.get("HOME", os.sep), "")
    above = [os.path.dirname(folder), os.path.dirname(os.path.dirname(folder))]
    remove_if_empty([each for each in above if each.startswith(user)])
