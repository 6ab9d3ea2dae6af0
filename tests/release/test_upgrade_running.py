"""An upgrade in place, under the release's running processes, whose later imports get the new files."""

import json

from tests.release.agents import AGENTS, Agent, codex_inbox, started
from tests.release.background import approve, await_end, await_rest, start_task, step, worker
from tests.release.installation import CURRENT, RELEASED
from tests.release.mcp_client import Server
from tests.supervision.helpers import Latch
from tests.support import eventually, is_gone

FENCE = """
import sys, fmlock
try:
    with fmlock.find_project().fenced(fmlock.Snapshot.from_json(sys.argv[1])):
        print("lasts")
except fmlock.Fenced:
    print("over")
"""


def upgrade_under(installed, *pids):
    await_rest(*pids)
    assert [installed.build_of(pid) for pid in pids] == [RELEASED] * len(pids)
    installed.upgrade()


def arm(world, agent):
    watcher = agent.start_hook("auto-arm")
    eventually(lambda: (world.home / ".fmlock/state/.watcher").exists() or watcher.done, "a watcher")
    assert not watcher.done, watcher.result()
    return watcher


def doorbell(world):
    path = world.home / ".fmlock/state/.doorbell"
    return path.read_text() if path.exists() else ""


def test_a_session_goes_on_and_hands_over(world, installed):
    installed.json(world.terminal, "init")
    approve(world, installed, step("startup", "echo ran >> steps; echo step-$(grep -c . steps)"))
    owner, reader = Agent(world), Agent(world)
    assert "step-1" in owner.begin()
    reader.begin()
    snapshot = installed.json(owner.process, "check")["snapshot"]
    assert installed.json(owner.process, "note", "for my successor")["delivery"] == "handoff"
    task = start_task(world, installed, owner.process, "build")
    watcher, keeper = arm(world, owner), worker(world, "_keeper")

    def tenure():
        return world.terminal.run(installed.python, "-EPc", FENCE, json.dumps(snapshot)).out.strip()

    upgrade_under(installed, watcher.pid, keeper, worker(world, "_task"))

    assert reader.is_denied() and not owner.is_denied()
    assert installed.run(reader.process, "check").status == 1
    assert installed.json(owner.process, "check")["snapshot"]["tenure"] == snapshot["tenure"]
    assert tenure() == "lasts"
    status = installed.json(owner.process, "status")
    assert [status[key] for key in ("state", "mine", "watched", "tasks_in_flight")] == ["held", True, True, 1]
    assert installed.json(world.terminal, "doctor")["healthy"]

    task.open("all 12 passed")
    assert "all 12 passed" in owner.take_wake(watcher)
    assert "all 12 passed" not in owner.prompt()
    assert worker(world, "_keeper") == keeper

    owner.end()
    await_end(keeper)
    digest = reader.prompt()
    assert "step-2" in digest and digest.count("for my successor") == 1
    assert owner.is_denied() and not reader.is_denied()
    assert tenure() == "over"
    assert installed.build_of(worker(world, "_keeper")) == CURRENT


def test_every_agents_registration_still_runs(world, installed):
    installed.json(world.terminal, "init", "--mcp", *(f"--agent={name}" for name in AGENTS))
    agents = [started(world, name) for name in AGENTS]
    upgrade_under(installed, worker(world, "_keeper"))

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


def test_an_old_watcher_delivers_a_new_note(world, installed):
    installed.json(world.terminal, "init")
    owner = started(world)
    start_task(world, installed, owner.process, "build")
    watcher = arm(world, owner)
    upgrade_under(installed, watcher.pid)

    assert installed.json(world.terminal, "note", "mind the tests")["delivery"] == "woken"
    assert "mind the tests" in owner.take_wake(watcher)
    runner = worker(world, "_task")
    assert installed.json(owner.process, "tasks", "cancel", "build")["state"] == "cancelled"
    await_end(runner)


def test_an_old_detached_watcher_wakes_codex(world, installed):
    installed.json(world.terminal, "init", "--agent=codex")
    owner, inbox = started(world, "codex"), codex_inbox(world)
    task = start_task(world, installed, owner.process, "build")
    owner.hook("auto-arm")
    watcher = worker(world, "_watcher")
    upgrade_under(installed, watcher, worker(world, "_task"))

    task.open("all 12 passed")
    await_end(watcher)
    assert f"--thread={owner.session}" in inbox.read_text() and "all 12 passed" in inbox.read_text()


def test_old_runners_ring_for_an_owner_without_a_watcher(world, installed):
    installed.json(world.terminal, "init")
    owner, awaited = started(world), Latch(world)
    task = start_task(world, installed, owner.process, "the-command")
    installed.json(owner.process, "watch", "--name=the-file", "--file", "dist.tar")
    installed.json(owner.process, "watch", "--name=the-process", "--pid", world.terminal.start(*awaited.command).pid)
    installed.json(world.terminal, "note", "left before the upgrade")
    endings = [
        ("the-command", lambda: task.open("all 12 passed"), "all 12 passed"),
        ("the-file", (world.home / "dist.tar").touch, "the-file"),
        ("the-process", awaited.open, "the-process"),
    ]
    runners = {name: worker(world, "_task", name) for name, _, _ in endings}
    upgrade_under(installed, *runners.values())

    assert "left before the upgrade" in owner.hear_doorbell()
    for name, end, news in endings:
        before = doorbell(world)
        end()
        await_end(runners[name])
        assert doorbell(world) != before, f"the runner of {name} ended without ringing"
        assert news in owner.hear_doorbell()
    states = {each["name"]: each["state"] for each in installed.json(world.terminal, "tasks")}
    assert states == dict.fromkeys(runners, "done")


def test_an_old_network_worker_finishes_its_steps(world, installed):
    installed.json(world.terminal, "init")
    fetch = Latch(world)
    approve(world, installed, step("network", fetch.command), step("network", "echo $PPID", mutates=True))
    owner = started(world)
    fetch.reached()
    network = worker(world, "_network")
    upgrade_under(installed, network, worker(world, "_warden"))

    fetch.open("fetched 3 refs")
    await_end(network)
    assert "fetched 3 refs" in owner.prompt()
    report = installed.json(world.terminal, "startup", "report")
    assert (report["state"], [each["result"] for each in report["steps"]]) == ("done", ["ok", "ok"])
    assert installed.build_of(int(report["steps"][1]["output"])) == CURRENT


def test_an_old_mutating_step_keeps_a_successor_out(world, installed):
    installed.json(world.terminal, "init")
    push = Latch(world)
    approve(world, installed, step("network", push.command, mutates=True))
    owner, successor = started(world), world.claude()
    push.reached()
    network = worker(world, "_network")
    upgrade_under(installed, network, worker(world, "_warden"))

    owner.process.kill()
    assert installed.run(successor, "acquire").status == 4
    push.open()
    await_end(network)
    assert installed.run(successor, "acquire").status == 0


def test_an_old_keeper_reports_its_owners_death(world, installed):
    installed.json(world.terminal, "init")
    approve(world, installed, "notify = 'echo $FMLOCK_EVENT >> notified'")
    owner = started(world)
    start_task(world, installed, owner.process, "build")
    keeper = worker(world, "_keeper")
    upgrade_under(installed, keeper)

    owner.process.kill()
    await_end(keeper)
    assert (world.home / "notified").read_text() == "owner-died\n"


def test_old_holders_exclude_until_their_commands_end(world, installed):
    installed.json(world.terminal, "init")
    holders = []
    for lock in ((), ("--name", "build")):
        latch = Latch(world)
        holders.append((lock, latch, installed.start(world.terminal, "exec", *lock, "--", *latch.command)))
        latch.reached()
    upgrade_under(installed, *(holder.pid for _, _, holder in holders))

    assert started(world).is_denied()
    for lock, latch, holder in holders:
        attempt = ("exec", *lock, "--wait=0", "--", "echo", "mine")
        refused = installed.run(world.terminal, *attempt)
        assert (refused.status, refused.out) == (1, "") and not is_gone(holder.pid)
        latch.open("built")
        ended = holder.result()
        assert (ended.status, ended.out, ended.err) == (0, "built", "")
        assert installed.run(world.terminal, *attempt).out == "mine\n"
