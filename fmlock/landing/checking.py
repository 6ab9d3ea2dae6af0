"""Running a project's set-up and check on the tree that would land, and saying what a failure is due to."""

import json
import os
from collections.abc import Sequence
from concurrent.futures import Future

from attrs import frozen

from fmlock.core.text import comma_list
from fmlock.landing.checks import Check
from fmlock.landing.scratch_use import ScratchUse
from fmlock.recipes import ecosystems, proposing
from fmlock.system import quoting
from fmlock.system.threads import start_in_thread
from fmlock.worktrees import commands
from fmlock.worktrees.commands import Failed, ProgressOutput, ProjectCommands
from fmlock.worktrees.isolation import leaks
from fmlock.worktrees.isolation.environment import Environment
from fmlock.worktrees.isolation.leaks import NotIsolated
from fmlock.worktrees.tree import ProjectCheckout, Stopped

_NOT_FOUND = 127


class CheckFailed(Stopped):
    """The check did not pass on the tree that would have landed."""


class SetupFailed(Stopped):
    """The set-up failed, or left the check without its tools. That says nothing of the commits."""


@frozen(slots=False)
class LandingCheck:
    """Runs the checks on `commit`, which has `branch` on top of `target` and changes these `paths`."""

    scratch: ScratchUse
    branch: str
    target: str
    commit: str
    is_rebased: bool
    paths: Sequence[str]
    reporter: ProgressOutput

    def run(self, checks: Sequence[Check], precheck: Future[None]) -> None:
        """Runs each check in a freshly laid out scratch checkout.

        Raises CheckFailed, SetupFailed or NotIsolated. No command runs before `precheck` has ended without an error.
        """
        every = [argv for each in checks for argv in (each.settings.worktree_setup, each.settings.land_check)]
        for check in checks:
            top = self.scratch.lay_out(self.commit, changes=self.paths, commands=every)
            precheck.result()
            self._run(check, check.project.at(top.checkout))
            if paths := self.scratch.changed():
                fact = f"the check changed {comma_list(paths)}, so what passed is not what would land"
                raise CheckFailed(fact, "Run it in the worktree, and commit what it changes.", files=paths)

    def _run(self, check: Check, place: ProjectCheckout) -> None:
        """Runs one project's set-up, check and teardown in `place`, the scratch checkout."""
        settings = check.settings
        runner = ProjectCommands(place, check.project, self.branch, self.reporter, self.scratch.mark)
        try:
            self._require_fitting_dependencies(check, place, runner.environment)
            if settings.worktree_setup:
                self._set_up(runner, settings.worktree_setup, place)
                accepting = start_in_thread(self.scratch.accept_changes)
                try:
                    self._require_isolated(runner, settings.land_check)
                finally:
                    accepting.result()
            else:
                self._require_isolated(runner, settings.land_check)
            runner.check(settings.land_check, settings.land_timeout)
        except Failed as error:
            raise self._explain_failure(error, check, place, runner.environment) from None
        finally:
            try:
                self._tear_down(runner, settings.worktree_teardown)
            finally:
                place.system.spawner.end_marked(self.scratch.mark)  # a server that any of them left running

    def _tear_down(self, runner: ProjectCommands, argv: Sequence[str]) -> None:
        """Runs the teardown, if any command ran. A failure is only reported, as it says nothing of the commits."""
        try:
            if argv and runner.has_run:
                runner.tear_down(argv)
        except Failed as error:
            self.reporter.tell(f"{error.fact}, so what the set-up started for the check may still be running")

    @property
    def _manifests(self) -> list[str]:
        return list(filter(ecosystems.is_manifest, self.paths))

    def _require_fitting_dependencies(self, check: Check, place: ProjectCheckout, environment: Environment) -> None:
        """Raises NotIsolated if a manifest changes and the check would get copied dependencies.

        Those would still have what the branch has dropped.
        """
        set_up = check.settings.worktree_setup
        copied = leaks.copied_dependencies(environment, set_up) if set_up else self.scratch.not_copied
        if copied and self._manifests:
            name = os.path.basename(copied[0])
            changed = comma_list(self._manifests, 3)
            fact = f"it changes {changed}, and the check would get a copy of {name}, installed before"
            raise NotIsolated(fact, _set_up_hint(check, place, []))

    def _set_up(self, runner: ProjectCommands, argv: Sequence[str], place: ProjectCheckout) -> None:
        try:
            for warning in runner.set_up(argv):
                self.reporter.tell(warning)
        except Failed as error:
            self.scratch.forget_set_up()
            manifests = comma_list(self._manifests, 3)
            tell = f"If the change to {manifests} is the cause, correct that. If not, tell" if manifests else "Tell"
            hint = (
                f"{error.hint}\nThat was in a fresh copy, before the check, so the commits were not judged. "
                f"{tell} the user, whose `[worktree] setup` has to work in any fresh checkout."
            )
            raise SetupFailed(error.fact, hint, output=_without_scratch_path(error.output, place)) from None

    def _require_isolated(self, runner: ProjectCommands, argv: Sequence[str]) -> None:
        """Gives the check a Python environment if it needs one, and raises NotIsolated if it is not isolated."""
        scratch = self.scratch
        runner.provide_venv(argv)
        has_python = leaks.require_isolated(
            runner.environment, argv, scratch.unexamined(), has_python=scratch.had_python
        )
        scratch.note_examined(has_python=has_python)

    def _explain_failure(
        self, error: Failed, check: Check, place: ProjectCheckout, environment: Environment
    ) -> Stopped:
        """The error to raise for a failed command: SetupFailed if its tools were missing, or else CheckFailed."""
        settings, output = check.settings, _without_scratch_path(error.output, place)
        programs = environment.lost_programs(settings.land_check)
        lacks = [f"`{each}`" for each in programs] or _missing_dependencies(check, place, environment)
        if lacks and (error.status == _NOT_FOUND or any(f"No module named {each}" in output for each in programs)):
            fact = f"{error.fact}: a fresh copy has no {comma_list(lacks, 2)}"
            return SetupFailed(fact, f"{error.hint}\n{_set_up_hint(check, place, programs)}", output=output)
        lines = [error.hint, f"That was in a fresh copy of {self.branch} on top of {self.target}."]
        if lacks and not programs and (self.scratch.not_copied or not settings.worktree_setup):
            lines.append(f"It had no {comma_list(lacks, 2)}, which may be the cause. {_set_up_hint(check, place, [])}")
        if variables := environment.lost_files():
            names = comma_list([f"${each}" for each in variables], 3)
            lines.append(
                f"It lacked the ignored file that {names} names. If it needs that, list it in .worktreeinclude."
            )
        fix = "Otherwise commit a fix" if lines[2:] else "Commit a fix"
        fix += f"; `git rebase {quoting.quote(self.target)}` gives you the same files." if self.is_rebased else "."
        return CheckFailed(error.fact, "\n".join(lines) + ("\n" if lines[2:] else " ") + fix, output=output)


def _without_scratch_path(output: str, place: ProjectCheckout) -> str:
    """Strips the scratch checkout's path from a command's output, or a model would try to edit the files there."""
    return output.replace(place.root + os.sep, "")


def _missing_dependencies(check: Check, place: ProjectCheckout, environment: Environment) -> list[str]:
    """The dependencies that the user's checkouts have, and the copy lacks."""
    found = [] if environment.own_venv else list(environment.left_out)
    for home in (check.project.home, check.project.main.home):
        names = (
            name for name in home.files.names(home.path) if not os.path.lexists(os.path.join(place.home.path, name))
        )
        found += filter(ecosystems.holds_dependencies, (os.path.join(home.path, name) for name in names))
    return list(dict.fromkeys(map(os.path.basename, found)))


def _set_up_hint(check: Check, place: ProjectCheckout, programs: list[str]) -> str:
    """The hint that says how to have the set-up install what the check lacks."""
    home = check.project.main.home
    trust = f"{check.project.fmlock} trust --home {quoting.quote(home.path)}"
    if set_up := check.settings.worktree_setup:
        return f"Ask the user to have the set-up, `{commands.shown(set_up)}`, install it, and to run: {trust}"
    command = proposing.propose(place.home.path, place.git).setup or "COMMAND THAT INSTALLS THEM"
    if command.rpartition(" && ")[2].startswith("pip "):
        lacking = (each for each in programs if not each.startswith("python") and each not in command.split())
        command = " ".join([command, *map(quoting.quote, lacking)])
    line = f"setup = {json.dumps(command, ensure_ascii=False)}"
    return f"Ask the user to put `{line}` under `[worktree]` in {home.settings_file}, and to run: {trust}"
