"""Record the session, and take the home or say who has it."""

from fmlock.errors import FmlockError, NotOwner
from fmlock.harnesses.base import Reply
from fmlock.hooks import arrival, readers
from fmlock.hooks.call import Call
from fmlock.lock.refusals import unidentified
from fmlock.registry import hosts


def run(call: Call) -> Reply:
    caller = call.caller
    if caller.anchor is None:
        return arrival.read_only(call, unidentified(caller))
    start = call.dialect.start(call.home.system, caller, call.payload)
    trouble = ""
    try:
        if call.is_twin():
            return Reply("")
        hosts.publish(call.home, caller, start.source)
    except FmlockError as error:
        trouble = f"fmlock could not record this session for MCP servers: {error}"

    standing = call.lock.judge(caller, start.inherits)
    if start.spare:
        reply = Reply("deferred to its first prompt, as for a spare session")
    elif arrival.waits_for_first_write(call, standing):
        reply = Reply("waits for its first write", "fmlock: nobody owns this project; your first write will take it.")
    elif start.source == "compact" and arrival.was_evicted(call, standing):
        reply = arrival.read_only(call, call.lock.refusal(standing))
    else:
        restart = start.source not in ("clear", "compact", "resume", "fork")
        reply, refused = arrival.take_home(call, inherits=start.inherits, restart=restart)
        if isinstance(refused, NotOwner) and not trouble:
            readers.is_news(call, call.lock.judge(caller))  # so that its first prompt does not say it again
    return reply.replace(notice=f"{reply.notice}\n{trouble}".strip())
