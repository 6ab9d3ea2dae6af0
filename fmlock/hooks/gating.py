"""The answer to a tool call from a session that does not own the home."""

import os

from fmlock.core import policy
from fmlock.core.ownership import Decision
from fmlock.errors import FmlockError
from fmlock.gate.territory import Territory
from fmlock.gate.verdict import ASK, PASS, Verdict, strictest
from fmlock.harnesses.base import EDIT, Reply, ToolCall, text_in
from fmlock.hooks import ownership
from fmlock.hooks.call import HookCall

_COMEBACK = Verdict(ASK, "only the user may let back a session that they put out", needs_person=True)


def gate(call: HookCall, tool: ToolCall, decision: Decision | None, trouble: FmlockError | None) -> Reply:
    """There is no `decision` when the lock could not be read; `trouble` then says why."""
    cwd = os.path.join(call.home.system.working_directory(), text_in(call.payload, "cwd"), tool.cwd)
    verdict = _judge(call, tool, cwd)
    if decision:
        # Whatever is not known only to read counts as a write.
        event = policy.WRITE if verdict.answer != PASS or verdict.takes_home else policy.READ
        excusable = not (verdict.needs_person or verdict.touches_state or verdict.forbidden)
        action = ownership.respond(call, event, decision, acquires=verdict.takes_home, excusable=excusable).action
        if action == policy.ASK_USER:
            verdict = strictest(verdict, _COMEBACK)
        elif action == policy.TAKE:
            reply, trouble = ownership.take(call)
            if (decision := call.lock.check(call.caller)).is_owner:
                return reply
    if verdict.answer == PASS:
        return Reply("not the owner: no objection")
    from fmlock.hooks.objection import objection

    return objection(call, verdict, decision, trouble=trouble, cwd=cwd)


def _judge(call: HookCall, tool: ToolCall, cwd: str) -> Verdict:
    home, territory = call.home, Territory(call.home)
    verdicts = [territory.judge_write(path, cwd) for path in tool.paths]
    if tool.kind != EDIT:
        from fmlock.gate.shell import judge_command

        allow, deny = home.settings.gate_allow, home.settings.gate_deny
        verdicts.append(
            judge_command(tool.command, cwd, territory, allow=allow, deny=deny, environ=home.system.environ)
        )
    return strictest(*verdicts)
