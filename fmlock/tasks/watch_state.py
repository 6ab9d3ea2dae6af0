"""Whether the owner's work has a watcher, and calling for one when it has none."""

from fmlock.agents import by_name
from fmlock.agents.hooks import AUTO_ARM
from fmlock.core.text import one_line
from fmlock.core.values import ALIVE
from fmlock.errors import StateError
from fmlock.home import Home
from fmlock.home.locate import own_state
from fmlock.lock.reading import read_lock
from fmlock.state import activity, hook_log, pid_files


def _working_watcher(home: Home, nonce: str) -> pid_files.PidFile | None:
    """The pid file of this tenure's watcher, if the watcher is alive and not failing."""
    watcher = pid_files.read(home, home.state.watcher)
    if watcher is None or watcher.tag != nonce or home.files.info(home.state.watcher_fault(watcher.process.pid)):
        return None
    return watcher if pid_files.liveness(home, home.state.watcher, watcher) == ALIVE else None


def is_watched(home: Home, nonce: str) -> bool:
    """Has this tenure a live watcher that is not failing?"""
    return _working_watcher(home, nonce) is not None


def why_unwatched(home: Home) -> str:
    """Explain the lack of a working watcher, by the watcher's fault or the auto-arm hook's last log entry."""
    watcher = pid_files.read(home, home.state.watcher)
    cause = home.files.read_part(home.state.watcher_fault(watcher.process.pid), 0, 600) if watcher else None
    if cause is not None:
        return one_line(f"watcher: failing, and trying again: {cause.decode('utf-8', 'replace')}", 600)
    return f"watcher: {hook_log.read(home, AUTO_ARM) or 'never seen firing'}"


def call_watcher(home: Home) -> bool:
    """Ring the doorbell, which fires auto-arm, if the owner has work and no watcher or an outdated one.

    Returns whether it rang and the owner's harness can hear it. An owner has no watcher if it was idle with nothing in
    flight, or was interrupted.
    """
    try:
        owner = read_lock(home).tenured
        if owner is None or not activity.any_work(home):
            return False
        if (watcher := _working_watcher(home, owner.tenure.nonce)) and not watcher.is_outdated:
            return False
        home.ring_doorbell()
        # A session in a worktree listens to the main checkout's doorbell.
        if (main := Home(home.main, own_state(home.main), home.system)).path != home.path and home.files.kind(
            main.state.root
        ):
            main.ring_doorbell()
    except StateError:
        return False  # the news then waits for the owner's next prompt
    return by_name(owner.harness).hears_doorbell
