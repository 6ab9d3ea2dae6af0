"""What each release, installed from the history, leaves on disk, opened by this code."""

import json

import pytest

from tests.release.agents import AGENTS, Agent, started
from tests.release.background import approve, await_end, start_task, worker
from tests.release.installation import CURRENT
from tests.release.mcp_client import Server
from tests.release.reports import assert_kept
from tests.support.supervision import step

pytestmark = [pytest.mark.real, pytest.mark.slow]

# Every kind of command that an approval covers, in both forms, and every other key.
SETTINGS = """
acquire = "start"
firstmate = false
legacy_locks = true
startup_timeout = 40
network_timeout = 100
wakes_per_hour = 50
notify_after = 500
watcher = ["sleep", "600"]
notify = 'true "$FMLOCK_MESSAGE" é'
gate = { allow = ["make lint"], deny = ["git log"] }
mcp = { guarded_tools = ["mcp__diary__add"] }
"""
STEPS = (
    step("startup", "echo ran >> steps; echo step-$(grep -c . steps)", name="count"),
    step("network", ["echo", "fetched"]),
    step("network", "echo pushed", mutates=True),
)
REPORTS = (("log",), ("tasks", "--all"), ("tasks", "log", "build"), ("startup", "report"))


@pytest.mark.parametrize(("ending", "state"), [("clean", "free"), ("killed", "stale")])
def test_an_ended_sessions_state_opens_whole(world, installed, ending, state):
    installed.json(world.terminal, "init")
    approve(world, installed, SETTINGS, *STEPS)
    owner = started(world)
    installed.json(owner.process, "startup", "wait")
    task = start_task(world, installed, owner.process, "build")
    runner, keeper = worker(world, "_task"), worker(world, "_keeper")
    task.open("all 12 passed")
    await_end(runner)
    installed.json(owner.process, "note", "for my successor")
    installed.json(world.terminal, "note", "from a person")
    if ending == "clean":
        owner.end()
    owner.process.kill()
    await_end(keeper)
    before = [installed.json(world.terminal, *command) for command in REPORTS]

    installed.upgrade()

    after = [installed.json(world.terminal, *command) for command in REPORTS]
    for command, old, new in zip(REPORTS, before, after, strict=True):
        assert_kept(old, new, " ".join(command))
    journal, tasks, log, network = after
    assert [entry["event"] for entry in journal] == ["acquired", *["released"] * (ending == "clean")]
    assert ([each["state"] for each in tasks], log["log"]) == (["done"], "all 12 passed")
    assert [each["output"] for each in network["steps"]] == ["fetched\n", "pushed\n"]
    status = installed.json(world.terminal, "status")
    assert (status["state"], status["settings_problems"]) == (state, [])

    successor = Agent(world)
    digest = successor.begin()
    for text in ("step-2", "all 12 passed", "for my successor", "from a person"):
        assert digest.count(text) == 1, (text, digest)
    assert installed.json(successor.process, "check")["snapshot"]["tenure"]["generation"] == 2
    assert installed.json(world.terminal, "trust")["approved"]
    reader = started(world)
    for command, decision in (("make lint", ""), ("git log", "deny")):
        assert reader.hook("pre-tool", tool_name="Bash", tool_input={"command": command}).decision == decision


def test_an_old_approval_covers_only_what_was_approved(world, installed):
    approve(world, installed, step("network", "git fetch", mutates=True))
    installed.upgrade()

    assert installed.json(world.terminal, "trust")["approved"]
    (world.home / ".fmlock/config.toml").write_text(step("network", "git fetch", mutates=False))
    assert installed.run(world.terminal, "trust").status == 2


@pytest.mark.parametrize("scope", [(), ("--user",)], ids=["project", "user"])
def test_uninstall_takes_out_what_the_release_put_in(world, installed, scope):
    def files():
        paths = [*world.home.rglob("*"), *world.user.rglob("*")]
        return {path: path.read_bytes() for path in paths if path.is_file()}

    folder = world.user if scope else world.home
    # Only the release's receipt says that the empty one was there before.
    for name, settings in ((".gemini/settings.json", {}), (".codex/hooks.json", {"hooks": {"Stop": []}, "mine": 1})):
        (folder / name).parent.mkdir()
        (folder / name).write_text(json.dumps(settings))
    before = files()
    assert installed.json(world.terminal, "init", "--mcp", *scope, *(f"--agent={name}" for name in AGENTS))["files"]
    assert files() != before

    installed.upgrade()

    installed.json(world.terminal, "init", "--uninstall", *scope)
    assert files() == before


def test_every_agents_registration_still_runs(world, installed):
    installed.json(world.terminal, "init", "--mcp", *(f"--agent={name}" for name in AGENTS))
    agents = [started(world, name) for name in AGENTS]
    installed.upgrade()

    with Server(world, agents[0].process) as server:
        identity = server.call("whoami")
        assert (identity["session"], identity["owner"]) == (agents[0].session, True)
        assert installed.build_of(server.process.pid) == CURRENT
    for place, owner in enumerate(agents):
        owner.begin()
        owner.prompt()
        assert [each.is_denied() for each in agents[place:]] == [each is not owner for each in agents[place:]]
        owner.end_turn()
        owner.end()
    owners = [entry["session"] for entry in installed.json(world.terminal, "log") if entry["event"] == "acquired"]
    assert owners == [each.session for each in agents]
