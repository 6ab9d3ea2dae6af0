"""What a session is told at its start, and when the local steps run."""

import json
from pathlib import Path

import pytest

from tests.support import is_gone
from tests.support.supervision import Latch, Tree, report, step

COUNTING = step("startup", "echo run >> runs; echo on main", name="branch")


def runs(world):
    path = world.home / "runs"
    return len(path.read_text().split()) if path.exists() else 0


def test_the_owner_hears_of_ownership_tasks_wakes_steps_and_how_to_run(world):
    world.settings(COUNTING + step("startup", ["no-such-program"]) + step("startup", "echo oops; exit 3", name="last"))
    report(world, "going", "working: on it")
    report(world, "over", "failed: it broke")
    told = world.claude().begin().context
    for part in (
        "this session owns",
        "fmlock run",
        "1 task in flight:\n| going (working) on it",
        "| failed: it broke",
        "branch: exit 0 after",
        "| on main",
        "could not start: 'no-such-program'",
        "last: exit 3 after",
    ):
        assert part in told


def test_the_digest_fits_the_cap_and_keeps_short_outputs_whole(world):
    loud = step("startup", "yes 😀😀😀😀 | head -c 2000000; echo; echo END", name="loud")
    world.settings(loud * 2 + step("startup", "echo brief", name="quiet"))
    for number in range(40):
        report(world, f"going-{number}", "working: " + "x" * 300)
        report(world, f"over-{number}", "failed: " + "😀" * 900)
    told = world.claude().begin().context
    assert len(told.encode("utf-16-le")) // 2 <= 10_000
    assert "40 tasks in flight" in told and "and 28 more" in told and "more will follow" in told
    assert told.count("| END") == 2 and "| brief" in told


def test_the_deadline_ends_a_step_with_its_tree_and_skips_the_rest(world):
    world.set_timeouts(tree_grace=0.2)
    tree = Tree(world)
    world.settings("startup_timeout = 3\n" + step("startup", tree.command, name="slow") + COUNTING)
    told = world.claude().begin().context
    assert "slow: timed out" in told and "branch: skipped: the deadline had passed" in told
    assert all(map(is_gone, tree.pids())) and runs(world) == 0


def test_commands_run_only_as_approved(world):
    world.settings(COUNTING, trust=False)
    owner = world.claude()
    told = owner.begin()
    assert "fmlock trust" in told.context and "not approved" in told.notice
    assert owner.fmlock("startup", "run").status == 2
    assert owner.fmlock("trust").status == 2, "nobody answers the question"
    assert runs(world) == 0

    assert "echo on main" in owner.fmlock("trust", "--yes").err
    world.settings("# a comment needs no approval\n" + COUNTING, trust=False)
    assert "| on main" in owner.fmlock("startup", "run").out
    world.settings(COUNTING.replace("main", "trunk"), trust=False)
    assert "not approved" in owner.begin().context and runs(world) == 1

    world.settings(COUNTING, trust=False)
    assert owner.fmlock("trust", "--revoke", "--json").json["approved"] is False


def test_only_a_new_start_reruns_the_steps_of_a_completed_tenure(world):
    world.settings(COUNTING)
    owner = world.owner()
    for source in ("clear", "compact", "resume", "fork"):
        owner.use_session(f"after-{source}")
        assert "| on main" in owner.begin(source).context
        assert runs(world) == 1, source
    owner.begin("startup")
    assert runs(world) == 2


@pytest.mark.parametrize("source", ["clear", "compact", "resume", "fork"])
def test_another_tenures_completion_does_not_count_even_with_the_same_pid(world, source):
    world.settings(COUNTING)
    first = world.owner()
    first.kill()
    second = world.claude(session=first.session)
    for path in map(Path, (world.state.startup_complete, world.state.binding, world.state.lock, world.state.sidecar)):
        path.write_text(path.read_text().replace(f'"pid": {first.pid}', f'"pid": {second.pid}'))
        if path.name in (".lock", ".lock.session"):
            path.write_text(path.read_text().replace(str(first.pid), str(second.pid)))
    assert "this session owns" in second.begin(source).context
    assert runs(world) == 2


def test_a_reader_runs_no_step_until_it_gets_the_home(world):
    world.settings(COUNTING)
    owner, reader = world.owner(), world.claude()
    report(world, "going", "blocked: for the owner")
    told = reader.begin().context
    assert "read-only" in told and f"pid {owner.pid}" in told and "1 task in flight" in told
    assert "fmlock wake" not in told and runs(world) == 1
    owner.kill()
    told = reader.hook("prompt", prompt="go").context
    assert "| on main" in told and "| blocked: for the owner" in told and runs(world) == 2


@pytest.mark.real
@pytest.mark.parametrize("later_steps", [COUNTING, ""], ids=["between steps", "in the last step"])
def test_a_session_that_loses_the_home_during_startup_publishes_nothing(world, later_steps):
    latch = Latch(world)
    world.settings(step("startup", latch.command) + later_steps)
    first, second = world.claude(), world.claude()
    starting = first.start_hook("session-start", source="startup")
    latch.reached()
    assert world.terminal.fmlock("release", "--force", "--yes").status == 0
    assert second.fmlock("acquire").status == 0
    latch.open()
    assert "read-only" in starting.result().context
    assert not Path(world.state.startup_complete).exists() and runs(world) == 0


@pytest.mark.real
def test_a_startup_that_was_cut_short_runs_in_full_after_clear(world):
    latch = Latch(world)
    world.settings(step("startup", latch.command))
    owner = world.claude()
    starting = owner.start_hook("session-start", source="startup")
    latch.reached()
    world.terminal.run("kill", "-9", starting.pid)
    world.settings(COUNTING)
    assert "| on main" in owner.begin("clear").context
    assert json.loads(Path(world.state.startup_complete).read_text())["anchor"]["pid"] == owner.pid
