"""The answer to a tool call from a session that does not own the home."""

import os

from fmlock.errors import FmlockError
from fmlock.gate.territory import Territory
from fmlock.gate.verdict import ASK, DENY, PASS, Verdict, strictest
from fmlock.harnesses.base import EDIT, Reply, ToolCall, text_in
from fmlock.hooks.call import Call
from fmlock.lock.lock import Standing

CHOICES = (
    "You can wait for the owner to end, work in a worktree of your own (`git worktree add`), leave the owner a note "
    "(`{fmlock} note TEXT`), or ask the user to take over for you (`{fmlock} takeover{whom}`)."
)
_COMEBACK = Verdict(ASK, "only the user may give the home back to a session that they put out", needs_person=True)


def gate(call: Call, tool: ToolCall, standing: Standing | None, trouble: FmlockError | None) -> Reply:
    """There is no `standing` when the lock could not be read; `trouble` then says why."""
    verdict = _judge(call, tool)
    # Whatever is not known only to read counts as the first write, unless owning the home would not excuse it.
    excusable = not (verdict.needs_person or verdict.touches_state or verdict.forbidden)
    if standing and standing.may_acquire and (verdict.answer != PASS or verdict.takes_home):
        from fmlock.hooks import arrival

        if arrival.was_evicted(call, standing):
            verdict = strictest(verdict, _COMEBACK) if verdict.takes_home else verdict
        elif excusable:
            reply, refused = arrival.take_home(call)
            standing = call.lock.check(call.caller)
            if standing.is_owner:
                return reply
            trouble = refused
    if verdict.answer == PASS:
        return Reply("not the owner: no objection")
    return _object(call, verdict, standing, trouble)


def _judge(call: Call, tool: ToolCall) -> Verdict:
    home = call.home
    territory = Territory(home)
    cwd = os.path.join(home.system.working_directory(), text_in(call.payload, "cwd"), tool.cwd)
    verdicts = [territory.judge_write(path, cwd) for path in tool.paths]
    if tool.kind != EDIT:
        from fmlock.gate.shell import judge_command

        allow, deny = home.settings.gate_allow, home.settings.gate_deny
        verdicts.append(
            judge_command(tool.command, cwd, territory, allow=allow, deny=deny, environ=home.system.environ)
        )
    return strictest(*verdicts)


def _advice_while_free(verdict: Verdict) -> str:
    if verdict.forbidden or verdict.touches_state:
        return "Leave that part out, or ask the user to run it."
    if verdict.needs_person:
        return "Run the fmlock command by itself, so that the user can be asked."
    return "Ask the user how to go on; their next prompt gives this session a home that is free."


def _object(call: Call, verdict: Verdict, standing: Standing | None, trouble: FmlockError | None) -> Reply:
    from fmlock.errors import Held
    from fmlock.lock.refusals import takeover_name
    from fmlock.system.own_command import typed_command

    refusal = call.lock.refusal(standing) if standing and not trouble else trouble
    assert refusal
    asks = verdict.answer != DENY and call.dialect.can_ask
    if verdict.needs_person and verdict.answer != DENY:
        step = "" if asks else " Ask the user to run it in a terminal."
        text = f"fmlock: {verdict.reason}. {refusal.fact}.{step}"
    else:
        whom = f" --for {name}" if (name := takeover_name(call.caller)) else ""
        choices = CHOICES.format(fmlock=typed_command(call.home.system.environ.get("PATH", "")), whom=whom)
        advice = choices if isinstance(refusal, Held) else refusal.hint
        if standing and standing.may_acquire and not trouble:
            advice = _advice_while_free(verdict)
        # The owner comes first, since a harness may show the user only the start.
        outcome = "The user decides" if asks else "Refused"
        text = f"fmlock: this session is read-only: {refusal.fact}. {outcome}, because {verdict.reason}. {advice}"
    return Reply(f"asked: {verdict.reason}", ask=text) if asks else Reply(f"denied: {verdict.reason}", deny=text)
