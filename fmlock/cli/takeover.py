"""`fmlock release` and `fmlock takeover`, by which a person frees or moves a project.

Neither ends a session or task.
"""

import click

from fmlock.agents import caller_at
from fmlock.cli import queue
from fmlock.cli.lock import show_grant
from fmlock.cli.options import Invocation, common, examples, yes_option
from fmlock.core.identity import Caller
from fmlock.core.lockfiles import DAMAGED, FREE, LockView
from fmlock.core.ownership import Acquisition, Claim, decide
from fmlock.core.text import count, one_line
from fmlock.core.values import DEAD, EXEC, UNKNOWN, parse_pid
from fmlock.errors import Misuse, StateError, Unidentified
from fmlock.home import Home
from fmlock.lock import arrival, idleness
from fmlock.lock.lock import Lock
from fmlock.lock.reading import read_lock
from fmlock.lock.refusals import TYPED, describe_owner, unidentified
from fmlock.sessions import hosts
from fmlock.state import activity, store
from fmlock.system.files import DRAFT_SUFFIX
from fmlock.tasks import watch_state

reason_option = click.option("--reason", default="", help="Why; it goes into the journal, and the old owner is told.")


def _lock_and_warning(home: Home) -> tuple[LockView | None, str]:
    """The lock (None if unreadable), and a warning of what displacing its owner means (empty with no live owner)."""
    try:
        view = read_lock(home)
    except StateError as error:
        return None, f"The lock is unreadable ({error.fact}). It will be set aside in {home.state.damaged}."
    if view.liveness == DEAD:
        return view, ""
    whom = f"a damaged lock ({view.problem}) of " if view.kind == DAMAGED else ""
    whom += describe_owner(home, view) if view.pid else "an unknown owner"
    fate = "That session is not killed, but is read-only from its next action."
    if view.binding and view.binding.harness == EXEC:
        fate = "That command is not killed, and has no hooks to stop it: it can go on writing."
    state = f"it is {view.liveness} and {idleness.of(home, view)}"
    state = "whether it lives is unknown" if view.liveness == UNKNOWN else state
    return view, f"This displaces {whom}; {state}.\n{fate}{_work_left(home)}"


def _work_left(home: Home) -> str:
    """A sentence on the tasks and wakes that pass to the next owner. Empty if there are none."""
    try:
        tasks, wakes = len(activity.unsettled_tasks(home)), len(activity.wake_states(home, ""))
    except StateError:
        return ""  # an unrelated fault must not block a takeover or a forced release
    return f" Its {count(tasks, 'task')} and {count(wakes, 'wake')} pass to the next owner." if tasks or wakes else ""


def _confirm_displacing(run: Invocation, consequence: str, question: str, yes: bool) -> None:
    """Print the consequence and ask for confirmation. Does nothing if `consequence` is empty."""
    if consequence:
        click.echo(consequence, err=True)
        run.confirm(question, yes=yes)


def _successor(run: Invocation, wanted: str | None) -> Caller:
    """The session to give the project to: the one that `--for` names by id, id prefix or pid, or else the caller."""
    if wanted is None and run.is_person:
        raise Misuse("no agent session is calling", "Name one with --for SESSION|PID; `fmlock sessions` lists them.")
    if wanted is None:
        return run.caller
    pid, place = parse_pid(wanted), run.system.processes.place
    known = [(host.host, session) for host in hosts.every(run.home) for session in host.live_sessions]
    # A whole id or a pid outranks the start of an id, which may be all digits.
    matches = [each for each in known if wanted == each[1] or pid == each[0].pid]
    if not (matches or (pid and run.system.processes.live_process(pid))):
        matches = [each for each in known if wanted and each[1].startswith(wanted)]
    if len(matches) > 1:
        listed = ", ".join(f"{one_line(session)} (pid {host.pid})" for host, session in matches)
        raise Misuse(f"{one_line(wanted)} fits several sessions: {listed}", "Give the pid or the whole id.")
    if not (matches or pid):
        raise Misuse(f"no live session here is called {one_line(wanted)!r}", "`fmlock sessions` lists them.")
    if matches and not matches[0][0].place.same_pids(place):
        raise Misuse("that session runs in another PID namespace or on another host", "Run `fmlock takeover` there.")
    successor = caller_at(run.system, *((matches[0][0].pid, matches[0][1]) if matches else (pid, "")))
    if successor.anchor is None:
        hint = "`fmlock sessions` lists those whose hooks have run here; any other can run `fmlock takeover` itself."
        raise Unidentified(successor.problem, hint, harness=successor.harness)
    return successor


def _show(run: Invocation, grant: Acquisition, successor: Caller) -> None:
    if run.as_json or successor is run.caller:
        show_grant(run, grant, tells=successor is run.caller)
    else:
        who = f"{successor.harness} session {successor.session}".strip()
        saved = arrival.read(run.home, grant.snapshot) if grant.fresh and grant.snapshot else None
        text = f"{who} (pid {grant.pid}) {'now' if grant.fresh else 'already'} owns {run.home.path}"
        run.show(None, f"{text}\n{saved.summary if saved else ''}".strip())


@click.command("takeover", epilog=examples("fmlock takeover --for 3f2a --reason 'the other one is stuck'"))
@click.option("--for", "wanted", metavar="SESSION|PID", help="The session to give it to (default: the calling one).")
@click.option("--if-idle", is_flag=True, help="Only if the owner is idle, and then without asking.")
@reason_option
@yes_option
@common
def takeover_command(run: Invocation, wanted: str | None, if_idle: bool, reason: str, yes: bool) -> None:
    """Move the project to a session, whoever holds it.

    Or type `fmlock takeover` as your prompt in the session that is to have it.
    """
    home, successor = run.home, _successor(run, wanted)
    if successor.hidden:
        raise Unidentified(
            successor.problem, f"Ask the user to type `{TYPED}` as their prompt.", harness=successor.harness
        )
    if successor.anchor is None:
        raise unidentified(successor)
    view, consequence = _lock_and_warning(home)
    if view and view.tenured and decide(view, successor, Claim()).is_owner:
        return _show(run, Acquisition(view.pid, view.tenured.snapshot()), successor)
    _confirm_displacing(run, "" if if_idle else consequence, f"Give {home.path} to pid {successor.anchor.pid}?", yes)
    if run.system.processes.liveness(successor.life or successor.anchor) == DEAD:
        raise Misuse(f"pid {successor.anchor.pid} ended while you were being asked", "Nothing was changed.")
    lock, reason = Lock(home), one_line(reason, 400) or ("it was idle" if if_idle else "none given")
    grant = lock.take_from_idle(successor, reason) if if_idle else lock.take_over(successor, view, reason)
    watch_state.call_watcher(home)  # the old owner's watcher has stopped, and the new owner may be idle
    return _show(run, grant, successor)


@click.command("release", epilog=examples("fmlock release", "fmlock release --force --reason 'its laptop is gone'"))
@click.option("--force", is_flag=True, help="Free the project whoever holds it. Works from a plain terminal.")
@reason_option
@yes_option
@common
def release_command(run: Invocation, force: bool, reason: str, yes: bool) -> None:
    """Give the project up, or leave its queue."""
    home = run.home
    if not force and queue.leave(run):
        return run.show({"released": False, "left_queue": True, "home": home.path}, f"left the queue for {home.path}")
    if not force:
        Lock(home).release(run.caller, one_line(reason, 400))
    else:
        view, consequence = _lock_and_warning(home)
        _confirm_displacing(run, consequence, f"Free {home.path}?", yes)
        if view is None or view.kind != FREE:
            Lock(home).force_release(view, one_line(reason, 400) or "none given")
        elif home.files.kind(home.state.root):
            with home.mutex():  # already free; try a write, to fail if nobody could take the lock
                home.files.draft(probe := home.state.binding + DRAFT_SUFFIX, b"", sync=False)
                home.files.remove(probe)
    fate = "is free"
    if store.read(home).queue and (now := read_lock(home)).liveness != DEAD:
        fate = f"has passed to {describe_owner(home, now)}, which was queued"
    return run.show({"released": True, "home": home.path}, f"released: {home.path} {fate}")
