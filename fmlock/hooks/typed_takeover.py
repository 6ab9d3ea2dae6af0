"""`fmlock takeover` as a prompt. It counts only from a person, so each way for a model to send one is ruled out."""

from fmlock.agents.hooks import Reply
from fmlock.core.ownership import Decision
from fmlock.core.values import DEAD, EXEC
from fmlock.errors import Busy, Held, StateError
from fmlock.hooks import ownership
from fmlock.hooks.call import HookCall
from fmlock.lock import delegates
from fmlock.lock.refusals import TYPED, takeover_name

_IF_IDLE, _REASON, _MAX_LENGTH = "--if-idle", "typed by the user", 200
_DONE = "The user's prompt has been carried out, so do not run it. Go on with any work that was refused, or else wait."


def _options(call: HookCall) -> list[str] | None:
    """The options after `fmlock takeover` in the prompt, or None if the prompt is anything else.

    `--for` is accepted only if it names this session.
    """
    prompt = call.agent.prompt(call.payload).strip()
    text = f"{' '.join(prompt[:_MAX_LENGTH].split())} ".replace(f" --for {takeover_name(call.caller)} ", " ")
    options = text.removeprefix(TYPED + " ").split()
    is_exact = len(prompt) <= _MAX_LENGTH and text.startswith(TYPED + " ") and {_IF_IDLE, "--yes"}.issuperset(options)
    return options if is_exact else None


def is_asked(call: HookCall) -> bool:
    """Is the prompt a typed `fmlock takeover`?"""
    return call.is_typed and _options(call) is not None


def doubt(call: HookCall) -> str:
    """Why a model may have written the prompt. Empty if a person did."""
    if call.caller.anchor is None:
        return call.caller.problem
    if delegates.is_nested(call.home, call.caller):
        return "another agent started this one, and may have written its prompt"
    # A transcript may escape non-ASCII text in several ways, so a search for it could miss.
    if not call.agent.prompt(call.payload).isascii():
        return "it has an unusual kind of space"
    if call.agent.was_scheduled(call.system, call.payload):
        return "the model has sent or scheduled these words before"
    return ""


def decline(call: HookCall, why: str) -> Reply:
    """The reply that says why the takeover was not carried out."""
    way = f"Run `{TYPED} --for {takeover_name(call.caller) or 'PID'}` in a terminal."
    text = f"fmlock: this prompt moved nothing, since {why}."
    return Reply("", f"{text} Leave it to the user.", f"{text} {way}")


def take_over(call: HookCall, decision: Decision) -> Reply:
    """Carry out the typed takeover, and return the new owner's digest or the failure."""
    view = decision.view
    try:
        if _IF_IDLE in (_options(call) or ()):
            snapshot = call.lock.take_from_idle(call.caller, _REASON).snapshot
        else:
            snapshot = call.lock.take_over(call.caller, view, _REASON).snapshot
    except (Busy, Held, StateError) as error:
        text = f"fmlock: the takeover failed: {error}"
        return Reply(text, f"{text} This session is still read-only.", text)
    assert snapshot
    reply = ownership.settle_in(call, snapshot)
    warning = ""
    if view.liveness != DEAD and (view.tenured is None or view.tenured.harness == EXEC):
        warning = f"fmlock: pid {view.pid} has no hooks to stop it, and can go on writing until it ends."
    return reply.joined(Reply("", f"{warning}\n{_DONE}".strip(), warning))


def for_owner() -> Reply:
    """The reply to a typed takeover in a session that owns the project already."""
    text = "fmlock: this session owns the project already."
    return Reply("", f"{text} {_DONE}", text)
