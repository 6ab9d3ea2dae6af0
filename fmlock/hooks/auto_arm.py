"""The auto-arm hook: at the end of a turn, watch the session's background work and wake it with the result."""

from fmlock.agents.hooks import Reply
from fmlock.errors import StateError
from fmlock.hooks.arming import watch
from fmlock.hooks.call import Firing, HookCall
from fmlock.state import activity, hook_log


def run(firing: Firing) -> Reply:
    reason = _why_no_watcher(own := firing.at(firing.own)) if firing.own else "outside a project"
    calls = ([] if reason else [own]) + [call for call in firing.elsewhere() if not _why_no_watcher(call)]
    if not calls:
        return Reply(reason)
    return watch(calls, Reply(reason))


def _why_no_watcher(call: HookCall) -> str:
    """Why this home needs no watcher. Empty if it needs one."""
    try:
        call.recover()
        if not call.outside and call.ticket:
            return ""  # even in away mode, where a queued session gets the project but is not woken
        if activity.is_away(call.home):
            return "away mode is on"
        return "" if activity.any_work(call.home) else hook_log.NO_WORK
    except StateError as error:
        if call.outside:
            return error.fact  # the turn-end guard reports the error
        raise
