"""Denying a guarded MCP call that its server would attribute to the wrong session.

An MCP server learns its caller from the registry, which a failed session start can leave stale, whereas the pre-tool
hook is told the true session. The hook never repairs the registry: only session start knows that a session has begun.
"""

from fnmatch import fnmatchcase

from fmlock.agents import by_name
from fmlock.agents.hooks import Reply, ToolCall
from fmlock.hooks.call import HookCall
from fmlock.sessions import resolution
from fmlock.sessions.host import find_host

# A plugin's server is called plugin_<plugin>_<server>.
_OWN_SERVER = ("mcp__fmlock__", "mcp__plugin_*_fmlock__")


def _is_own(tool: ToolCall, name: str) -> bool:
    """Is this the tool called `name` on fmlock's own MCP server?"""
    return any(fnmatchcase(tool.name, server + name) for server in _OWN_SERVER)


def _is_listed(call: HookCall, tool: ToolCall) -> bool:
    """Do the settings list this MCP tool as guarded?

    As in an agent's permissions, a server's name stands for all its tools.
    """
    patterns = call.home.settings.mcp_guarded_tools
    return any(fnmatchcase(tool.name, each) or fnmatchcase(tool.name, each + "__*") for each in patterns)


def check_binding(call: HookCall, tool: ToolCall) -> Reply:
    """Deny a guarded MCP call unless its server would resolve the caller to this very session."""
    is_note = _is_own(tool, "note")
    if not (is_note or _is_own(tool, "watch") or _is_listed(call, tool)):
        return Reply("an MCP tool that is not guarded")
    arguments = call.payload.get("tool_input")
    if is_note and isinstance(arguments, dict) and arguments.get("session_id"):
        return Reply("the call names its session")
    if by_name(call.caller.harness).mcp_session_key:
        return Reply("the agent names the session in each MCP call")

    session = call.caller.session
    try:
        found = resolution.resolve(call.home, find_host(call.home)).id
        if found == session:
            return Reply("the session's record is fresh")
        fact = f"its server would take this for session {found}"
    except resolution.Unresolved as error:
        fact = f"its server {error.fact}"
    who = f"this is session {session}" if session else "this call came with no session id"
    way_out = f'Call it again with session_id="{session}". ' if is_note and session else ""
    text = f"fmlock: {tool.name} was not called: {who}, but {fact}. {way_out}{resolution.RECORD_AGAIN}"
    return Reply("denied: the session's record is stale", deny=text)
