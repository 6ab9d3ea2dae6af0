"""The checks on a home's hooks, settings, lock and work. They change nothing."""

from collections.abc import Iterator

from fmlock import reports
from fmlock.agents.hooks import AUTO_ARM, HOOKS, PERMISSION, POST_TOOL
from fmlock.core.findings import OK, PROBLEM, WARNING, Finding
from fmlock.core.identity import Caller
from fmlock.core.lockfiles import DAMAGED, FREE, LEGACY
from fmlock.core.text import count, duration
from fmlock.core.values import ALIVE, DEAD, SUSPENDED, UNKNOWN
from fmlock.errors import StateError
from fmlock.exec import named
from fmlock.exec.tickets import every_queue
from fmlock.home import Home, trust
from fmlock.install.inspection import inspect
from fmlock.lock.lock import Lock
from fmlock.lock.reading import needs_keeper, read_lock, running_keeper
from fmlock.lock.refusals import AFTER_DAMAGE, describe_owner, next_step
from fmlock.state import activity, hook_log, store, wakes
from fmlock.state.hook_log import NOTIFY
from fmlock.state.record import QUEUED
from fmlock.tasks import listing, watch_state
from fmlock.tasks.status_lines import CANCELLED

_RESTART = "Start or restart your agent in this folder, and accept its question about trusting the folder or its hooks."


def _with_age(home: Home, last: hook_log.LastRun) -> str:
    """A log entry as text, with how long ago it was written."""
    return f"{last} ({duration(home.system.now() - last.since)} ago)"


def registration(home: Home, caller: Caller) -> Iterator[Finding]:
    """Check how the hooks are registered in the agents' settings."""
    yield from inspect(home.system, home.path)


def firing(home: Home, caller: Caller) -> Iterator[Finding]:
    """Check that hooks have fired here, also for the calling session, and that none failed on its last run."""
    seen = reports.last_runs(home)
    for hook, last in seen.items():
        if last.state == hook_log.FAILED:
            fix = "Remove that cause; `fmlock init` repairs a bad registration. This clears when the hook next runs."
            yield Finding(PROBLEM, "hooks", f"the {hook} hook {_with_age(home, last)}", fix)
    if not seen:
        # Before any agent has run here, there was nothing to see.
        though = f", though {caller.harness} is running" if caller.harness else ""
        yield Finding(PROBLEM if though else WARNING, "hooks", f"never seen firing{though}", _RESTART)
        return
    unseen = ", ".join(hook for hook in HOOKS if hook not in (*seen, POST_TOOL, PERMISSION))
    yield Finding(OK, "hooks", f"seen firing: {', '.join(seen)}" + (f"; not yet: {unseen}" if unseen else ""))
    if caller.life and all(session.pid != caller.life.pid for session in reports.sessions(home)):
        fact = f"session-start was never seen firing for this {caller.harness} session (pid {caller.life.pid})"
        yield Finding(WARNING, "hooks", fact, _RESTART)


def settings(home: Home, caller: Caller) -> Iterator[Finding]:
    """Check that the settings are valid and their commands approved."""
    for problem in home.settings.problems:
        yield Finding(PROBLEM, "settings", problem, f"Correct {home.settings_file}.")
    listed = trust.commands(home.settings)
    commands = count(len(listed), "command")
    if not trust.is_approved(home):
        fact = f"not approved, so {commands} will not run"
        yield Finding(PROBLEM, "settings", fact, "Review and approve them with `fmlock trust`.")
    elif not home.settings.problems:
        yield Finding(OK, "settings", f"valid, with {commands} approved" if listed else "valid")


def lock(home: Home, caller: Caller) -> Iterator[Finding]:
    """Report who holds the lock, and whether it is unreadable, damaged or in the legacy format."""
    try:
        view = read_lock(home)
    except StateError as error:
        yield Finding(PROBLEM, "lock", error.fact, f"{error.hint} {AFTER_DAMAGE}")
        return
    if view.kind == DAMAGED:
        repair = "The next session to start repairs it, and so does `fmlock release --force`."
        fix = repair if view.liveness == DEAD else AFTER_DAMAGE
        yield Finding(PROBLEM, "lock", f"damaged: {view.problem}", fix)
    elif view.liveness == DEAD:
        yield Finding(OK, "lock", "free" + ("" if view.kind == FREE else f", since pid {view.pid} is dead"))
    elif view.kind == LEGACY:  # fm-remove-legacy-lock-compat
        fact = f"a legacy lock, which names only pid {view.pid}: tasks and wakes are off"
        fix = "Restart that session, or run `fmlock takeover` in it."
        if home.layout.is_beside:
            fact, fix = (
                f"pid {view.pid} took it through firstmate's own script",
                f"Its next prompt records it. If not: {fix}",
            )
        yield Finding(WARNING if home.layout.is_beside else PROBLEM, "lock", fact, fix)
    elif view.liveness == ALIVE:
        yield Finding(OK, "lock", f"held by {describe_owner(home, view)}")
    else:
        state = "is suspended" if view.liveness == SUSPENDED else "cannot be seen from here"
        yield Finding(WARNING, "lock", f"held by {describe_owner(home, view)}, which {state}", next_step(view))


def keeper(home: Home, caller: Caller) -> Iterator[Finding]:
    """Warn if a live owner's keeper is not running, or dates from before an upgrade."""
    view = reports.lock_if_readable(home)
    if not (view.tenured and view.liveness in (ALIVE, SUSPENDED) and needs_keeper(home, view.tenured.snapshot())):
        return
    if running_keeper(home, view.tenured.snapshot()):
        fact = "it was started before fmlock was upgraded"
    else:
        why = f": {_with_age(home, last)}" if (last := reports.last_keeper_run(home, view)) else ""
        fact = f"not running, so `notify` is off and other containers cannot tell whether the owner lives{why}"
    yield Finding(WARNING, "keeper", fact, "The owner's next prompt or tool call starts it again.")


def work(home: Home, caller: Caller) -> Iterator[Finding]:
    """Check that a watcher will wake the owner for any tasks in flight and waiting wakes."""
    view, last = reports.lock_if_readable(home), hook_log.read(home, AUTO_ARM)
    nonce = view.tenured.tenure.nonce if view.tenured else ""
    unsettled, waiting, network = listing.unsettled(home), wakes.pending(home, nonce), activity.has_network_worker(home)
    running = [task for task in unsettled if task.in_flight]
    # A result that has not been collected yet will become a wake, so count it as one.
    results = [task for task in unsettled if not (task.in_flight or task.told or task.verb == CANCELLED)]
    parts = [f"{count(len(running), 'task')} in flight", f"{count(len(waiting) + len(results), 'wake')} waiting"]
    if network:
        parts.append("a network worker")
    amount = ", ".join(parts)
    auto_arm = watch_state.why_unwatched(home)
    unwatched = f"{amount}, and nobody is watching; {auto_arm}"
    if activity.is_away(home):
        fix = "Unless something else supervises, run `fmlock away off`."
        yield Finding(WARNING, "work", f"away mode is on, so nothing wakes the owner; {amount}", fix)
    elif not (running or results or network or any(each.state == QUEUED for each in waiting)):
        yield Finding(OK, "work", f"nothing to watch; {auto_arm}")
    elif nonce and watch_state.is_watched(home, nonce):
        yield Finding(OK, "work", f"{amount}; watched")
    elif view.liveness == DEAD:
        fix = "Start or prompt an agent here, which inherits the work. `fmlock tasks cancel NAME` drops a task."
        yield Finding(PROBLEM, "work", f"{amount}, with no owner, so nobody is watching; {auto_arm}", fix)
    elif last and Lock(home).judge(caller).is_owner and not (view.tenured and store.read(home).of(view.tenured).blocks):
        # The owner is asking, so its turn is not over, and the guard found nothing wrong with the last one.
        yield Finding(WARNING, "work", unwatched, "It is watched from the end of this turn.")
    else:
        cause = "Unless the owner is in mid-turn, prompt it" if last else "Run `fmlock init` and restart the agent"
        fix = f"{cause}: watching starts as a turn ends. Meanwhile `fmlock tasks wait` waits in the foreground."
        yield Finding(PROBLEM, "work", unwatched, fix)


def notify(home: Home, caller: Caller) -> Iterator[Finding]:
    """Report how the last run of the `notify` command went."""
    last = hook_log.read(home, NOTIFY)
    if not (last and home.settings.notify):
        return
    if last.state == hook_log.OK:
        yield Finding(OK, "notify", _with_age(home, last))
        return
    # The log entry stays until the next alarm, so an edit or an approval since then may have fixed its cause.
    edited = home.files.info(home.settings_file, follow=True)
    current = last.state == hook_log.FAILED and not (edited and edited.modified > last.since)
    fix = f"Try the `notify` command of {home.settings_file} by hand, and approve any change with `fmlock trust`."
    yield Finding(PROBLEM if current else WARNING, "notify", f"the last alarm: {_with_age(home, last)}", fix)


def named_locks(home: Home, caller: Caller) -> Iterator[Finding]:
    """Report the holder of each named lock, with a warning if it is suspended or cannot be seen."""
    for queue in every_queue(home):
        for holder in queue.living()[:1]:
            stuck = holder.liveness in (SUSPENDED, UNKNOWN)
            fact = f"{queue.name} is held by {holder.describe()}"
            yield Finding(WARNING if stuck else OK, "named locks", fact, named.next_step(holder) if stuck else "")
