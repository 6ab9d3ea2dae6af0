"""The session-end hook: record that the session is over, and release each of its homes if the policy says so."""

from fmlock.agents.hooks import Reply
from fmlock.core import policy
from fmlock.core.text import one_line
from fmlock.hooks import ownership, visiting
from fmlock.hooks.call import Firing, HookCall
from fmlock.lock import queue
from fmlock.sessions import hosts
from fmlock.system import quoting
from fmlock.tasks import listing


def run(firing: Firing) -> Reply:
    if firing.caller.anchor is None:
        return Reply(f"not identified: {firing.caller.problem}")
    others = visiting.in_each(firing.elsewhere(), _end, Reply(""))
    return (_end(firing.at(firing.own)) if firing.own else Reply("outside a project")).joined(others)


def _end(call: HookCall) -> Reply:
    """End the session in one home: leave the queue, record the end and apply the policy."""
    try:
        queue.remove_ticket(call.home, call.caller, any_id=False)
        hosts.mark_ended(call.home, call.caller)
    finally:
        answer = ownership.respond(call, policy.at_end)
    if answer.action != policy.RELEASE:
        return Reply(answer.reason)
    return Reply("released", notice=_left_running(call))


def _left_running(call: HookCall) -> str:
    """A notice that lists the tasks whose processes are still running, and how to cancel each."""
    if not call.home.files.names(call.home.state.runs):
        return ""
    running = listing.marked(call.home)
    left = [task for task in (listing.every(call.home) if running else ()) if task.run in running]
    cancel = f"fmlock tasks --home {quoting.quote(call.home.path)} cancel"
    lines = [
        f"fmlock: `{one_line(task.command, 60)}` is still running. To end it: {cancel} {task.name}" for task in left
    ]
    return "\n".join(lines[:10])
