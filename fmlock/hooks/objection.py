"""The words of a refused tool call: what and why, who owns the project, and the ways forward, best first."""

from fmlock.agents.hooks import BY_COMMAND, BY_EXIT, Reply, ToolCall
from fmlock.core.ownership import Decision
from fmlock.errors import Damaged, FmlockError, Held, NotOwner
from fmlock.gate.verdict import DENY, Verdict, quote
from fmlock.home.checkouts import has_worktrees
from fmlock.home.locate import Homes
from fmlock.hooks.call import HookCall
from fmlock.hooks.visiting import introduce
from fmlock.lock import delegates, idleness, refusals
from fmlock.sessions import assignees
from fmlock.system import quoting
from fmlock.system.files import is_disk_failure
from fmlock.system.own_command import typed_command

_MAX_WAYS = 3
# The model reads a refusal at every attempt, so keep it under 80 tokens, at 3.2 characters or more to a token.
CHARACTERS = 242


def objection(
    call: HookCall, verdict: Verdict, decision: Decision | None, *, trouble: FmlockError | None, tool: ToolCall
) -> Reply:
    """Build the reply that denies a tool call, or asks the user about it."""
    cwd = tool.cwd
    refusal = call.lock.refusal(decision) if decision and not trouble else trouble
    assert refusal
    asks = verdict.answer != DENY and call.can_ask
    held = refusal if decision and isinstance(refusal, Held) else None
    fact = f"the lock is damaged: {decision.view.problem}" if decision and type(refusal) is Damaged else refusal.fact
    state = f"Owner: {refusals.owner_in_brief(call.home, decision, held)}." if held and decision else f"Cause: {fact}."
    where = f" in {quote(_shortest_path(call, cwd))}" if call.outside else ""
    if call.outside:
        introduce(call)
    if is_disk_failure(trouble) and verdict.answer != DENY and not verdict.needs_person:
        way = "Allow it if no other session is at work here." if asks else "Ask the user to free some space."
        lines = [f"fmlock cannot record this session as the owner, and {verdict.reason}.", state, way]
    elif verdict.shared and verdict.answer != DENY:
        ways = "`git stash list` shows whose is whose, and `git stash apply` drops nothing."
        lines = [f"fmlock: {verdict.reason}{where}.", state if held else "", ways]
    elif verdict.needs_person and verdict.answer != DENY:
        lines = [f"fmlock: {verdict.reason}.", state, _consent_hint(call, tool, asks=asks)]
    else:
        lines = [f"fmlock: this session is read-only{where}: {verdict.reason}.", state]
        if call.agent.is_planning(call.payload):
            lines.append("In plan mode it takes no project, so leave that until the plan is approved.")
        elif held and decision:
            lines += _ways_forward(call, decision, held, cwd, room=CHARACTERS - len("".join(lines)))
        elif decision and decision.may_acquire and not trouble:
            lines.append(_advice_while_free(call, verdict))
        else:
            lines.append(refusal.hint)
    text = "\n".join(filter(None, lines))
    return Reply(f"asked: {verdict.reason}", ask=text) if asks else Reply(f"denied: {verdict.reason}", deny=text)


def in_use(call: HookCall) -> FmlockError:
    """The error that says why a worktree may not be removed, although nobody holds its lock just now."""
    who = assignees.other_session(call.home, call.caller) or "another session"
    return NotOwner(f"{who} works in it, and is still open", "Leave it to that session, or ask the user to remove it.")


def _consent_hint(call: HookCall, tool: ToolCall, *, asks: bool) -> str:
    """The closing line for a command that needs the user's consent: what a yes does, or how the user can run it."""
    is_takeover = not call.outside and "takeover" in tool.command and "--for" not in tool.command
    if asks:
        return "Yes gives this session the project. Uncommitted work is saved first." if is_takeover else ""
    return f"Ask the user to type here: {refusals.TYPED}" if is_takeover else "Ask the user to run it in a terminal."


def _shortest_path(call: HookCall, cwd: str) -> str:
    """The home's path, absolute or relative to `cwd`, whichever is shorter."""
    path = call.home.files.real_path(call.home.path)
    return quoting.nearer(path, call.home.files.real_path(cwd))


def _takeover_hint(call: HookCall) -> str:
    """The line that gives the user a `takeover` command for this session."""
    whom = refusals.takeover_name(call.caller)
    where = f" --home {quoting.quote(call.home.path)}" if call.outside else ""
    return f"The user can run: {typed_command(call.system.environ)} takeover{where}{f' --for {whom}' if whom else ''}"


def _ways_forward(call: HookCall, decision: Decision, held: Held, cwd: str, *, room: int) -> list[str]:
    """List what a refused session can do: as many options as fit in `room`, and always the takeover last.

    The start digest names them all.
    """
    home, here = call.home, call.home.files.real_path(cwd)
    fmlock, is_apart = typed_command(call.system.environ), call.outside or delegates.is_nested(home, call.caller)
    ways, others = [_takeover_hint(call) if is_apart else f"The user can type here: {refusals.TYPED}"], []
    if call.ticket:
        return ["It is queued: end your turn and wait.", *ways]
    is_woken = call.waking in (BY_EXIT, BY_COMMAND) and not (is_apart or call.agent.is_subagent(call.payload))
    queue = [f"Wait: {fmlock} acquire --queue"] if is_woken else []
    if in_turns := refusals.takes_turns(home, decision.view):
        others, queue = queue, []
    elif held.activity == idleness.IDLE and call.can_ask and call.waking == BY_EXIT and not is_apart:
        others = [f"Ask the user for it: {fmlock} takeover --if-idle"]
    has_its_own = call.outside and call.own and call.own.main == home.main
    away = Homes(call.system, home).around(here) is not home
    where = f" --home {quoting.quote(_shortest_path(call, cwd))}" if away else ""
    if not has_its_own and has_worktrees(home):
        others.insert(in_turns, f"Work apart: {fmlock} worktree{where}")
    # An unread note counts as work, and so would keep the project from moving.
    note = [] if in_turns else [f"Tell the owner: {fmlock} note{where} TEXT"]
    for way in (*others, *queue, *note):
        if len(ways) < _MAX_WAYS and len("".join(ways) + way) <= room:
            ways.insert(-1, way)
    return ways


def _advice_while_free(call: HookCall, verdict: Verdict) -> str:
    """The advice for a call that is refused although the session could take the home."""
    if verdict.forbidden or verdict.touches_state:
        return "Leave that part out, or ask the user to run it."
    if verdict.needs_person:
        return "Run the fmlock command by itself, so that the user can be asked."
    return (
        _takeover_hint(call)
        if call.outside
        else "Ask the user how to go on; their next prompt gives this session the project."
    )
