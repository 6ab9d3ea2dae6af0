"""Running the project's set-up, check or teardown in a checkout."""

import os
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, suppress

from attrs import frozen

from fmlock.core.text import last_lines, one_line
from fmlock.errors import StateError
from fmlock.exec.named import DEFAULT_WAIT_SECONDS, holding
from fmlock.exec.tickets import NamedLockQueue
from fmlock.home import Home, trust
from fmlock.recipes.scripts import shell_line
from fmlock.system import quoting
from fmlock.system.commands import Command, Tail
from fmlock.worktrees.isolation import leaks
from fmlock.worktrees.isolation.environment import Environment
from fmlock.worktrees.isolation.variables import VENV
from fmlock.worktrees.tree import ProjectCheckout, Stopped

_SETUP_SECONDS, _TEARDOWN_SECONDS = 3600.0, 300.0
_LOG_BYTES, _SHOWN_CHARACTERS = 4 << 20, 2500


@frozen(slots=False)
class ProgressOutput:
    """Where progress goes: our own lines, and a command's output as it comes."""

    tell: Callable[[str], None]
    echo: Callable[[bytes], None]


class Failed(Stopped):
    """A set-up, check or teardown did not succeed. The caller adds the next step to its hint."""

    status = 0  # as a shell would give it


def setups(tree: ProjectCheckout) -> NamedLockQueue:
    """The queue for the lock that is held while this worktree is made ready."""
    return NamedLockQueue(tree.system, tree.state, "setup")


def readying(tree: ProjectCheckout, tell: Callable[[str], None]) -> AbstractContextManager[None]:
    """Holds the worktree's set-up lock, after waiting for it if need be."""
    return holding(setups(tree), "fmlock worktree", wait=DEFAULT_WAIT_SECONDS, tell=tell)


def shown(argv: Sequence[str]) -> str:
    """A command as one short line for a message."""
    return one_line(shell_line(argv), 80)


def require_approved(tree: ProjectCheckout, settings_of: Home, purpose: str) -> None:
    """Raises Stopped unless the user has approved the commands in the settings of `settings_of`."""
    if not trust.is_approved(settings_of):
        fact = f"{purpose} in {settings_of.settings_file} is not approved, so it was not run"
        raise Stopped(fact, f"Ask the user to run: {tree.fmlock} trust --home {quoting.quote(settings_of.path)}")


class ProjectCommands:
    """Runs a project's commands in `place`, for the branch of the worktree `behalf`. Their processes carry `mark`."""

    def __init__(
        self, place: ProjectCheckout, behalf: ProjectCheckout, branch: str, reporter: ProgressOutput, mark: str = ""
    ) -> None:
        self._place, self._behalf, self._reporter, self._mark = place, behalf, reporter, mark
        place.files.make_directory(place.home.path)  # the project's folder may have no tracked file
        self.environment, self.has_run = Environment(place, behalf, branch), False

    def set_up(self, argv: Sequence[str]) -> list[str]:
        """Runs the set-up. Returns warnings. Raises Failed or NotIsolated."""
        leaks.require_own_venv(self.environment, argv)
        leaks.require_own_dependencies(self.environment)
        self.provide_venv(argv)
        self._run(argv, "the set-up", _SETUP_SECONDS)
        cure = "Install the project there again from the main checkout, and have the set-up run `pip install` itself."
        return [
            f"The set-up installed this checkout into {each}. {cure}" for each in leaks.tied_venvs(self.environment)
        ]

    def check(self, argv: Sequence[str], seconds: float) -> None:
        """Runs the check, for at most `seconds`. Raises Failed."""
        self._run(argv, "the check", seconds)

    def tear_down(self, argv: Sequence[str]) -> None:
        """Runs the teardown. Raises Failed."""
        self._run(argv, "the teardown", _TEARDOWN_SECONDS)

    def provide_venv(self, argv: Sequence[str]) -> None:
        """Makes the checkout's own Python environment, if this command needs one. Raises Failed."""
        if command := self.environment.venv_command(argv):
            self._run(command, f"the creation of {VENV}", _SETUP_SECONDS)
            self._place.files.draft(os.path.join(self._place.home.path, VENV, ".gitignore"), b"*\n", sync=False)

    def _run(self, argv: Sequence[str], purpose: str, seconds: float) -> None:
        """Runs one command, and echoes its output. Raises Failed, with the end of the output."""
        place, behalf = self._place, self._behalf
        self._reporter.tell(f"running {purpose}: {shown(argv)}")
        tail, self.has_run = Tail(_LOG_BYTES), True

        def output(chunk: bytes) -> None:
            tail(chunk)
            self._reporter.echo(chunk)

        environ, until = self.environment.variables(argv), place.system.monotonic() + seconds
        command = Command(argv, cwd=place.home.path, environ=environ, output=output, until=until, mark=self._mark)
        outcome = command.wait()
        command.discard_the_rest()
        if outcome.succeeded:
            return
        end, hint = last_lines(tail.text, _SHOWN_CHARACTERS), ""
        with suppress(StateError):
            if end.startswith("...\n"):
                behalf.files.make_directory(behalf.state.root, parents=False)
                behalf.files.draft(behalf.state.failed_output, tail.text.encode(), sync=False)
                hint = f"More of its output is in {behalf.state.failed_output}."
        failure = Failed(f"{purpose} `{shown(argv)}` failed ({outcome.describe()})", hint, output=end)
        failure.status = outcome.shell_status
        raise failure
