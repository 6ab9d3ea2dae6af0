"""Answering a tool call that may write in a home which the session does not own. Any such home can refuse it."""

from contextlib import suppress

from attrs import evolve, frozen

from fmlock.agents.hooks import EDIT, POWERSHELL, Reply, ToolCall
from fmlock.core import policy
from fmlock.core.facts import CallFacts
from fmlock.core.ownership import Decision
from fmlock.core.values import ALIVE
from fmlock.errors import Busy, Fenced, FmlockError, Held, StateError
from fmlock.firstmate import gate as firstmate
from fmlock.gate import shell
from fmlock.gate.paths.home_judge import HomeJudge
from fmlock.gate.paths.path_judge import PathJudge
from fmlock.gate.paths.survey import Survey
from fmlock.gate.powershell import as_shell
from fmlock.gate.verdict import ASK, DENY, PASS, Verdict, quote, strictest
from fmlock.home.locate import Homes
from fmlock.hooks import ownership, visiting
from fmlock.hooks.call import Firing, HookCall
from fmlock.hooks.facts import HookFacts
from fmlock.hooks.objection import in_use, objection
from fmlock.hooks.visiting import introduce
from fmlock.state import hook_log
from fmlock.system.files import is_disk_failure


@frozen(slots=False)
class CallInHome:
    """The verdict on a tool call in one home, and the policy's action for it.

    `decision` is None if the lock could not be read or a free worktree is still in use; `trouble` then says why.
    """

    call: HookCall
    verdict: Verdict
    action: policy.Action
    decision: Decision | None
    trouble: FmlockError | None = None

    @property
    def takes(self) -> bool:
        """Is the session to take this home, as its owner or as a visitor?"""
        return self.action in (policy.TAKE, policy.VISIT)

    @property
    def is_denial(self) -> bool:
        """Does this home block the call? A question that cannot be put to the user counts as a denial."""
        return not self.takes and (
            self.verdict.answer == DENY or (self.verdict.answer == ASK and not self.call.can_ask)
        )


def gate(firing: Firing, tool: ToolCall, own: HookCall | None, homes: Homes | None) -> Reply:
    """Judge the tool call in each home that it reaches, and take the free homes unless one denies it.

    `own` is the session's home, or None if that needs no judging. `homes` is given if the call may reach others.
    """
    reached = {own: False} if own else {}
    if homes:
        _judge(survey := Survey(homes), tool)
        found = dict.fromkeys(survey.swept, True) | dict.fromkeys(survey.entered, False)
        reached |= {firing.at(home): from_above for home, from_above in found.items() if home is not firing.own}
    reply, cases = Reply("not the owner: no objection" if own else hook_log.OWNER), []
    for call, from_above in reached.items():
        if isinstance(judged := _judge_in_home(call, tool, from_above=from_above), CallInHome):
            cases.append(judged)
        else:
            reply = reply.joined(judged)
    # A denied call takes no home, and no call waits for one. So no two sessions can hold each other up.
    if not any(case.is_denial for case in cases):
        reply, cases = _take_free_homes(cases, tool, reply)
    objections = [case for case in cases if not case.takes and case.verdict.answer != PASS]
    if not objections:
        return reply
    worst = max(objections, key=lambda case: case.is_denial)
    refusal = objection(worst.call, worst.verdict, worst.decision, trouble=worst.trouble, tool=tool)
    return evolve(refusal, context=reply.context, notice=reply.notice)


def _judge_in_home(call: HookCall, tool: ToolCall, *, from_above: bool) -> CallInHome | Reply:
    """Judge the tool call in one home. If the session may go ahead there, return a reply with any news for it."""
    try:
        # Loop, since the queue may already have given back a home that the session lost just now.
        while (decision := call.lock.check(call.caller)).is_owner:
            if news := _continue_as_owner(call, decision, tool):
                return news
    except FmlockError as error:
        # Refuse writes but allow reads, or the session could not even look at what is wrong.
        return CallInHome(call, _ask_if_disk_full(call, _verdict(call, tool), error), policy.READ_ONLY, None, error)
    if (holder := decision.view.tenured) and holder.visitor and decision.view.liveness == ALIVE:
        call.lock.restore_keeper(holder.snapshot())  # nothing else ends the visit of a session that is between turns
    verdict = _verdict(call, tool)
    answer = policy.at_tool_call(HookFacts(call, decision), _call_facts(verdict, from_above=from_above))
    if answer.action == policy.NOTHING:
        return Reply("")
    if answer == policy.IN_USE:
        return CallInHome(call, verdict, answer.action, None, in_use(call))
    if answer.action == policy.ASK_USER:
        verdict = strictest(verdict, Verdict(ASK, answer.reason, needs_person=True))
    elif call.outside and verdict.takes_home:
        introduce(call)  # so that `acquire --queue` knows that the session is from outside this home
    return CallInHome(call, verdict, answer.action, decision)


def _call_facts(verdict: Verdict, *, from_above: bool = False) -> CallFacts:
    """Turn the gate's verdict into the facts that the policy asks about."""
    is_never_allowed = verdict.touches_state or verdict.forbidden
    return CallFacts(
        only_reads=verdict.answer == PASS and not verdict.takes_home,
        acquires=verdict.takes_home,
        is_allowed_for_owner=not (is_never_allowed or verdict.needs_person or verdict.shared),
        is_never_allowed=is_never_allowed,
        is_from_above=from_above,
    )


def _ask_if_disk_full(call: HookCall, verdict: Verdict, trouble: FmlockError | None) -> Verdict:
    """Turn a denial into a question, if a full disk is the trouble and the policy allows."""
    if verdict.answer == DENY and is_disk_failure(trouble):
        with suppress(StateError):
            if policy.at_full_disk(HookFacts(call), _call_facts(verdict)).action == policy.ASK_USER:
                return evolve(verdict, answer=ASK)
    return verdict


def _continue_as_owner(call: HookCall, decision: Decision, tool: ToolCall) -> Reply | None:
    """Do an owner's bookkeeping before its tool call, and return its news. None if it has just lost the home."""
    if (snapshot := decision.snapshot) is None:
        call.lock.settle()
        return Reply("")
    if decision.is_delegate:
        ownership.confirm_delegate(call, decision)
    call.lock.restore_keeper(snapshot)
    try:
        if snapshot.visitor:
            visiting.before_write(call, decision, tool.command)
        call.resume(snapshot)
        landed = call.landed(is_heard=not decision.is_delegate)
        return ownership.welcome(call, snapshot, is_heard=not decision.is_delegate).joined(landed)
    except Fenced:
        return None


def _take_free_homes(cases: list[CallInHome], tool: ToolCall, reply: Reply) -> tuple[Reply, list[CallInHome]]:
    """Take the free homes, and return `reply` with their news and the cases that are left.

    Those include any home that another session took first.
    """
    left = [case for case in cases if not case.takes]
    for case in (each for each in cases if each.takes):
        call, answer, news = case.call, Reply("visitor"), None
        try:
            if case.action == policy.TAKE:
                answer, trouble = ownership.take(call)
            else:
                trouble = visiting.begin(call)
            if (decision := call.lock.check(call.caller)).is_owner:
                if tool.kind != EDIT:  # the call may be a `git clean`, which only a ready keeper can undo
                    call.system.spawner.await_ready()
                news = _continue_as_owner(call, decision, tool)
        except (StateError, Busy) as error:
            trouble = error
        if news:
            reply = (reply if call.outside else answer.joined(reply)).joined(news)
        else:
            trouble = None if isinstance(trouble, Held) else trouble  # the objection names the winner, in brief
            verdict = _ask_if_disk_full(call, case.verdict, trouble)
            left.append(CallInHome(call, verdict, policy.READ_ONLY, call.lock.judge(call.caller), trouble))
            if left[-1].is_denial:
                break
    return reply, left


def _verdict(call: HookCall, tool: ToolCall) -> Verdict:
    """The gate's verdict on the tool call in this home, under the home's settings."""
    home_judge = HomeJudge(call.home)
    if call.outside and call.home.layout.is_beside:
        home_judge = firstmate.judge_for(call.home, call.agent.session_directory(call.system, call.payload))
    if tool.kind == EDIT:
        return _judge(home_judge, tool)
    settings = call.home.settings
    # A project's list of denied commands is not for a session that only reaches into it.
    applies = not call.outside or home_judge.counts_as_write(tool.cwd, [])
    allow = settings.gate_allow + firstmate.allowed_commands(call.home)
    return _judge(home_judge, tool, allow, settings.gate_deny if applies else (), checks=settings.gate_checks)


def _judge(
    path_judge: PathJudge,
    tool: ToolCall,
    allow: tuple[str, ...] = (),
    deny: tuple[str, ...] = (),
    *,
    checks: tuple[str, ...] | None = (),
) -> Verdict:
    """Put the paths of an edit, or a shell command, to the judge.

    A call that may only read is asked about, not denied.
    """
    if tool.kind == EDIT:
        verdict = strictest(*(path_judge.judge_write(path, tool.cwd) for path in tool.paths))
    else:
        command, environ = _as_shell(tool), path_judge.system.environ
        verdict = shell.judge_command(
            command, tool.cwd, path_judge, allow=allow, deny=deny, checks=checks, environ=environ
        )
    if tool.may_only_read and verdict.answer == DENY:
        return evolve(verdict, answer=ASK, reason=f"{quote(tool.name)} may write: {verdict.reason}")
    return verdict


def _as_shell(tool: ToolCall) -> str:
    if tool.kind != POWERSHELL:
        return tool.command
    return as_shell(tool.command)
