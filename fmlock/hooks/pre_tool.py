"""Let the owner's tool calls through at the least cost, and send everyone else's to the gate."""

from fmlock.errors import FmlockError
from fmlock.harnesses.base import MCP, OTHER, Reply
from fmlock.hooks.call import HookCall
from fmlock.supervision import activity


def run(call: HookCall) -> Reply:
    tool = call.agent.tool_call(call.payload)
    if tool.kind == OTHER:
        return Reply("not a tool that writes")
    if tool.kind == MCP:
        from fmlock.hooks.mcp_check import check_binding

        return check_binding(call, tool)
    trouble = None
    try:
        decision = call.lock.check(call.caller)
    except FmlockError as error:
        # Closed for writes, but reads stay possible, or the session could not even look at what is wrong.
        decision, trouble = None, error
    if decision is None or not decision.is_owner:
        from fmlock.hooks.gating import gate

        return gate(call, tool, decision, trouble)
    if snapshot := decision.snapshot:
        call.lock.restore_keeper(snapshot)
        try:
            states = activity.wake_states(call.home, snapshot.tenure.nonce).values()
            if activity.SHOWN in states and not call.agent.is_subagent(call.payload):
                from fmlock.supervision import delivery

                delivery.confirm(call.home, snapshot)
        except FmlockError:
            # Bookkeeping must not cost the owner a tool call, but it may have lost the home just now.
            if not call.lock.lasts(snapshot):
                raise
    return Reply("owner")
