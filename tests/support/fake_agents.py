"""Hooks and MCP servers on the fake machine, for cases that need pid reuse or an exact interleaving."""

import json

import fmlock
from fmlock.home.locate import locate
from fmlock.hooks.entry import Options, answer

ID = "CLAUDE_CODE_SESSION_ID"


def hook(agent, name, *arguments, **payload):
    payload = {"session_id": agent.environ.get(ID), "cwd": "/project", **payload}
    agent.system.sleep(1)  # hooks tell their order by the clock, which stands still otherwise
    reply = answer(Options([name, *arguments]), {}, agent.shell, lambda: payload)
    assert not reply.failure, reply
    return reply


def started(machine, session, **options):
    agent = machine.session("claude", session, **options)
    hook(agent, "session-start", source="startup")
    return agent


def clear(agent, session, *, end=True, start=True):
    """`/clear`. A hook that is turned off has failed."""
    if end:
        hook(agent, "session-end", reason="clear")
    agent.environ[ID] = session
    if start:
        hook(agent, "session-start", source="clear")


def server(agent, inherited_pid=None):
    """The library in an MCP server behind a wrapper: its id is fixed now, and its pid variable is not its host's."""
    process = agent.spawn("uvx").spawn("python")
    process.environ.pop("CLAUDE_PID", None)
    if inherited_pid:
        process.environ["CLAUDE_PID"] = str(inherited_pid)
    return fmlock.find_project(system=process.system)


def home_of(machine):
    return locate(machine.spawn().system)


def put(machine, path, data):
    files = machine.spawn().system.files
    files.make_directory(path.rpartition("/")[0])
    files.overwrite(path, data if isinstance(data, bytes) else json.dumps(data).encode())


def state_of(machine):
    """Every state file's content, but for the hooks' notes on their decisions."""
    home = home_of(machine)

    def below(directory):
        for path in (f"{directory}/{name}" for name in home.files.names(directory)):
            if home.files.info(path).kind != "directory":
                yield path, home.files.read(path, 1 << 20)
            elif path != home.state.hook_traces:
                yield from below(path)

    return dict(below(home.state.root))
