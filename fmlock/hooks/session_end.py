"""Release the home when the session that holds it is really over."""

from fmlock.harnesses.base import Reply
from fmlock.hooks.call import Call
from fmlock.registry import hosts


def run(call: Call) -> Reply:
    caller = call.caller
    if caller.anchor is None:
        return Reply(f"not identified: {caller.problem}")
    try:
        hosts.mark_ended(call.home, caller)
    finally:
        reason = _release(call)
    return Reply(reason)


def _release(call: Call) -> str:
    if not call.dialect.is_final(call.payload):
        return "the process goes on with another session"
    standing, caller = call.lock.judge(call.caller), call.caller
    binding = standing.view.binding
    # The id is not enough: a second `--resume` ends with the owner's.
    same = (
        binding.anchor.is_same(caller.anchor) if binding else caller.anchor and caller.anchor.pid == standing.view.pid
    )
    if not (standing.is_owner and same):
        return "not the owner's process"
    if standing.has_new_id and call.dialect.keeps_old_sessions:
        return "an earlier session of the owner's process"
    call.lock.release(caller, "the session ended")
    return "released"
