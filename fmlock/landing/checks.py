"""Which checks a landing has to pass. A branch can change its own only with the user's approval."""

import os
from collections.abc import Iterable

from attrs import frozen

from fmlock.home import SETTINGS_FILE, Home, trust
from fmlock.home.locate import own_state
from fmlock.settings.parsing import parse
from fmlock.settings.values import Settings
from fmlock.system import quoting
from fmlock.system.files import lineage
from fmlock.worktrees import commands
from fmlock.worktrees.tree import ProjectCheckout, Stopped


@frozen(slots=False)
class Check:
    """A project to check, with the settings whose set-up and check apply."""

    project: ProjectCheckout
    settings: Settings


def required(source: ProjectCheckout, target: str, *, tip: str, new: str) -> list[Check]:
    """The checks of the source's project, and of each other project whose files change. Raises Stopped."""
    changes = source.git.differences(tip, new)
    checks = []
    for project in (source.for_project(home.with_fresh_settings()) for home in source.homes_of(changes)):
        is_changed = changes.get(_settings_path(project), "D") != "D"
        proposed = _proposed(project, target, tip=tip, new=new) if is_changed else None
        checks.append(Check(project, proposed or _in_force(project, target, tip)))
    checks = [each for each in checks if each.settings.land_check]
    _require_none_vanished(source, checks, changes)
    return checks


def _require_none_vanished(source: ProjectCheckout, checks: list[Check], changes: Iterable[str]) -> None:
    """Raises Stopped if an affected project has lost the check that the user approved.

    `git stash -u` and `git clean` take an untracked settings file away, and with it any sign of a project.
    """
    checked = {source.files.real_path(each.project.home.path) for each in checks}
    folders = {os.path.join(source.root, each) for path in changes for each in lineage(path)[1:]}
    for folder in sorted({os.path.normpath(each) for each in (source.files.real_path(source.home.path), *folders)}):
        path = source.main.root + folder.removeprefix(source.root)
        if folder in checked or not os.path.isdir(path):
            continue
        if trust.has_lost_its_check(home := Home(path, own_state(path), source.system)):
            fact = f"{home.settings_file} is gone or not as the user approved it, and no check is left"
            hint = (
                "Bring it back, as with `git stash pop`. To land without a check, ask the user to run: "
                f"{source.fmlock} trust --home {quoting.quote(path)}"
            )
            raise Stopped(fact, hint)


def _settings_path(project: ProjectCheckout) -> str:
    """The path of the project's settings file from the checkout's top."""
    return project.checkout.relative(os.path.join(project.home.path, SETTINGS_FILE)) or SETTINGS_FILE


def _committed(project: ProjectCheckout, commit: str) -> Home:
    """The project with the settings that this commit has."""
    name, settings = _settings_path(project), Settings()
    if project.git.run("ls-tree", commit, "--", name):
        settings = parse(os.fsencode(project.git.run("cat-file", "blob", f"{commit}:{name}")), name)
    return project.home.with_fresh_settings(settings)


def _proposed(project: ProjectCheckout, target: str, *, tip: str, new: str) -> Settings | None:
    """The settings in commit `new`, if they change the commands and have a check.

    Raises Stopped if they are faulty or unapproved: once landed, they would stop every later landing, and so their own
    repair.
    """
    before, after = _committed(project, tip).settings, _committed(project, new)
    if faults := [each for each in after.settings.problems if each not in before.problems]:
        raise Stopped(f"it would put a fault into the settings: {faults[0]}", "Commit a fix.")
    if trust.commands(after.settings) == trust.commands(before):
        return None
    _require_approved(project, after, target, "a command that it changes")
    return after.settings if after.settings.land_check else None


def _in_force(project: ProjectCheckout, target: str, tip: str) -> Settings:
    """The first settings with a check: the target's, the main checkout's or the worktree's. Raises Stopped."""
    targets = [each.home for each in project.using(target)] or [_committed(project, tip)]
    for home in (*targets, project.main.home, project.home):
        if home.settings.land_check:
            _require_approved(project, home, target, "the check")
            return home.settings
        if home.settings.problems:
            fact = f"a fault in the settings may hide the check: {home.settings.problems[0]}"
            raise Stopped(fact, "Correct it, or tell the user.")
    return Settings()


def _require_approved(project: ProjectCheckout, home: Home, target: str, purpose: str) -> None:
    """Raises Stopped unless these settings are approved, and advises a rebase if the file on disk differs."""
    try:
        commands.require_approved(project, home, purpose)
    except Stopped as error:
        if trust.commands(home.with_fresh_settings().settings) == trust.commands(home.settings):
            raise
        # `fmlock trust` shows what is in the folder.
        raise Stopped(error.fact, f"First run `git rebase {quoting.quote(target)}`. {error.hint}") from None
