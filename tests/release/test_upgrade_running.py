"""An upgrade in place under each release's running processes.

A session keeps its project, a task's result arrives, and what is held stays held. Keepers and watchers are replaced.
"""

import json

import psutil
import pytest

from tests.release.agents import Agent, codex_inbox, started
from tests.release.background import approve, await_end, await_rest, start_task, worker
from tests.release.installation import CURRENT, RELEASES, Installation
from tests.support import eventually
from tests.support.supervision import Latch, report, step

pytestmark = [pytest.mark.real, pytest.mark.slow]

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
    assert [installed.build_of(pid) for pid in pids] == [installed.name] * len(pids)
    installed.upgrade()


def arm(world, agent):
    watcher, path = agent.start_hook("auto-arm"), world.home / ".fmlock/state/.watcher"
    eventually(lambda: watcher.done or (path.exists() and f": {watcher.pid}," in path.read_text()), "a watcher")
    assert not watcher.done, watcher.result()
    return watcher


def test_a_session_goes_on_with_a_new_keeper_and_watcher_and_hands_over(world, installed):
    installed.json(world.terminal, "init")
    approve(world, installed, step("startup", "echo ran >> steps; echo step-$(grep -c . steps)"))
    owner, reader = Agent(world), Agent(world)
    assert "step-1" in owner.begin()
    reader.begin()
    snapshot = installed.json(owner.process, "check")["snapshot"]
    assert installed.json(owner.process, "note", "for my successor")["delivery"] == "handoff"
    task = start_task(world, installed, owner.process, "build")
    old_watcher, old_keeper = arm(world, owner), worker(world, "_keeper")

    def tenure():
        return world.terminal.run(installed.python, "-EPc", FENCE, json.dumps(snapshot)).out.strip()

    upgrade_under(installed, old_watcher.pid, old_keeper, worker(world, "_task"))

    findings = installed.json(world.terminal, "doctor")["findings"]
    assert [each["subject"] for each in findings if "before fmlock was upgraded" in each["message"]] == ["keeper"]
    assert reader.is_denied() and not owner.is_denied()
    await_end(old_keeper)
    keeper = worker(world, "_keeper")
    eventually(lambda: installed.build_of(keeper) == CURRENT, "the new keeper's start")
    assert installed.json(owner.process, "check")["snapshot"]["tenure"] == snapshot["tenure"]
    assert tenure() == "lasts"
    watcher = arm(world, owner)
    assert old_watcher.result().status != 2
    status = installed.json(owner.process, "status")
    assert [status[key] for key in ("state", "mine", "watched", "tasks_in_flight")] == ["held", True, True, 1]
    assert (status["keeper"], installed.json(world.terminal, "doctor")["healthy"]) == ("", True)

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


def test_a_result_arrives_once_in_a_session_that_was_idle_throughout(world, installed):
    """The old watcher may or may not manage a wake, so the next prompt is the latest."""
    installed.json(world.terminal, "init")
    owner = started(world)
    task = start_task(world, installed, owner.process, "build")
    watcher, runner = arm(world, owner), worker(world, "_task")
    upgrade_under(installed, watcher.pid, runner)

    task.open("all 12 passed")
    await_end(runner)
    wake = ended.err if (ended := watcher.result()).status == 2 else ""
    told = wake + owner.prompt(f"<task-notification>{wake}" if wake else "go on")
    assert not owner.is_denied()
    assert (told + owner.prompt()).count("all 12 passed") == 1


def test_an_old_watcher_does_not_tell_again_what_it_has_told(world, installed):
    installed.json(world.terminal, "init")
    owner = started(world)
    report(world, "theirs", "needs-decision: which one?")
    assert "which one?" in owner.take_wake(owner.start_hook("auto-arm"))
    watcher = arm(world, owner)
    upgrade_under(installed, watcher.pid)

    assert "which one?" not in owner.prompt()
    assert watcher.result().status != 2 and "which one?" not in owner.prompt()


@pytest.mark.parametrize("installed", RELEASES[-1:], indirect=True, ids=["latest"])
def test_an_old_runners_result_outlasts_a_wipe(world, installed):
    installed.json(world.terminal, "init")
    owner = started(world)
    task = start_task(world, installed, owner.process, "build")
    upgrade_under(installed, runner := worker(world, "_task"))

    owner.prompt()
    task.open()
    await_end(runner)
    assert world.terminal.run("rm", "-r", ".fmlock/state").status == 0
    assert 'Task "build" done' in owner.prompt()


@pytest.mark.parametrize("installed", RELEASES[-1:], indirect=True, ids=["latest"])
def test_a_queued_session_whose_old_watcher_gives_up_is_told_the_truth(world, installed):
    installed.json(world.terminal, "init")
    owner, queued = started(world), started(world)
    assert installed.json(queued.process, "acquire", "--queue")["queued"]
    watcher = queued.start_hook("auto-arm")
    eventually(lambda: list(world.home.glob(".fmlock/state/.line/*.watcher")))
    upgrade_under(installed, watcher.pid)

    owner.prompt()
    assert "no longer queued" in watcher.result().err and installed.json(world.terminal, "status")["queue"] == []


def test_todays_runner_records_its_result_whatever_the_next_upgrade_changes(world, builds, tmp_path):
    installed = Installation(tmp_path.resolve() / "installed", builds, CURRENT)
    installed.json(world.terminal, "init")
    owner = started(world)
    task = start_task(world, installed, owner.process, "build")
    await_rest(runner := worker(world, "_task"), worker(world, "_supervise"))
    package = (installed.packages / "fmlock").rename(tmp_path / "aside")

    task.open("all 12 passed")
    await_end(runner)
    package.rename(installed.packages / "fmlock")
    told = owner.prompt()
    assert 'Task "build" done' in told and "all 12 passed" in told


def test_news_for_an_idle_session_calls_a_new_watcher(world, installed):
    installed.json(world.terminal, "init")
    owner, doorbell = started(world), world.home / ".fmlock/state/.doorbell"
    start_task(world, installed, owner.process, "build")
    old_watcher = arm(world, owner)
    upgrade_under(installed, old_watcher.pid)
    old_process = psutil.Process(old_watcher.pid)
    old_process.suspend()  # or it might deliver the note itself
    before = doorbell.read_text() if doorbell.exists() else ""

    installed.json(world.terminal, "note", "mind the tests")
    assert doorbell.read_text() != before
    assert "mind the tests" in owner.take_wake(owner.start_hook("auto-arm", "FileChanged"))
    old_process.resume()
    assert old_watcher.result().status != 2


def test_codex_is_woken_by_the_watcher_of_its_next_turn(world, installed):
    installed.json(world.terminal, "init", "--agent=codex")
    owner, inbox = started(world, "codex"), codex_inbox(world)
    task = start_task(world, installed, owner.process, "build")
    owner.hook("auto-arm")
    old_watcher = worker(world, "_watcher")
    upgrade_under(installed, old_watcher, worker(world, "_task"))

    owner.prompt()
    owner.hook("auto-arm")
    await_end(old_watcher)
    watcher = worker(world, "_watch")
    task.open("all 12 passed")
    await_end(watcher)
    assert installed.build_of(watcher) == CURRENT and inbox.read_text().count("all 12 passed") == 1


@pytest.mark.parametrize("installed", RELEASES[-1:], indirect=True, ids=["latest"])
def test_a_result_that_an_old_watcher_cannot_give_to_codex_comes_with_the_next_prompt(world, installed):
    installed.json(world.terminal, "init", "--agent=codex")
    owner, inbox = started(world, "codex"), codex_inbox(world)
    task = start_task(world, installed, owner.process, "build")
    owner.hook("auto-arm")
    upgrade_under(installed, worker(world, "_watcher"), runner := worker(world, "_task"))

    task.open("all 12 passed")
    await_end(runner)
    trace = world.home / ".fmlock/state/.hooks/auto-arm"
    eventually(lambda: "wake command failed" in trace.read_text())
    assert inbox.read_text() == ""
    assert "all 12 passed" in owner.prompt()
    assert not owner.is_denied() and "all 12 passed" not in owner.prompt()


def test_an_old_network_worker_that_cannot_start_its_next_step_says_so_and_can_be_rerun(world, installed):
    installed.json(world.terminal, "init")
    fetch = Latch(world)
    approve(world, installed, step("network", fetch.command), step("network", "echo ran >> pushed", mutates=True))
    owner = started(world)
    fetch.reached()
    upgrade_under(installed, network := worker(world, "_network"))

    fetch.open()
    await_end(network)
    told = owner.prompt()
    assert "Startup network steps: failed." in told and "could not start" in told
    assert not (world.home / "pushed").exists()
    assert installed.json(owner.process, "startup", "run")["network_started"]
    fetch.open()
    assert installed.json(owner.process, "startup", "wait")["state"] == "done"
    assert (world.home / "pushed").read_text() == "ran\n"


def test_what_an_old_process_holds_stays_held(world, installed):
    installed.json(world.terminal, "init")
    push, build = Latch(world), Latch(world)
    approve(world, installed, step("network", push.command, mutates=True))
    owner, successor = started(world), world.claude()
    holder = installed.start(world.terminal, "exec", "--name=build", "--", *build.command)
    push.reached()
    build.reached()
    network = worker(world, "_network")
    upgrade_under(installed, network, holder.pid)

    def attempts():
        asked = ((successor, "acquire"), (world.terminal, "exec", "--name=build", "--wait=0", "--", "true"))
        return [installed.run(*each).status for each in asked]

    owner.process.kill()
    assert attempts() == [4, 1]
    push.open()
    build.open()
    await_end(network, holder.pid)
    assert attempts() == [0, 0]


def test_the_alarm_still_sounds_after_an_upgrade_that_leaves_the_keeper_running(world, builds, tmp_path):
    installed = Installation(tmp_path.resolve() / "installed", builds, CURRENT)
    installed.json(world.terminal, "init")
    approve(world, installed, "notify = 'echo $FMLOCK_EVENT >> alarms'")
    owner = started(world)
    await_rest(keeper := worker(world, "_keeper"))
    # An ordinary commit: a new helper in a module that every keeper has loaded, and its first user.
    added = {"core/text": "helper = str", "tasks/collector": "from fmlock.core.text import helper"}
    for module, line in added.items():
        with (installed.packages / f"fmlock/{module}.py").open("a") as file:
            file.write(f"{line}\n")
    start_task(world, installed, owner.process, "build")
    owner.process.kill()
    await_end(keeper)
    assert (world.home / "alarms").read_text() == "owner-died\n"
