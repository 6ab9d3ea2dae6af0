"""Running the startup steps in the session's own hook, and recording that a tenure has completed them."""

from fmlock.core.values import Snapshot
from fmlock.home import Home, trust
from fmlock.lock.lock import Lock
from fmlock.state import store
from fmlock.tasks import steps

# A step's heading and its output.
Section = tuple[str, str]
_KEPT_STEPS = 100


def run(home: Home, snapshot: Snapshot) -> list[Section]:
    """Run the approved startup steps, mark startup as complete, and return each step's output.

    Raises Fenced, and publishes nothing, if the tenure ends meanwhile.
    """
    lock, settings, sections = Lock(home), home.settings, []
    if settings.startup and trust.is_approved(home):
        with lock.fenced(snapshot):
            home.files.remove(home.state.startup_complete)
        results = steps.run_steps(home, snapshot, settings.startup, home.system.monotonic() + settings.startup_timeout)
        sections = [(f"{result.name}: {result.summary}", result.output) for result in results][:_KEPT_STEPS]
    with lock.fenced(snapshot) as held:
        with store.transaction(held) as record:
            record.startup_output = sections
        # Not synced: no tenure outlives a power failure.
        home.files.publish(home.state.startup_complete, snapshot.to_bytes(), durable=False)
    return sections


def skip(home: Home, snapshot: Snapshot) -> None:
    """Mark startup as complete without running it, for a conversation that gets the home back. Raises Fenced."""
    with Lock(home).fenced(snapshot):
        home.files.publish(home.state.startup_complete, snapshot.to_bytes(), durable=False)
