"""Telling a session that does not own the home what it needs to know, once."""

from fmlock.hooks.call import Call
from fmlock.lock import said
from fmlock.lock.lock import Standing


def is_news(call: Call, standing: Standing, topic: str = "read-only") -> bool:
    """True the first time that this session meets this owner on this topic."""
    view, life = standing.view, call.caller.life
    owner = view.tenured.tenure.nonce if view.tenured else f"{view.kind} {view.pid}"
    who = f"{life.pid}:{life.start}" if life else f"pid {call.caller.declared_pid}"
    return said.is_first_time(call.home, f"{topic} {who} {call.caller.session} {owner}")
