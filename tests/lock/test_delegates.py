"""An agent under the owner's `fmlock exec` or `fmlock run`, or in its team, acts for it. No other does."""

import pytest

from tests.support.commands import own_namespace
from tests.support.supervision import start_task
from tests.support.world import FMLOCK

EXEC, RUN = (FMLOCK, "exec", "--"), (FMLOCK, "run", "--")
LAUNCHES = {
    "exec": lambda world, owner: owner.claude(through=EXEC),
    "run": lambda world, owner: owner.claude(through=RUN),
    "run --foreground": lambda world, owner: owner.claude(through=(FMLOCK, "run", "--foreground", "--")),
    "team": lambda world, owner: world.claude("--agent-name", "mate", "--parent-session-id", owner.session),
}


@pytest.mark.real
@pytest.mark.parametrize("launch", LAUNCHES)
def test_a_delegate_writes_and_leaves_the_owners_turns_wakes_and_lock_alone(world, launch):
    owner = world.owner()
    start_task(owner)
    world.terminal.fmlock("note", "for the owner")
    delegate = LAUNCHES[launch](world, owner)
    assert f"acts for the session that owns {world.home}" in delegate.begin().context
    assert delegate.write().silent and delegate.owns and delegate.fmlock("acquire").status == 0
    assert "goes to the owner" in delegate.fmlock("run", "--", "sleep", "600").out
    for hook in ("prompt", "auto-arm", "turn-end", "session-end"):
        assert delegate.hook(hook, prompt="go", reason="other").silent
    assert delegate.fmlock("release").status == 1
    assert [entry["event"] for entry in world.journal()] == ["acquired"]
    assert "for the owner" in owner.hook("prompt", prompt="go").context


@pytest.mark.real
@pytest.mark.parametrize("launch", LAUNCHES)
def test_it_stays_one_through_a_clear_and_not_past_the_owners_tenure(world, launch):
    owner = world.owner()
    delegate = LAUNCHES[launch](world, owner)
    delegate.begin()
    owner.use_session("cleared")
    owner.begin("clear")
    assert delegate.write().silent
    assert [row["role"] for row in owner.fmlock("sessions", "--json").json] == ["delegate", "owner"]
    assert world.claude().fmlock("takeover", "--yes").status == 0 and delegate.write().decision == "deny"


@pytest.mark.real
def test_any_other_nested_agent_is_a_reader(world):
    owner, reader = world.owner(), world.claude()
    delegate = owner.claude(through=EXEC)
    daemon = owner.child("claude", "daemon", "run", through=EXEC)
    strangers = [
        owner.child("sh").claude(),
        delegate.child("sh").claude(),
        daemon.claude(),
        world.claude("--parent-session-id", reader.session),
        world.claude("-p", "--", "--parent-session-id", owner.session),
        reader.claude(through=(FMLOCK, "exec", "--name", "build", "--")),
    ]
    assert [each.write().decision for each in strangers] == ["deny"] * len(strangers)
    assert delegate.claude(through=EXEC).write().silent


def test_a_teammate_only_visits_a_free_home_and_never_keeps_its_own_team_out(world):
    lead = world.claude(session="lead")
    mate, other = (world.claude("--parent-session-id=lead") for _ in range(2))
    assert mate.begin().silent and world.lock_pid is None
    assert mate.write().silent and lead.write().silent and other.write().silent and world.lock_pid == mate.pid
    assert world.claude().write().decision == "deny"
    assert mate.hook("turn-end", background_tasks=[]).silent and world.lock_pid is None


@pytest.mark.real
def test_a_delegates_commands_are_the_owners_in_a_sandbox_too(world):
    owner, sandbox = world.owner(), own_namespace(world)
    agents = [owner.claude(through=EXEC), owner.claude()]
    for agent in agents:
        agent.begin()
    checks = [each.run("env", *sandbox, FMLOCK, "check", env={"SANDBOX_RUNTIME": "1"}) for each in agents]
    assert [each.status for each in checks] == [0, 1]
