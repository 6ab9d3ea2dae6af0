"""Which harness process a long-lived caller works for.

An MCP server inherits the pid variable of whichever session started its harness, and keeps the session id that
it was started with. So the host is the nearest harness process, and the variables are not trusted.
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
    """The harness process that a long-lived caller works for.

    `caller` is the host as its own hooks identify it, but with a session id only where the process tree is not enough.
    """

    caller: Caller
    stated: str = ""  # a session that the harness named for this very call
    borrowed: bool = False  # reached through a pool worker, and identified only by environment variables


def find_host(home: Home, meta: Mapping[str, object] | None = None) -> Host:
    """Identify the harness process above this one. `meta` is the `_meta` of the MCP request being served."""
    system = home.system
    processes = system.processes
    traits, run = find_run(processes.ancestry(system.parent_pid()), recognise)
    if not (traits and run):
        caller = current_caller(system)
        # A sandbox runs one shell command, never a server, so the session id in its environment is current.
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
    """A Host for the first process of `run`.

    Caching is safe: `run` is in the key, and is read afresh for every call.
    """
    harness = by_name(name)
    if harness.role(run[0]) == SERVER:
        caller = nearest_caller(harness, run, stated, place)
        return Host(caller, caller.session)
    return Host(evolve(nearest_caller(harness, run, "unknown", place), session=stated), stated)


def followed(home: Home, meta: Mapping[str, object] | None = None) -> Home:
    """The home that the calling session is in now, for a server that was started in `home`."""
    return moves.follow(home, find_host(home, meta).caller.life) if moves.has_any(home) else home


def is_shell_command(system: System, harness: str, host: Process) -> bool:
    """Whether this process is a shell command of `host`, rather than a server.

    A harness declares its own pid to its shell commands, and never to its servers.
    """
    return system.environ.get(by_name(harness).pid_variable) == str(host.pid)


def project_directory(system: System) -> str:
    """The agent's project directory, if this process is a server that the agent started. Otherwise empty.

    A server's search for its home starts there, since a wrapper may have changed the working directory.
    """
    harness, run = find_run(system.processes.ancestry(system.parent_pid()), recognise)
    if not (harness and run) or is_shell_command(system, harness.name, run[0]):
        return ""
    return by_name(harness.name).project_directory(system.environ)
