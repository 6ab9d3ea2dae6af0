"""Record the session, and take the home or say who has it."""

from fmlock.core import policy
from fmlock.errors import FmlockError, NotOwner
from fmlock.harnesses.base import Reply
from fmlock.hooks import ownership
from fmlock.hooks.call import HookCall
from fmlock.lock.refusals import unidentified
from fmlock.sessions import hosts


def run(call: HookCall) -> Reply:
    caller = call.caller
    if caller.anchor is None:  # there is nothing to record, nor to judge
        return ownership.read_only(call, unidentified(caller))
    start = call.agent.start(call.home.system, caller, call.payload)
    trouble = ""
    try:
        if call.is_twin():
            return Reply("")
        hosts.publish(call.home, caller, start.source)
    except FmlockError as error:
        trouble = f"fmlock could not record this session for MCP servers: {error}"

    decision = call.lock.judge(caller, start.inherits)
    row = ownership.respond(call, policy.START, decision, spare=start.spare, compacted=start.source == "compact")
    if row.action == policy.TAKE:
        restart = start.source not in ("clear", "compact", "resume", "fork")
        reply, refused = ownership.take(call, inherits=start.inherits, restart=restart)
        if isinstance(refused, NotOwner) and not trouble:
            ownership.is_news(call, call.lock.judge(caller))  # so that its first prompt does not say it again
    elif row.action == policy.READ_ONLY:
        reply = ownership.read_only(call, call.lock.refusal(decision))
    else:
        told = "fmlock: nobody owns this project; your first write will take it." if row.action == policy.WAIT else ""
        reply = Reply(row.reason, told)
    return reply.replace(notice=f"{reply.notice}\n{trouble}".strip())
