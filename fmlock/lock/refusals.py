"""The wording of every refusal: the fact, the evidence and the next step."""

from attrs import evolve

from fmlock.core.identity import Caller
from fmlock.core.lockfiles import ACQUIRED, DAMAGED, FREE, LEGACY, TAKEN_OVER, LockView
from fmlock.core.ownership import UNIDENTIFIED, Decision
from fmlock.core.text import duration, one_line
from fmlock.core.values import DEAD, EXEC, SUSPENDED, UNKNOWN
from fmlock.errors import Damaged, FmlockError, Held, NotOwner, Unidentified
from fmlock.home import Home
from fmlock.lock import idleness, journal

AFTER_DAMAGE = "If no session is at work there, run `fmlock takeover` or `fmlock release --force`."
_TAKEOVER_FOR_ANY = "`fmlock takeover --for PID` (see `fmlock sessions`)"
TYPED = "fmlock takeover"  # what a user types, as a whole prompt, to take the home
_NOBODY = Caller()


def describe_owner(home: Home, view: LockView) -> str:
    """Name the owner in one line, with its pid, its terminal and how long it has held the lock."""
    owner = view.binding
    if owner is None:
        return f"pid {view.pid}" + (" (a legacy lock)" if view.kind == LEGACY else "")
    details = [f"pid {view.pid}", owner.terminal]
    if owner.life.pid != view.pid:
        details.append(f"for pid {owner.life.pid}")
    if owner.since:
        details.append(f"held for {duration(home.system.now() - owner.since)}")
    who = f"`{owner.command}`" if owner.harness == EXEC else f"{owner.harness} session {_short(owner.session)}"
    return one_line(f"{who.strip()} ({', '.join(filter(None, details))})", 300)


def owner_in_brief(home: Home, decision: Decision, held: Held) -> str:
    """A short description of the owner and its activity, and of how the caller lost the home, if it did."""
    view, owner = decision.view, decision.view.binding
    who, details = "an agent", f"pid {view.pid}"
    if owner:
        who = f"`{one_line(owner.command, 24)}`" if owner.harness == EXEC else owner.harness
        who += "" if owner.proven else f" session {_short(owner.session)}"  # a server's sessions share its pid
        if owner.terminal:
            details += f", {owner.terminal}"
    doing = idleness.Activity(
        idleness.IDLE if held.activity == idleness.IDLE else idleness.WORKING, held.activity_seconds
    )
    # Where sessions take turns, losing the project is no news.
    loss = "" if takes_turns(home, view) else how_it_was_lost(home, decision.caller)
    return f"{one_line(f'{who} ({details})')}{_condition(home, view, doing)}{loss}"


def takes_turns(home: Home, view: LockView) -> bool:
    """Would this owner lose the home to another session once it is idle?"""
    owner = idleness.OwnerFacts(home, view)
    return owner.takes_turns and owner.is_movable


def _short(session: str) -> str:
    """Shorten a UUID to 8 characters. Harnesses cut long messages, and the owner's pid matters more than the rest."""
    return session[:8] if len(session) == 36 and session.count("-") == 4 else session


def unidentified(caller: Caller) -> Unidentified:
    """The exception for a caller that could not be identified, with a hint if there is one."""
    hint = ""
    if caller.hidden:
        hint = "In a sandbox a session can check the lock but not take it; its hooks do that at the next prompt."
    elif not caller.harness:
        hint = "To hold the project from a script or your own shell, use `fmlock exec -- COMMAND`."
    return Unidentified(caller.problem, hint, harness=caller.harness)


def refusal(home: Home, decision: Decision) -> FmlockError:
    """The exception that explains why the caller is not the owner. It is returned, not raised."""
    view, caller = decision.view, decision.caller
    if decision.rule.outcome == UNIDENTIFIED:
        if caller.hidden and view.liveness == DEAD:
            caller = evolve(caller, problem=f"{caller.problem}, and nobody owns {home.path}")
        return unidentified(caller)
    loss = how_it_was_lost(home, caller)
    if view.kind == DAMAGED:
        fact = f"the lock on {home.path} is damaged: {view.problem}"
        if decision.may_acquire:
            return Damaged(fact, "`fmlock acquire` repairs it.", pid=view.pid)
        evidence = f"; pid {view.pid} may still own it" if view.pid else ""
        return Damaged(fact + evidence, AFTER_DAMAGE, pid=view.pid)
    if view.kind == FREE or view.liveness == DEAD:
        last = "" if view.kind == FREE else f": its last owner, pid {view.pid}, is dead"
        return NotOwner(f"nobody owns {home.path}{last}{loss}", "`fmlock acquire` takes it.")
    return _held(home, view, f"{home.path} is owned by ", loss, hint=next_step(view, caller))


def _held(home: Home, view: LockView, before: str, after: str, *, hint: str) -> Held:
    """A `Held` exception whose message describes the owner between `before` and `after`."""
    doing = _activity(home, view)
    fact = f"{before}{describe_owner(home, view)}{_condition(home, view, doing)}{after}"
    seconds = None if doing.seconds is None else round(doing.seconds, 1)
    return Held(
        fact,
        hint,
        pid=view.pid,
        owner=view.binding,
        liveness=view.liveness,
        activity=doing.state,
        activity_seconds=seconds,
    )


def _activity(home: Home, view: LockView) -> idleness.Activity:
    return idleness.of(home, view) or idleness.Activity(idleness.WORKING)


def owner_with_condition(home: Home, view: LockView) -> str:
    """`describe_owner`, followed by the owner's state, such as ", idle for 5m"."""
    return describe_owner(home, view) + _condition(home, view, _activity(home, view))


def takeover_name(caller: Caller) -> str:
    """The pid or session id by which `takeover --for` names the caller. Empty if the caller is no session."""
    pid = caller.life.pid if caller.life else caller.declared_pid if caller.hidden else 0
    return str(pid) if pid and not caller.shared else caller.session


def not_idle(home: Home, view: LockView) -> Held:
    """The exception for a takeover that needed an idle owner and found a working one."""
    hint = "`fmlock acquire --queue` waits for the project, and the user can take it with `fmlock takeover`."
    return _held(home, view, "nothing was changed: the owner is ", "", hint=hint)


def next_step(view: LockView, caller: Caller = _NOBODY) -> str:
    """The hint that tells anyone but the owner what to do about a held lock.

    The command that it suggests works both from the session and from a terminal.
    """
    takeover = f"`fmlock takeover --for {whom}`" if (whom := takeover_name(caller)) else _TAKEOVER_FOR_ANY
    if view.liveness == UNKNOWN:
        return f"If you know that it has ended, run {takeover} or `fmlock release --force`."
    if view.liveness == SUSPENDED:
        return f"Resume it (`fg` in its terminal) and let it finish, or run {takeover}."
    if not whom:
        return f"Wait for it to end, type `{TYPED}` as the prompt in another session, or run {takeover}."
    moves = f"The user can move it here by typing `{TYPED}` as a prompt, or with {takeover} in a shell."
    return f"`fmlock acquire --queue` waits for it. {moves}"


def _condition(home: Home, view: LockView, doing: idleness.Activity) -> str:
    """A clause to follow the owner's name: what the owner is doing, or why its liveness is unknown."""
    if view.liveness == SUSPENDED:
        return f", suspended, {doing}"
    here = home.system.processes.place
    there = view.binding.life.place if view.binding else here
    if view.liveness != UNKNOWN:
        is_visit = view.binding and view.binding.visitor
        return ", working here until its turn and tasks end" if is_visit else f", {doing}"
    if there.same_pids(here):
        where = "is hidden from this user"
    elif there.same_kernel(here):
        where = "runs in another PID namespace"
    else:
        where = f"runs on another host ({one_line(there.host.partition('/')[0])})"
    return f", which {where}, so whether it lives is unknown, and it counts as working"


def how_it_was_lost(home: Home, caller: Caller, who: str = "this session") -> str:
    """A clause that tells a displaced owner how and when it lost the home. Empty for anyone else."""
    for entry in reversed(journal.read_or_empty(home, caller.anchor.pid if caller.anchor else 0)):
        mine = caller.anchor and entry.pid == caller.anchor.pid
        if mine and (not caller.shared or entry.session == caller.session) and entry.event in (ACQUIRED, TAKEN_OVER):
            break
        if entry.displaces(caller):
            how = "passed on" if entry.event == ACQUIRED else entry.event
            age = duration(home.system.now() - entry.at)
            reason = f" (reason: {one_line(entry.detail)})" if entry.detail else ""
            return f"; {who} owned it until it was {how} {age} ago{reason}"
    return ""
