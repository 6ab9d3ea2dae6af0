"""One short line for a harness's status bar."""

import os

from fmlock import agents
from fmlock.agents.base import text_in
from fmlock.core.codec import parse_object
from fmlock.core.lockfiles import DAMAGED
from fmlock.core.ownership import Decision
from fmlock.core.values import ALIVE, DEAD
from fmlock.errors import FmlockError, NoHome
from fmlock.fastpath.payload import Input
from fmlock.home import Home
from fmlock.home.locate import locate
from fmlock.lock import idleness
from fmlock.lock.lock import Lock
from fmlock.lock.queue import ticket_of
from fmlock.sessions.moves import follow
from fmlock.state import activity
from fmlock.system.machine import System

PREFIX, OWNER = "fmlock: ", "owner"


def line(home: Home, decision: Decision) -> str:
    """The status line's text: the caller's role, counts of tasks and wakes, and away mode."""
    view = decision.view
    if view.kind == DAMAGED:
        parts = ["damaged lock"]
    elif view.liveness == DEAD:
        parts = ["free"]
    elif decision.is_owner:
        parts = ["delegate" if decision.is_delegate else OWNER]
    else:
        doing = idleness.of(home, view) if view.liveness == ALIVE else None
        parts = [f"read-only (pid {view.pid}, {doing.state if doing else view.liveness})"]
        parts += ["queued"] if ticket_of(home, decision.caller.life, decision.caller.session) else []
    for number, noun in (len(activity.unsettled_tasks(home)), "task"), (len(activity.wake_states(home, "")), "wake"):
        parts += [f"{number} {noun}{'s' if number > 1 else ''}"] if number else []
    if activity.is_away(home):
        parts.append("away")
    return PREFIX + ", ".join(parts)


def run_statusline(places: dict[str, str], system: System, stdin: Input) -> int:
    """Print the status line for the session that standard input names. Always returns 0; silent outside a home."""
    agent = agents.DEFAULT
    try:
        payload = {} if os.isatty(0) else parse_object(stdin.read())
        session, start = agent.hook_session(payload), text_in(payload, "cwd")
    except (ValueError, OSError):
        session, start = None, ""
    try:
        home = locate(system, places, start=agent.project_directory(system.environ) or start)
        caller = agents.current_caller(system, session)
        home = follow(home, caller.life)
        print(line(home, Lock(home).judge(caller)))
    except NoHome:
        pass
    except FmlockError:
        print("fmlock: unreadable lock, see `fmlock status`")
    return 0
