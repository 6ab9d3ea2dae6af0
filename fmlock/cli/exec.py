"""`fmlock exec`: running a command while holding the project or a named lock."""

import signal

import click

from fmlock.cli.options import SECONDS, Invocation, examples, place_options, tell
from fmlock.errors import Misuse, NoHome
from fmlock.exec.command import exit_status
from fmlock.exec.named import DEFAULT_WAIT_SECONDS, run_holding_name
from fmlock.exec.project import run_holding_home
from fmlock.exec.tickets import NamedLockQueue, shared_state
from fmlock.home.state_dir import StateDir


def _named_state(run: Invocation) -> StateDir:
    """The state directory that holds named locks: `--state-dir`, else the repository's, else the project's.

    Only options select the repository. An agent's FM_HOME must not give it other locks than a person's shell there.
    """
    if "state_dir" in run.places:
        return run.home.state
    start = run.home.path if "home" in run.places else run.system.working_directory()
    try:
        return shared_state(run.system, start) or run.home.state
    except NoHome:
        fact = f"{start} is in neither a git repository nor an fmlock project, so a named lock has nowhere to be kept"
        raise Misuse(fact, "Pass --state-dir DIR, the same for all who share the lock.") from None


@click.command(
    "exec",
    context_settings={"allow_interspersed_args": False},
    epilog=examples("fmlock exec --wait 600 -- git pull --rebase", "fmlock exec --name build -- make -j8"),
)
@click.option("--name", help="Take this named lock, which a repository's worktrees share, not the project.")
@click.option(
    "--wait",
    type=SECONDS,
    help=f"Wait this long for the lock (default: 0 for the project, {DEFAULT_WAIT_SECONDS:g} for a named lock).",
)
@click.argument("command", nargs=-1, required=True)
@place_options
@click.make_pass_decorator(Invocation, ensure=True)
def exec_command(run: Invocation, name: str | None, wait: float | None, command: tuple[str, ...]) -> int:
    """Hold the project, or a named lock, while a command runs.

    Input, output, signals and the exit status are the command's own.
    """
    try:
        if name is None:
            ending = run_holding_home(run.home, run.caller, command, wait or 0.0, tell)
        else:
            queue = NamedLockQueue(run.system, _named_state(run), name)
            ending = run_holding_name(queue, command, DEFAULT_WAIT_SECONDS if wait is None else wait, tell)
    except KeyboardInterrupt:
        ending = -signal.SIGINT
    return exit_status(ending)
