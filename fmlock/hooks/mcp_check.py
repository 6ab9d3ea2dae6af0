"""An MCP server learns its caller from the registry, which a failed session start can leave stale."""

from fnmatch import fnmatchcase

from fmlock.harnesses.base import Reply, ToolCall
from fmlock.hooks.call import Call
from fmlock.registry import hosts

OWN_TOOLS = ("mcp__fmlock__note", "mcp__fmlock__watch")


def check_binding(call: Call, tool: ToolCall) -> Reply:
    if not any(fnmatchcase(tool.name, each) for each in (*OWN_TOOLS, *call.home.settings.mcp_guarded_tools)):
        return Reply("an MCP tool that is not guarded")
    binding = hosts.read(call.home, call.caller.life) if call.caller.life else None
    if binding and call.caller.session in binding.live_sessions:
        return Reply("the host binding is fresh")
    text = f"fmlock: this process is not on record as session {call.caller.session}, so the write could go astray."
    return Reply("denied: the host binding is stale", deny=text)
