"""The wording of every refusal: the fact, the evidence and the next step."""

from fmlock.core.identity import Caller
from fmlock.core.lockfiles import DAMAGED, FREE, LEGACY, LockView
from fmlock.core.ownership import UNIDENTIFIED
from fmlock.core.text import duration, one_line
from fmlock.core.values import DEAD, EXEC, SUSPENDED, UNKNOWN
from fmlock.errors import Damaged, FmlockError, Held, NotOwner, Unidentified
from fmlock.lock import journal
from fmlock.lock.home import Home
from fmlock.lock.lock import Standing

AFTER_DAMAGE = (
    "Once you know that no session is at work there, `fmlock takeover` moves the home to a session "
    "and `fmlock release --force` frees it."
)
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


def _short(session: str) -> str:
    """Harnesses cut a long message, and the end of a UUID is not worth the owner's pid."""
    return session[:8] if len(session) == 36 and session.count("-") == 4 else session


def unidentified(caller: Caller) -> Unidentified:
    hint = ""
    if caller.hidden:
        hint = "In a sandbox a session can check the lock but not take it; its hooks do that at the next prompt."
    elif not caller.harness:
        hint = "To hold the home from a script or your own shell, use `fmlock exec -- COMMAND`."
    return Unidentified(caller.problem, hint, harness=caller.harness)


def refusal(home: Home, standing: Standing) -> FmlockError:
    view, caller = standing.view, standing.caller
    if standing.rule.outcome == UNIDENTIFIED:
        vacant = caller.hidden and view.liveness == DEAD
        return unidentified(
            caller.replace(problem=f"{caller.problem}, and nobody owns {home.path}") if vacant else caller
        )
    loss = how_it_was_lost(home, caller)
    if view.kind == DAMAGED:
        fact = f"the lock on {home.path} is damaged: {view.problem}"
        if standing.may_acquire:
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
        return ""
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
        mine = (
            caller.anchor and entry.pid == caller.anchor.pid and (not caller.shared or entry.session == caller.session)
        )
        if mine and entry.event in (journal.ACQUIRED, journal.TAKEN_OVER):
            break
        if entry.displaces(caller):
            how = "passed on" if entry.event == journal.ACQUIRED else entry.event
            age = duration(home.system.now() - entry.at)
            reason = f" (reason: {one_line(entry.detail)})" if entry.detail else ""
            return f"; {who} owned it until it was {how} {age} ago{reason}"
    return ""
