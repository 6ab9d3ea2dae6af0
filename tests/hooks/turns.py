"""What the tests of idleness, turns, the queue and hand-overs share."""

from tests.support import eventually

IN_TURNS = 'handover = "idle"'


def work(session, prompt="go"):
    return session.hook("prompt", prompt=prompt)


def rest(session, **payload):
    result = session.hook("turn-end", **{"background_tasks": [], **payload})
    assert result.status == 0, result
    return session


def idle_owner(world):
    work(owner := world.owner())
    return rest(owner)


def reader(world, **options):
    session = world.claude(**options)
    session.begin()
    assert not session.owns
    return session


def doing(world):
    return world.status()["owner"]["activity"]


def queue(world):
    return [each["pid"] for each in world.status()["queue"]]


def queued(world):
    session = reader(world)
    assert session.fmlock("acquire", "--queue", "--json").json["queued"]
    return session


def wait_in_line(session, *arguments):
    """The auto-arm hook of a queued session, once it waits."""
    hook, home = session.start_hook("auto-arm", *arguments), session.world.home
    marks = (home / ".fmlock/state/.line-watchers").glob
    eventually(lambda: hook.done or any(f": {hook.pid}," in each.read_text() for each in marks("*[0-9]")))
    assert not hook.done, hook.result()
    return hook
