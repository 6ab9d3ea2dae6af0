"""Running the project's set-up command or its check in a checkout."""

from collections.abc import Callable, Sequence
from contextlib import suppress

import attrs

from fmlock.core.text import last_lines, one_line
from fmlock.errors import StateError
from fmlock.exec.tickets import Queue
from fmlock.home import Home, trust
from fmlock.home.settings.schema import SHELL
from fmlock.system import quoting
from fmlock.system.commands import Command, Tail
from fmlock.system.git import without_repository
from fmlock.worktrees.tree import Stopped, Tree

SETUP_SECONDS = 3600.0
_LOG_BYTES, _SHOWN_CHARACTERS = 4 << 20, 2500


@attrs.frozen
class Voice:
    """Where progress goes: our own lines, and a command's output as it comes."""

    tell: Callable[[str], None]
    echo: Callable[[bytes], None]


def setups(tree: Tree) -> Queue:
    """Held while a worktree is made ready."""
    return Queue(tree.system, tree.state, "setup")


def shown(argv: Sequence[str]) -> str:
    return one_line(argv[-1] if tuple(argv[:-1]) == SHELL else quoting.command(argv), 80)


def require_approved(tree: Tree, settings_of: Home, purpose: str) -> None:
    if not trust.is_approved(settings_of):
        fact = f"{purpose} in {settings_of.settings_file} is not approved, so it was not run"
        raise Stopped(fact, f"Ask the user to run: {tree.fmlock} trust --home {quoting.quote(settings_of.path)}")


def run(
    argv: Sequence[str], place: Tree, *, purpose: str, behalf: Tree, seconds: float, voice: Voice, mark: str = ""
) -> None:
    """In `place`, for the worktree `behalf`. Raises Stopped, with a hint that is for the caller to go on with."""
    voice.tell(f"running {purpose}: {shown(argv)}")
    tail = Tail(_LOG_BYTES)

    def output(chunk: bytes) -> None:
        tail(chunk)
        voice.echo(chunk)

    environ = without_repository(place.environ) | {"FMLOCK_MAIN": behalf.main.home.path, "FMLOCK_BRANCH": behalf.branch}
    environ["PWD"] = place.home.path
    place.files.make_directory(place.home.path)  # the project's folder may have no tracked file
    until = place.system.monotonic() + seconds
    command = Command(argv, cwd=place.home.path, environ=environ, output=output, until=until, mark=mark)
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
    raise Stopped(f"{purpose} `{shown(argv)}` failed ({outcome.describe()})", hint, output=end)
