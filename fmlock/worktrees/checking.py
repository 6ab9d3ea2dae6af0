"""Running a project's set-up and check on the tree that would land, and saying what a failure is due to."""

import json
import os
from collections.abc import Sequence
from concurrent.futures import Future

import attrs

from fmlock.core.text import one_line, some
from fmlock.system import quoting
from fmlock.system.threads import beside
from fmlock.worktrees import commands, ecosystems, including
from fmlock.worktrees.checks import Check
from fmlock.worktrees.commands import Commands, Failed, Voice
from fmlock.worktrees.environment import Environment
from fmlock.worktrees.leaks import NotIsolated, require_isolated
from fmlock.worktrees.stage import Stage
from fmlock.worktrees.tree import Stopped, Tree

_NOT_FOUND = 127


class CheckFailed(Stopped):
    """The check did not pass on the tree that would have landed."""


class SetupFailed(Stopped):
    """The set-up failed, or left the check without its tools. That says nothing of the commits."""


@attrs.frozen
class Checking:
    """Of `commit`, which has `branch` on top of `target` and changes these `paths`."""

    stage: Stage
    branch: str
    target: str
    commit: str
    is_rebased: bool
    paths: Sequence[str]
    voice: Voice

    def run(self, checks: Sequence[Check], if_clear: Future[None]) -> None:
        """Raises CheckFailed, SetupFailed or NotIsolated. No command runs before `if_clear` has ended well."""
        every = [argv for each in checks for argv in (each.settings.worktree_setup, each.settings.land_check)]
        for check in checks:
            top = self.stage.lay_out(self.commit, changes=self.paths, commands=every)
            if_clear.result()
            self._run(check, check.project.at(top.checkout))
            if paths := self.stage.changed():
                fact = f"the check changed {some(paths)}, so what passed is not what would land"
                raise CheckFailed(fact, "Run it in the worktree, and commit what it changes.", files=paths)

    def _run(self, check: Check, place: Tree) -> None:
        settings = check.settings
        runner = Commands(place, check.project, self.branch, self.voice, self.stage.mark)
        try:
            if settings.worktree_setup:
                self._set_up(runner, check, place)
            else:
                self._require_fitting_copies(check, place)
                self._examine(runner, settings.land_check)
            runner.check(settings.land_check, settings.land_timeout)
        except Failed as error:
            raise self._blame(error, check, place, runner.environment) from None
        finally:
            place.system.spawner.end_marked(self.stage.mark)  # a server that either left running

    def _set_up(self, runner: Commands, check: Check, place: Tree) -> None:
        try:
            runner.set_up(check.settings.worktree_setup)
        except Failed as error:
            self.stage.forget_set_up()
            manifests = list(filter(ecosystems.is_manifest, self.paths))
            suspect = (
                f"If the change to {some(manifests, 3)} is the cause, correct that. If not, tell"
                if manifests
                else "Tell"
            )
            hint = (
                f"{error.hint}\nThat was in a fresh copy, before the check, so the commits were not judged. "
                f"{suspect} the user, whose `[worktree] setup` has to work in any fresh checkout."
            )
            raise SetupFailed(error.fact, hint, output=_relative(error.output, place)) from None
        rewritten = beside(self.stage.changed)
        self._examine(runner, check.settings.land_check)
        if rewritten.result():
            self.stage.restore()
            self._examine(runner, check.settings.land_check)

    def _examine(self, runner: Commands, argv: Sequence[str]) -> None:
        stage = self.stage
        runner.provide_venv(argv)
        stage.note_examined(
            has_python=require_isolated(runner.environment, argv, stage.unexamined(), has_python=stage.had_python)
        )

    def _require_fitting_copies(self, check: Check, place: Tree) -> None:
        """Copied dependencies still have what the branch no longer asks for."""
        manifests = list(filter(ecosystems.is_manifest, self.paths))
        folders = sorted(including.folders_of(self.stage.included)) if manifests else []
        if copied := [each for each in folders if ecosystems.holds_dependencies(os.path.join(place.root, each))]:
            fact = f"it changes {some(manifests, 3)}, and the check would get a copy of {copied[0]}, installed before"
            raise NotIsolated(fact, _cure(check, place, []))

    def _blame(self, error: Failed, check: Check, place: Tree, environment: Environment) -> Stopped:
        settings, output = check.settings, _relative(error.output, place)
        lost = environment.lost_programs(settings.land_check)
        missing = _missing(check, place, environment)
        if error.status == _NOT_FOUND and (lost or missing):
            fact = f"{error.fact}: a fresh copy has no {some([f'`{each}`' for each in lost] or missing, 2)}"
            return SetupFailed(fact, f"{error.hint}\n{_cure(check, place, lost)}", output=output)
        hint = f"{error.hint}\nThat was in a fresh copy of {self.branch} on top of {self.target}"
        if missing and not settings.worktree_setup:
            hint += (
                f", without {some(missing, 2)}. If that is the cause: {_cure(check, place, lost)}\nIf not, commit a fix"
            )
        else:
            hint += ". Commit a fix"
        hint += f"; `git rebase {quoting.quote(self.target)}` gives you the same files." if self.is_rebased else "."
        return CheckFailed(error.fact, hint, output=output)


def _relative(output: str, place: Tree) -> str:
    """A model would try to edit the copy."""
    return output.replace(place.root + os.sep, "")


def _missing(check: Check, place: Tree, environment: Environment) -> list[str]:
    """The dependencies that the user's checkouts have, and the copy lacks."""
    found = [] if environment.own_venv else list(environment.left_out)
    for home in (check.project.home, check.project.main.home):
        names = (
            name for name in home.files.names(home.path) if not os.path.lexists(os.path.join(place.home.path, name))
        )
        found += filter(ecosystems.holds_dependencies, (os.path.join(home.path, name) for name in names))
    return list(dict.fromkeys(map(os.path.basename, found)))


def _cure(check: Check, place: Tree, programs: list[str]) -> str:
    home = check.project.main.home
    trust = f"{check.project.fmlock} trust --home {quoting.quote(home.path)}"
    if set_up := check.settings.worktree_setup:
        return f"Ask the user to have the set-up, `{commands.shown(set_up)}`, install it, and to run: {trust}"
    command = ecosystems.usual_set_up(place.home.path) or "COMMAND THAT INSTALLS THEM"
    if command.startswith("pip "):
        command = " ".join([command, *(each for each in programs if not each.startswith("python"))])
    line = f"setup = {json.dumps(one_line(command))}"
    return f"Ask the user to put `{line}` under `[worktree]` in {home.settings_file}, and to run: {trust}"
