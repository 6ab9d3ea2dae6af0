"""The detached worker for the network steps, and the lease of those that mutate."""

import os
import shlex
from pathlib import Path

import psutil
import pytest

from fmlock.system.own_command import own_command
from tests.support import eventually, is_gone
from tests.support.supervision import Latch, Tree, arm, step, suspend, take_turn, undelivered, waiting_pids, wake_of

pytestmark = pytest.mark.real

MUTATING = step("network", "echo run >> mutated", name="push", mutates=True)


@pytest.fixture(params=["own", "firstmate"])
def kind(request):
    """The first line of the settings, for both kinds of home."""
    return "firstmate = true\n" if request.param == "firstmate" else ""


def worker(world):
    return eventually(lambda: world.processes("_task"))[0]


def workers_end(world):
    eventually(lambda: not world.processes("_task"), "the worker ends")


def test_the_worker_holds_no_stream_of_the_hook_and_its_report_wakes_once(world, kind):
    latch = Latch(world)
    world.settings(kind + step("network", latch.command, name="fetch") + MUTATING)
    owner = world.claude()
    # `cat` ends only when every holder of the hook's output has let go of it.
    started = owner.run("sh", "-c", shlex.join(own_command("hook", "session-start")) + " 2>&1 | cat", stdin="{}")
    assert "running in the background" in started.context
    watcher = arm(owner)
    latch.open("3 new commits")
    wake = wake_of(watcher)
    assert "Startup network steps: done." in wake and "| 3 new commits" in wake and "push: exit 0 after" in wake
    take_turn(owner, wake)
    assert owner.hook("auto-arm", stop_hook_active=True).silent and not undelivered(world)

    assert "background" not in owner.begin("startup").context, "one worker for each tenure"
    assert (world.home / "mutated").read_text() == "run\n"
    assert not os.path.lexists(world.state.firstmate_claim)


def test_the_worker_is_no_task_to_people_or_to_other_programs(world):
    latch = Latch(world)
    world.settings(step("network", latch.command))
    owner = world.owner()
    latch.reached()
    assert owner.fmlock("run", "--name", "owner", "--", "true").status == 0, "its key is no task's name"
    assert owner.fmlock("tasks", "wait").status == 0
    latch.open()
    assert owner.fmlock("startup", "wait").status == 0
    assert [task["name"] for task in owner.fmlock("tasks", "--json").json] == ["owner"]
    public = [path.name for path in Path(world.state.root).rglob("*") if path.suffix in (".meta", ".status")]
    assert sorted(public) == ["owner.meta", "owner.status"]


def test_a_report_that_was_waited_for_is_no_wake_as_well(world):
    latch = Latch(world)
    world.settings(step("network", latch.command, name="fetch") + step("network", "exit 1", name="bad"))
    owner = world.owner()
    watcher = arm(owner)
    assert owner.fmlock("startup", "wait", "--timeout", "0.1").status == 4
    assert "running already" in owner.fmlock("startup", "run").out
    waiting = owner.start("fmlock", "startup", "wait", "--json")
    eventually(lambda: waiting.pid in waiting_pids(world))
    latch.open("fetched")
    result = waiting.result()
    assert (result.status, result.json["state"]) == (1, "failed")
    fetch, bad = result.json["steps"]
    assert (fetch["result"], fetch["output"], bad["result"]) == ("ok", "fetched", "failed") and fetch["seconds"] > 0
    assert watcher.result().silent
    assert owner.hook("turn-end").silent and not undelivered(world)
    assert "fetched" in world.terminal.fmlock("startup", "report").out


def test_a_readers_worker_skips_what_mutates_and_reports_at_a_prompt_once(world):
    world.owner()
    world.settings(MUTATING + step("network", "echo looked", name="look"))
    reader = world.claude()
    reader.begin()
    workers_end(world)
    told = reader.hook("prompt", prompt="hi").context
    assert "| looked" in told and "only the owner runs a mutating step" in told
    assert reader.hook("prompt", prompt="hi").silent
    assert not (world.home / "mutated").exists() and not undelivered(world)


def test_a_dead_owners_worker_does_not_mutate_under_the_next(world):
    latch = Latch(world)
    world.settings(step("network", latch.command) + MUTATING)
    first = world.owner()
    latch.reached()
    first.kill()
    assert world.claude(session=first.session).fmlock("acquire").status == 0
    latch.open()
    workers_end(world)
    assert not (world.home / "mutated").exists() and not undelivered(world)


def test_a_would_be_owner_is_busy_while_a_step_mutates(world, kind):
    latch = Latch(world)
    world.settings(kind + step("network", latch.command, mutates=True) + MUTATING)
    first, second = world.owner(), world.claude()
    latch.reached()
    assert os.path.lexists(world.state.firstmate_claim) == bool(kind)
    first.use_session("cleared")
    assert "this session owns" in first.begin("clear").context, "the owner itself is not held up"
    first.hook("session-end", reason="other")
    refused = second.fmlock("acquire")
    assert refused.status == 4 and "busy" in refused.err
    assert "read-only" in second.begin().context
    waiting = second.start("fmlock", "acquire", "--wait", "50")
    latch.open()
    assert waiting.result().status == 0
    workers_end(world)
    assert not (world.home / "mutated").exists()


@pytest.mark.slow
def test_the_deadline_ends_the_whole_tree(world):
    world.set_timeouts(tree_grace=0.2)
    tree = Tree(world)
    world.settings("network_timeout = 5\n" + step("network", tree.command, name="slow") + MUTATING)
    result = world.owner().fmlock("startup", "wait", "--json")
    assert (result.status, result.json["state"]) == (1, "timeout")
    assert all(map(is_gone, tree.pids())) and not (world.home / "mutated").exists()


def test_a_mutating_step_leaves_nothing_running(world):
    world.settings(step("network", "sleep 600 & echo $!", mutates=True))
    assert is_gone(int(world.owner().fmlock("startup", "wait", "--json").json["steps"][0]["output"]))


@pytest.mark.parametrize("victims", [["_task"], ["_supervise"], ["_task", "_supervise"]], ids="+".join)
def test_after_a_kill_no_step_mutates_under_the_next_owner(world, kind, victims):
    world.set_timeouts(tree_grace=0.2)
    tree = Tree(world)
    world.settings(kind + step("network", tree.command, mutates=True))
    first = world.owner()
    pids = tree.pids()
    processes = [world.processes(word)[0] for word in victims]
    for process in processes:
        suspend(process.pid)
    for process in processes:
        process.kill()
    first.kill()
    assert world.claude().fmlock("acquire", "--wait", "50").status == 0
    assert all(map(is_gone, pids))


def test_a_killed_worker_needs_a_rerun_and_says_so_once(world):
    latch = Latch(world)
    world.settings(step("network", latch.command, mutates=True))
    owner = world.owner()
    latch.reached()
    watcher = arm(owner)
    worker(world).kill()
    wake = wake_of(watcher)
    assert "needs a rerun" in wake
    take_turn(owner, wake)
    assert owner.fmlock("startup", "report", "--json").json["state"] == "needs a rerun"
    assert owner.hook("auto-arm").silent
    world.settings(MUTATING)
    assert owner.fmlock("startup", "run", "--json").json["network_started"]
    assert owner.fmlock("startup", "wait").status == 0 and (world.home / "mutated").exists()


@pytest.mark.slow
def test_a_stopped_worker_and_supervisor_hold_the_home_only_until_the_deadline(world):
    world.set_timeouts(lease_grace=0.5, tree_grace=0.2)
    tree = Tree(world)
    world.settings("firstmate = true\nnetwork_timeout = 6\n" + step("network", tree.command, mutates=True) + MUTATING)
    first, second = world.owner(), world.claude()
    pids, stopped = tree.pids(), worker(world)
    suspend(stopped.pid)
    suspend(world.processes("_supervise")[0].pid)
    first.kill()
    assert second.fmlock("acquire", "--wait", "50").status == 0
    assert all(map(is_gone, pids))

    world.settings("firstmate = true\n" + MUTATING)
    second.begin()
    assert second.fmlock("startup", "wait").status == 0
    psutil.Process(stopped.pid).resume()
    workers_end(world)
    assert (world.home / "mutated").read_text() == "run\n"
    assert second.fmlock("startup", "report", "--json").json["state"] == "done"
