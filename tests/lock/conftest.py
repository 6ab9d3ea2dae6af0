import pytest


@pytest.fixture
def pool(world):
    """`claude bg-pty-host > claude bg-spare`, with no daemon above it."""
    return make_pool(world)


def make_pool(world):
    host = world.agent("claude", "bg-pty-host")
    spare = host.child("claude", "bg-spare")
    spare.host = host
    return spare


def declaring(session):
    """The variables of a call that `session` makes through another process."""
    return {"CLAUDE_PID": session.pid, "CLAUDE_CODE_SESSION_ID": session.session}


def background(world, above=None, session=None):
    """`daemon > pty-host > session`, below `above` if given."""
    daemon = above.child("claude", "daemon", "run") if above else world.agent("claude", "daemon", "run")
    host = daemon.child("claude", "bg-pty-host")
    puppet = host.claude("bg-spare", session=session)
    puppet.host, puppet.daemon = host, daemon
    return puppet
