"""The wording of every refusal: the fact, the evidence and the next step."""

from fmlock.core.identity import Caller
from fmlock.core.lockfiles import ACQUIRED, DAMAGED, FREE, LEGACY, TAKEN_OVER, LockView
from fmlock.core.ownership import UNIDENTIFIED, Decision
from fmlock.core.text import duration, one_line
from fmlock.core.values import DEAD, EXEC, SUSPENDED, UNKNOWN
from fmlock.errors import Damaged, FmlockError, Held, NotOwner, Unidentified
from fmlock.home import Home
from fmlock.lock import journal

AFTER_DAMAGE = "If no session is at work there, run `fmlock takeover` or `fmlock release --force`."
_TAKEOVER_FOR_ANY = "`fmlock takeover --for PID` (see `fmlock sessions`)"
_NOBODY = Caller()


def describe_owner(home: Home, view: LockView) -> str:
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


def owner_in_brief(home: Home, decision: Decision) -> str:
    view, owner = decision.view, decision.view.binding
    who, details = "an agent", f"pid {view.pid}"
    if owner:
        who = f"`{one_line(owner.command, 24)}`" if owner.harness == EXEC else owner.harness
        who += "" if owner.proven else f" session {_short(owner.session)}"  # a server's pid is all its sessions'
        details += owner.terminal and f", {owner.terminal}"
    return f"{one_line(f'{who} ({details})')}{_condition(home, view)}{how_it_was_lost(home, decision.caller)}"


def _short(session: str) -> str:
    """Harnesses cut a long message, and the end of a UUID is not worth the owner's pid."""
    return session[:8] if len(session) == 36 and session.count("-") == 4 else session


def unidentified(caller: Caller) -> Unidentified:
    hint = ""
    if caller.hidden:
        hint = "In a sandbox a session can check the lock but not take it; its hooks do that at the next prompt."
    elif not caller.harness:
        hint = "To hold the project from a script or your own shell, use `fmlock exec -- COMMAND`."
    return Unidentified(caller.problem, hint, harness=caller.harness)


def refusal(home: Home, decision: Decision) -> FmlockError:
    view, caller = decision.view, decision.caller
    if decision.rule.outcome == UNIDENTIFIED:
        vacant = caller.hidden and view.liveness == DEAD
        return unidentified(caller.replace(problem=caller.problem + f", and nobody owns {home.path}" * vacant))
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
    fact = f"{home.path} is owned by {describe_owner(home, view)}{_condition(home, view)}{loss}"
    return Held(fact, next_step(view, caller), pid=view.pid, owner=view.binding, liveness=view.liveness)


def takeover_name(caller: Caller) -> str:
    """What `takeover --for` knows this session by; empty if it is none."""
    pid = caller.life.pid if caller.life else caller.declared_pid if caller.hidden else 0
    return str(pid) if pid and not caller.shared else caller.session


def next_step(view: LockView, caller: Caller = _NOBODY) -> str:
    """For anyone but the owner of a lock that is held. The command works from the session and from a terminal."""
    takeover = f"`fmlock takeover --for {whom}`" if (whom := takeover_name(caller)) else _TAKEOVER_FOR_ANY
    if view.liveness == UNKNOWN:
        return f"If you know that it has ended, run {takeover} or `fmlock release --force`."
    if view.liveness == SUSPENDED:
        return f"Resume it (`fg` in its terminal) and let it finish, or run {takeover}."
    return f"Wait for it to end, or take its place: run {takeover} in a shell."


def _condition(home: Home, view: LockView) -> str:
    if view.liveness == SUSPENDED:
        return ", which is suspended"
    here = home.system.processes.place
    there = view.binding.life.place if view.binding else here
    if view.liveness != UNKNOWN:
        return ", only until its turn and tasks end" if view.binding and view.binding.visitor else ""
    if there.same_pids(here):
        where = "is hidden from this user"
    elif there.same_kernel(here):
        where = "runs in another PID namespace"
    else:
        where = f"runs on another host ({one_line(there.host.partition('/')[0])})"
    return f", which {where}, so whether it lives is unknown"


def how_it_was_lost(home: Home, caller: Caller, who: str = "this session") -> str:
    """A clause that tells a displaced owner why; empty for anyone else."""
    for entry in reversed(journal.recall(home, caller.anchor.pid if caller.anchor else 0)):
        mine = caller.anchor and entry.pid == caller.anchor.pid
        if mine and (not caller.shared or entry.session == caller.session) and entry.event in (ACQUIRED, TAKEN_OVER):
            break
        if entry.displaces(caller):
            how = "passed on" if entry.event == ACQUIRED else entry.event
            age = duration(home.system.now() - entry.at)
            reason = f" (reason: {one_line(entry.detail)})" if entry.detail else ""
            return f"; {who} owned it until it was {how} {age} ago{reason}"
    return ""
