"""Startup in the session's own hook, and the record that a tenure has completed it."""

from fmlock.core.codec import dumps, parse_object
from fmlock.core.values import Snapshot
from fmlock.errors import NotRegular, TooLarge
from fmlock.home import Home, trust
from fmlock.lock.lock import Lock
from fmlock.startup import steps

# A step's heading and its output.
Section = tuple[str, str]
_KEPT_STEPS = 100


def run(home: Home, snapshot: Snapshot) -> list[Section]:
    """Raises Fenced, and publishes nothing, if the tenure ends meanwhile."""
    lock, settings, sections = Lock(home), home.settings, []
    if settings.startup and trust.is_approved(home):
        with lock.fenced(snapshot):
            home.files.remove(home.state.startup_complete)
        results = steps.run_steps(home, snapshot, settings.startup, home.system.monotonic() + settings.startup_timeout)
        sections = [(f"{result.name}: {result.summary}", result.output) for result in results][:_KEPT_STEPS]
    with lock.fenced(snapshot):
        # Neither is synced: no tenure outlives a power failure.
        if sections:
            home.files.publish(home.state.startup_output, dumps({"steps": sections}).encode(), durable=False)
        else:
            home.files.remove(home.state.startup_output)
        home.files.publish(home.state.startup_complete, snapshot.to_bytes(), durable=False)
    return sections


def skip(home: Home, snapshot: Snapshot) -> None:
    """For a conversation that gets the home back. Raises Fenced."""
    with Lock(home).fenced(snapshot):
        home.files.publish(home.state.startup_complete, snapshot.to_bytes(), durable=False)


def earlier_output(home: Home) -> list[Section]:
    try:
        stored = parse_object(home.files.read(home.state.startup_output, 8 << 20) or b"{}")
        return [(str(heading), str(output)) for heading, output in stored.get("steps", ())]
    except (ValueError, TypeError, NotRegular, TooLarge):
        return [("the saved output of startup cannot be read; `fmlock startup run` repeats it", "")]
