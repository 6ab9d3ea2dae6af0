"""Reaching an owner that has no watcher: nothing was in flight when its turn ended, or the turn was interrupted.

A harness that can watch a file is registered to fire auto-arm when this one changes. Ringing decides nothing:
auto-arm makes all its usual checks, so a needless ring costs one hook.
"""

from fmlock.errors import StateError
from fmlock.harnesses import by_name
from fmlock.lock.home import Home
from fmlock.lock.reading import read_lock
from fmlock.supervision import activity, guard


def ring(home: Home) -> bool:
    """Ring if there is work and no watcher. Returns whether the owner's harness can hear it."""
    try:
        owner = read_lock(home).tenured
        if owner is None or not activity.any_work(home) or guard.is_watched(home, owner.tenure.nonce):
            return False
        home.files.overwrite(home.state.doorbell, f"{home.system.nonce()}\n".encode())
    except StateError:
        return False  # the news then waits for the owner's next prompt
    return by_name(owner.harness).hears_doorbell
