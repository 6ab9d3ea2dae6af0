"""Record that the session is over, and release the home if the table says so."""

from fmlock.core import policy
from fmlock.harnesses.base import Reply
from fmlock.hooks import ownership
from fmlock.hooks.call import HookCall
from fmlock.sessions import hosts


def run(call: HookCall) -> Reply:
    if call.caller.anchor is None:
        return Reply(f"not identified: {call.caller.problem}")
    try:
        hosts.mark_ended(call.home, call.caller)
    finally:
        row = ownership.respond(call, policy.END)
    return Reply("released" if row.action == policy.RELEASE else row.reason)
