"""The pre-tool hook: allow an owner's edit in its own home, and send any other call that may write to the gate."""

import os
import sys

from attrs import evolve

from fmlock.agents.base import text_in
from fmlock.agents.hooks import EDIT, MCP, OTHER, SHELL, SKILL, Reply, ToolCall
from fmlock.core.values import Snapshot
from fmlock.errors import FmlockError
from fmlock.home.locate import Homes
from fmlock.hooks import mcp_check, mcp_paths
from fmlock.hooks.call import Firing, HookCall
from fmlock.hooks.gating import gate
from fmlock.state import activity, hook_log
from fmlock.state.record import SHOWN
from fmlock.system import windows_paths
from fmlock.wakes import delivery

# A command that has all the words of one of these may get a warning, even an owner's.
WARNED_OF = (("stash", "-a"),)


def run(firing: Firing) -> Reply:
    system, tool = firing.system, firing.agent.tool_call(firing.payload)
    own = firing.at(firing.own) if firing.own else None
    if tool.kind == OTHER:
        return Reply("not a tool that writes")
    if tool.kind == MCP:
        if mcp_paths.sends_takeover(firing.payload):
            return Reply("denied: it sends the user's words", deny="fmlock: only the user may send that prompt.")
        reply = mcp_check.check_binding(own, tool) if own else Reply("outside a project")
        if reply.deny or (tool := mcp_paths.as_write(tool, firing.payload)).kind == MCP:
            return reply
    if tool.kind == SKILL:
        tool = evolve(tool, kind=SHELL, command=firing.agent.skill_script(system, firing.payload))
    tool = _with_absolute_cwd(tool, system.working_directory(), text_in(firing.payload, "cwd"))
    started_in = (
        own.home.path if own else system.files.real_path(firing.agent.session_directory(system, firing.payload))
    )
    homes, at_home = Homes(system, firing.own, started_in), own is None or _is_owner(own)
    leaves = _may_reach_other_home(homes, tool)
    if at_home and not leaves:
        return Reply(hook_log.OWNER)
    reply = gate(firing, tool, None if at_home else own, homes if leaves else None)
    return reply.joined(Reply("", notice=_stash_warning(own, tool.command))) if at_home else reply


def _with_absolute_cwd(tool: ToolCall, here: str, session_cwd: str) -> ToolCall:
    """The tool call with its working directory made absolute.

    On Windows some edit tools read `/c/a` as Git Bash does and some do not, so both readings of each path are kept.
    """
    if sys.platform != "win32":
        return evolve(tool, cwd=os.path.join(here, session_cwd, tool.cwd))
    joined = windows_paths.joined
    cwd = joined(joined(here, session_cwd, os.environ), tool.cwd, os.environ)
    return evolve(tool, cwd=cwd, paths=(*tool.paths, *(joined(cwd, path, os.environ) for path in tool.paths if path)))


def _may_reach_other_home(homes: Homes, tool: ToolCall) -> bool:
    """Could the tool call write in a home other than the session's own?"""
    if tool.kind != EDIT:
        return True
    paths = [os.path.join(tool.cwd, path) for path in tool.paths]
    return any("\0" in path or ".." in path or homes.is_other(homes.system.files.real_path(path)) for path in paths)


def _is_owner(call: HookCall) -> bool:
    """Does the session own the home, with nothing left for the gate to do? An owner is also marked as working."""
    try:
        decision = call.lock.check(call.caller)
        snapshot = decision.snapshot
        if decision.is_delegate or (snapshot and (snapshot.visitor or call.has_arrived(snapshot))):
            return False  # these need more bookkeeping, which the gate does
        if snapshot:
            call.resume(snapshot)
        if call.lock.has_landings:  # only after `resume`: a landing leaves its notice, then looks at the turn
            return False
    except FmlockError:
        return False  # the gate says why, and still lets reads through
    if snapshot:
        call.lock.restore_keeper(snapshot)
        try:
            if not call.agent.is_subagent(call.payload):
                _confirm_wakes(call, snapshot)
        except FmlockError:
            # Failed bookkeeping must not cost the owner a tool call, unless it has just lost the home.
            if not call.lock.lasts(snapshot):
                raise
    return decision.is_owner


def _confirm_wakes(call: HookCall, snapshot: Snapshot) -> None:
    """Mark the wakes shown to this turn as delivered, since a tool call proves that the turn ran."""
    if SHOWN in activity.wake_states(call.home, snapshot.tenure.nonce).values():
        delivery.confirm(call.home, snapshot)


def _stash_warning(own: HookCall | None, command: str) -> str:
    if not (own and "stash" in command and not own.for_user and {"-a", "--all"} & set(command.split())):
        return ""
    return "fmlock: `git stash -a` takes the project's hooks along. Until it is popped, new sessions are not guarded."
