"""The agent CLIs. Each is one adapter module, and no vendor detail lives anywhere else."""

from collections.abc import Iterator

from fmlock.agents import codex, copilot, gemini, opencode, others, pi
from fmlock.agents.base import Harness
from fmlock.agents.claude import CLAUDE
from fmlock.core.identity import Caller, Program, Traits, find_run, identify
from fmlock.core.values import PidScope, Process
from fmlock.system.machine import System

# The agent whose hook dialect is used unless `--agent` names another.
DEFAULT = CLAUDE


def every() -> Iterator[Harness]:
    """All the adapters, yielded one by one so that Claude's hooks need not load the other adapters' modules."""
    yield CLAUDE
    yield from (codex.CODEX, gemini.GEMINI, opencode.OPENCODE, pi.PI, copilot.COPILOT, *others.OTHERS)


def supported() -> list[Harness]:
    """The agents that `init` can set up."""
    return [harness for harness in every() if harness.title]


def by_name(name: str) -> Harness:
    """The adapter with this name. An unknown name gets a plain `Harness`."""
    return next((harness for harness in every() if harness.name == name), None) or Harness(name)


def recognise(process: Process) -> Harness | None:
    """The adapter of the agent that this process runs, or None if it runs no agent."""
    program = Program(process)
    return next((harness for harness in every() if harness.runs(program)), None)


def current_caller(system: System, session: str | None = None) -> Caller:
    """The session that this process works for. `session` is the id that a hook was given."""
    processes, environ = system.processes, system.environ
    harness, run = find_run(processes.ancestry(system.parent_pid()), recognise)
    if harness is None:
        harness = next((each for each in every() if each.hides_itself(environ)), None)
    return identify(
        harness, run, environ=environ, session=session, place=processes.place, live_process=processes.live_process
    )


def caller_at(system: System, pid: int, session: str) -> Caller:
    """The session `session` of the harness process `pid`, as its own hooks would identify it."""
    processes = system.processes
    harness, run = find_run(processes.ancestry(pid), recognise)
    if not (harness and run and run[0].pid == pid):
        return Caller(problem=f"pid {pid} is not a running agent process")
    return nearest_caller(harness, run, session, processes.place)


def nearest_caller(harness: Traits, run: tuple[Process, ...], session: str, place: PidScope) -> Caller:
    """Identify a session as if the run's nearest process had declared itself the anchor.

    That process is in the run, so no pid needs looking up.
    """
    environ = {harness.pid_variable: str(run[0].pid)}
    return identify(harness, run, environ=environ, session=session, place=place, live_process=lambda _: None)
