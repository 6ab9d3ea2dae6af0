"""What `status`, `whoami` and `sessions` find out, as data. The CLI and the MCP server both present these."""

from typing import Literal

from attrs import Factory, evolve, frozen

from fmlock.agents import recognise
from fmlock.agents.hooks import HOOKS
from fmlock.core.identity import SANDBOX, SESSION, Caller
from fmlock.core.lockfiles import BOUND, DAMAGED, FREE, LEGACY, LockKind, LockView
from fmlock.core.ownership import Decision
from fmlock.core.text import one_line
from fmlock.core.values import DEAD, Liveness, Process
from fmlock.errors import NoHome, StateError
from fmlock.home import Home
from fmlock.lock import delegates, idleness, queue
from fmlock.lock.lock import Lock
from fmlock.lock.reading import KEEPER, read_lock
from fmlock.lock.refusals import AFTER_DAMAGE, next_step, takes_turns
from fmlock.sessions import hosts
from fmlock.settings.values import ON_REQUEST, WHEN_IDLE, Handover
from fmlock.state import activity, hook_log, wakes
from fmlock.system.machine import System
from fmlock.tasks import listing, watch_state

LockState = Literal["free", "held", "stale", "legacy", "damaged", "unreadable", "no home"]
_STATES: dict[LockKind, LockState] = {FREE: "free", BOUND: "held", LEGACY: "legacy", DAMAGED: "damaged"}
_WAITING = "Nothing: this session is queued, and gets the project in its turn. `fmlock release` leaves the queue."


@frozen(slots=False)
class OwnerReport:
    """Who holds the lock, and whether that session is working or idle."""

    pid: int
    liveness: Liveness
    harness: str = ""
    session: str = ""
    command: str = ""
    terminal: str = ""
    age_seconds: float | None = None
    generation: int | None = None
    visitor: bool = False
    activity: idleness.State | None = None  # None once it is dead
    activity_seconds: float | None = None
    activity_reason: str = ""  # why it counts as working, other than a turn


@frozen(slots=False)
class QueueRow:
    """One session that is waiting for the project."""

    position: int
    harness: str
    session: str
    pid: int
    age_seconds: float
    mine: bool


@frozen(slots=False)
class Status:
    """The result of `fmlock status`."""

    home: str
    state_dir: str
    state: LockState
    next_step: str
    mine: bool = False
    owner: OwnerReport | None = None
    problem: str = ""
    away: bool = False
    watched: bool = False
    tasks_in_flight: int = 0
    wakes_waiting: int = 0
    hooks: dict[str, str] = Factory(dict)  # each hook's latest decision
    settings_problems: tuple[str, ...] = ()
    failed_hooks: tuple[str, ...] = ()
    keeper: str = ""  # what the keeper last did, or failed to do, for this owner
    handover: Handover = ON_REQUEST  # "idle" if this owner would lose the project unasked
    queue: list[QueueRow] = Factory(list)


def status(home: Home, caller: Caller) -> Status:
    """Report on the home's lock, queue and work. A bad state directory gives the state "unreadable", not an error."""
    try:
        decision = Lock(home).judge(caller)
        view = decision.view
        latest = last_runs(home)
        queue = _queue(home, view, caller)
        return Status(
            home=home.path,
            state_dir=home.state.root,
            state=_state(view),
            next_step=_WAITING if any(each.mine for each in queue) else _next_step(decision),
            mine=decision.is_owner,
            owner=_with_activity(home, view),
            problem=view.problem,
            away=activity.is_away(home),
            watched=view.tenured is not None and watch_state.is_watched(home, view.tenured.tenure.nonce),
            tasks_in_flight=len(listing.in_flight(home)),
            wakes_waiting=len(wakes.pending(home)),
            hooks={hook: str(last) for hook, last in latest.items()},
            settings_problems=home.settings.problems,
            failed_hooks=tuple(hook for hook, last in latest.items() if last.state == hook_log.FAILED),
            keeper=str(last_keeper_run(home, view) or ""),
            handover=WHEN_IDLE if takes_turns(home, view) else ON_REQUEST,
            queue=queue,
        )
    except StateError as error:
        step = f"{error.hint} `fmlock takeover` and `fmlock release --force` set an unreadable lock aside."
        return Status(home.path, home.state.root, "unreadable", step, problem=error.fact)


def without_home(error: NoHome) -> Status:
    """The status to show outside any project."""
    return Status(error.start, "", "no home", error.hint)


def last_runs(home: Home) -> dict[str, hook_log.LastRun]:
    """The latest logged run of each hook that has fired in this home."""
    return {hook: last for hook in HOOKS if (last := hook_log.read(home, hook))}


def last_keeper_run(home: Home, view: LockView) -> hook_log.LastRun | None:
    """The keeper's latest log entry. None if there is none from the current owner's tenure."""
    last = hook_log.read(home, KEEPER)
    return last if last and view.tenured and last.since >= view.tenured.since - 1 else None


def lock_if_readable(home: Home) -> LockView:
    """Read the lock, treating an unreadable one as free. For reports whose subject is not the lock."""
    try:
        return read_lock(home)
    except StateError:
        return LockView(FREE)


def _state(view: LockView) -> LockState:
    return "stale" if view.liveness == DEAD and view.kind in (BOUND, LEGACY) else _STATES[view.kind]


def _queue(home: Home, view: LockView, caller: Caller) -> list[QueueRow]:
    return [
        QueueRow(
            position=position,
            harness=one_line(each.harness),
            session=one_line(each.session),
            pid=each.process.pid,
            age_seconds=round(max(0.0, home.system.now() - each.since), 1),
            mine=each.session == caller.session if caller.hidden else each.is_of(caller.life, caller.session),
        )
        for position, each in enumerate(queue.waiting(home, view), 1)
    ]


def _with_activity(home: Home, view: LockView) -> OwnerReport | None:
    """The owner's report, with whether the owner is working or idle."""
    if (owner := _owner(home, view)) is None or (doing := idleness.of(home, view)) is None:
        return owner
    seconds = None if doing.seconds is None else round(doing.seconds, 1)
    return evolve(owner, activity=doing.state, activity_seconds=seconds, activity_reason=doing.why)


def _owner(home: Home, view: LockView) -> OwnerReport | None:
    """Describe the lock's owner from its binding, or from the process table if the lock records no tenure."""
    if not view.pid:
        return None
    binding = view.tenured
    if binding:
        age, generation = max(0.0, home.system.now() - binding.since), binding.tenure.generation
        return OwnerReport(
            view.pid,
            view.liveness,
            harness=one_line(binding.harness),
            session=one_line(binding.session),
            command=one_line(binding.command),
            terminal=one_line(binding.terminal),
            age_seconds=round(age, 1),
            generation=generation,
            visitor=binding.visitor,
        )
    process = None if view.liveness == DEAD else home.system.processes.live_process(view.pid)
    harness = process and recognise(process)
    if not (process and harness):
        return OwnerReport(view.pid, view.liveness)
    session = view.binding.session if view.binding else ""
    return OwnerReport(view.pid, view.liveness, harness.name, session, _command(process), process.terminal)


def _next_step(decision: Decision) -> str:
    """Advice on what the caller can do next about the lock."""
    if decision.is_delegate:
        return "Nothing: this agent acts for the owner, and may write."
    if decision.is_owner:
        how_to_release = "" if decision.caller.hidden else " `fmlock release` gives it up."
        return f"Nothing: this session may write.{how_to_release}"
    if decision.view.liveness == DEAD and not decision.may_acquire:
        return "The next agent session that starts or is prompted here takes the project."
    if decision.view.kind == DAMAGED and not decision.may_acquire:
        return AFTER_DAMAGE
    return "`fmlock acquire` takes it." if decision.may_acquire else next_step(decision.view, decision.caller)


def _command(process: Process) -> str:
    return one_line(" ".join(process.argv) or process.name, 100)


@frozen(slots=False)
class Ancestor:
    """One process in the caller's ancestry. `why` explains why it was or was not chosen as the anchor."""

    pid: int
    name: str
    command: str
    harness: str
    is_anchor: bool
    why: str


@frozen(slots=False)
class Identity:
    """The result of `fmlock whoami`."""

    identified: bool
    harness: str
    session: str
    anchor_pid: int | None
    proven: bool
    sandboxed: bool
    declared_pid: int | None
    outermost_pid: int | None  # what a walk that ignored the declared pid would record
    problem: str
    ancestry: list[Ancestor]  # from this process upward


def identity(system: System, caller: Caller) -> Identity:
    """Explain how the caller was identified, process by process."""
    ancestry: list[Ancestor] = []
    above_run = False
    for process in system.processes.ancestry(system.own_pid()):
        harness = recognise(process) if ancestry else None
        is_anchor = caller.anchor is not None and process.pid == caller.anchor.pid
        in_run = any(process.pid == member.pid for member in caller.run)
        role = harness.role(process) if harness else ""
        if not ancestry:
            why = "this command"
        elif is_anchor:
            why = f"chosen: {caller.why}"
        elif in_run:
            passed_over = "not the one chosen" if role == SESSION else f"only its {role}"
            why = f"in the run, but {caller.problem or passed_over}"
        elif role == SANDBOX:
            why = "a sandbox's own process, never a session's"
        elif above_run:
            why = "above the run" + (", so another session" if harness else "")
        else:
            why = "not an agent"
        above_run |= in_run
        name, agent = one_line(process.name), harness.name if harness else ""
        ancestry.append(Ancestor(process.pid, name, _command(process), harness=agent, is_anchor=is_anchor, why=why))
    return Identity(
        identified=caller.anchor is not None,
        harness=caller.harness,
        session=caller.session,
        anchor_pid=caller.anchor.pid if caller.anchor else None,
        proven=caller.proven,
        sandboxed=caller.hidden,
        declared_pid=caller.declared_pid or None,
        outermost_pid=caller.run[-1].pid if caller.run else None,
        problem=caller.problem,
        ancestry=ancestry,
    )


@frozen(slots=False)
class SessionRow:
    """One session in the result of `fmlock sessions`."""

    session: str
    harness: str
    pid: int
    liveness: Liveness
    ended: bool
    owner: bool
    terminal: str
    age_seconds: float
    role: Literal["owner", "visitor", "delegate", "reader"] = "reader"
    outsider: bool = False  # it was started in another folder, and has only visited this home


def sessions(home: Home) -> list[SessionRow]:
    """List the sessions recorded in this home whose process is not known to be dead, each with its role."""
    view = lock_if_readable(home)
    owner, listed = view.binding if view.liveness != DEAD else None, []
    appointed = delegates.every(home, owner) if owner else []
    for host in hosts.every(home):
        for session in host.live_sessions or [host.session]:
            owns = owner is not None and owner.life.is_same(host.host) and (not host.shared or owner.session == session)
            age = round(max(0.0, home.system.now() - host.since), 1)
            # For the owner, prefer the lock: it has liveness from the keeper, and any id that only a prompt recorded.
            liveness = view.liveness if owns else home.system.processes.liveness(host.host)
            later = host.later_session(owner)
            ended = not (host.live_sessions or later)
            names = one_line(later or session), one_line(host.harness)
            row = SessionRow(*names, host.host.pid, liveness, ended, owns, one_line(host.terminal), age)
            row = evolve(row, outsider=host.source == hosts.VISIT)
            if owner and owns:
                row = evolve(row, role="visitor" if owner.visitor else "owner")
            elif any(each.process.is_same(host.host) for each in appointed):
                row = evolve(row, role="delegate")
            listed.append(row)
    return listed
