"""Which harness process a long-lived caller works for.

An MCP server inherits the pid variable of whichever session started its harness, and keeps the session id that
it was started with. So the host is the nearest harness process, and the variables are not believed.
"""

from collections.abc import Mapping
from functools import lru_cache

from attrs import evolve, frozen

from fmlock.agents import by_name, current_caller, nearest_caller, recognise
from fmlock.core.identity import POOL, SERVER, Caller, find_run
from fmlock.core.values import PidScope, Process, is_session_id, parse_pid
from fmlock.home import Home
from fmlock.sessions import hosts, moves
from fmlock.system.machine import System


@frozen(slots=False)
class Host:
    """`caller` is the host as its own hooks identify it, but with a session id only where the tree is not enough."""

    caller: Caller
    stated: str = ""  # a session that the harness named for this very call
    borrowed: bool = False  # reached through a pool worker, on the word of the variables


def find_host(home: Home, meta: Mapping[str, object] | None = None) -> Host:
    """`meta` is the `_meta` of the MCP request that is being served."""
    system = home.system
    processes = system.processes
    traits, run = find_run(processes.ancestry(system.parent_pid()), recognise)
    if not (traits and run):
        caller = current_caller(system)
        # A sandbox holds shell commands, never a server, and lasts for one call.
        return Host(caller, caller.session if caller.hidden else "")
    harness, nearest = by_name(traits.name), run[0]
    role = harness.role(nearest)
    for_another = role == POOL and parse_pid(system.environ.get(harness.pid_variable, "")) not in (0, nearest.pid)
    if for_another and not hosts.read(home, nearest.ref(processes.place)):
        # A worker for several sessions. Unproven, so that the id must agree as well as the pid.
        return Host(evolve(current_caller(system), proven=False), borrowed=True)
    named = meta.get(harness.mcp_session_key) if meta and harness.mcp_session_key else None
    stated = named if isinstance(named, str) and is_session_id(named) else ""
    if role == SERVER and not stated:
        stated = harness.shell_session(system.environ, nearest)
    return _nearest_as_host(harness.name, run, stated, processes.place)


@lru_cache(maxsize=64)
def _nearest_as_host(name: str, run: tuple[Process, ...], stated: str, place: PidScope) -> Host:
    """The run is read afresh for every call; only the reasoning about an unchanged one is spared."""
    harness = by_name(name)
    if harness.role(run[0]) == SERVER:
        caller = nearest_caller(harness, run, stated, place)
        return Host(caller, caller.session)
    return Host(evolve(nearest_caller(harness, run, "unknown", place), session=stated), stated)


def followed(home: Home, meta: Mapping[str, object] | None = None) -> Home:
    """For a server that was started in `home`: where its session is now."""
    return moves.follow(home, find_host(home, meta).caller.life) if moves.has_any(home) else home


def is_shell_command(system: System, harness: str, host: Process) -> bool:
    """A harness declares its own pid to its shell commands, and never to its servers."""
    return system.environ.get(by_name(harness).pid_variable) == str(host.pid)


def project_directory(system: System) -> str:
    """Where a server's search for its home starts, since a wrapper may have changed the working directory."""
    harness, run = find_run(system.processes.ancestry(system.parent_pid()), recognise)
    if not (harness and run) or is_shell_command(system, harness.name, run[0]):
        return ""
    return by_name(harness.name).project_directory(system.environ)
