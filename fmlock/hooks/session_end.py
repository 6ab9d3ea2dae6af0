"""Record that the session is over, and release each home that it holds if the table says so."""

from fmlock.core import policy
from fmlock.harnesses.base import Reply
from fmlock.hooks import ownership, visiting
from fmlock.hooks.call import Firing, HookCall
from fmlock.sessions import hosts


def run(firing: Firing) -> Reply:
    if firing.caller.anchor is None:
        return Reply(f"not identified: {firing.caller.problem}")
    others = visiting.in_each(firing.elsewhere(), _end, Reply(""))
    return (_end(firing.at(firing.own)) if firing.own else Reply("outside a project")).joined(others)


def _end(call: HookCall) -> Reply:
    try:
        hosts.mark_ended(call.home, call.caller)
    finally:
        row = ownership.respond(call, policy.END)
    return Reply("released" if row.action == policy.RELEASE else row.reason)
