"""A session that writes into a free home from outside holds it for its turn and its tasks, and no longer."""

import json
import shutil

import pytest

from fmlock.system.machine import System
from tests.agents.test_agents import Session
from tests.support import eventually, is_gone
from tests.support.commands import add_project
from tests.support.supervision import start_task, take_turn, wake_of


@pytest.fixture
def visitor(world):
    """It owns another project, and has just written in the world's."""
    session = world.owner(add_project(world))
    assert session.write().silent and world.lock_pid == session.pid
    return session


def task_there(world, session, name="job"):
    own = session.folder
    latch = start_task(session.at(world.home), name)
    session.at(own)
    return latch


def end_turn(session, **payload):
    return session.hook("turn-end", **{"background_tasks": [], **payload})


@pytest.mark.real
def test_a_visitor_is_the_one_writer_until_its_turn_ends_and_runs_no_startup(world):
    world.settings('[[startup]]\ncommand = "touch started"')
    visitor, other = world.claude().at(world.root), world.claude()
    assert visitor.bash("cat project/x").silent and world.lock_pid is None
    assert visitor.bash("touch project/x").silent and not (world.home / "started").exists()
    assert "until its turn and tasks end" in other.begin().context and other.write().decision == "deny"
    assert [row["role"] for row in other.fmlock("sessions", "--json").json] == ["visitor", "reader"]
    assert end_turn(visitor).silent and world.lock_pid is None
    assert "this session owns" in other.hook("prompt", prompt="go").context and visitor.write().decision == "deny"


@pytest.mark.real
def test_a_visitor_is_woken_by_its_task_there_and_by_one_at_home_and_then_lets_go(world, visitor):
    for said, latch in {"near": start_task(visitor, "near"), "far": task_there(world, visitor, "far")}.items():
        watcher = visitor.start_hook("auto-arm")
        assert end_turn(visitor).silent and world.lock_pid == visitor.pid
        latch.open("out")
        wake = wake_of(watcher)
        assert f'Task "{said}" done' in wake and (f"This is from {world.home}" in wake) == (said == "far")
        take_turn(visitor, wake)
    assert end_turn(visitor).silent and world.lock_pid is None and visitor.owns


@pytest.mark.real
@pytest.mark.parametrize("who", ["a session in its way", "its own prompt"])
def test_a_resting_visitor_whose_keeper_is_gone_gets_another_and_so_lets_go(world, who):
    session, other = Session("gemini", world.agent("gemini").at(world.root)), world.claude()
    assert not session.edit("project/a")
    latch = task_there(world, session.puppet)
    session.hook("turn-end")
    world.end_keeper()
    if who == "its own prompt":
        session.hook("prompt", prompt="and?")
        assert world.processes("_keeper")
        session.hook("turn-end")
    else:
        assert other.write().decision == "deny"
    latch.open()
    eventually(lambda: world.lock_pid is None)
    assert other.write().decision == ""


@pytest.mark.real
def test_a_visitor_takes_no_news_that_is_for_the_next_owner_nor_waits_for_its_tasks(world):
    earlier = world.owner()
    start_task(earlier, "theirs")
    earlier.kill()
    visitor = world.claude().at(world.root)
    assert visitor.write().silent and "next one" in world.terminal.fmlock("note", "for whoever stays").out
    assert visitor.hook("auto-arm").silent and end_turn(visitor).silent and world.lock_pid is None
    assert "for whoever stays" in world.claude().begin().context


@pytest.mark.real
def test_an_idle_visitor_that_nothing_can_wake_lets_go_with_its_task_and_still_hears_of_it(world):
    session = Session("gemini", world.agent("gemini").at(world.root))
    assert not session.edit("project/a")
    latch = task_there(world, session.puppet)
    session.hook("turn-end")
    assert world.lock_pid == session.puppet.pid
    latch.open("the result")
    eventually(lambda: world.lock_pid is None and not world.processes("_keeper"))
    assert "the result" in session.hook("prompt", prompt="and?").context
    session.hook("turn-end")
    assert world.lock_pid is None and world.status()["wakes_waiting"] == 0


@pytest.mark.real
def test_an_interrupted_visitor_locks_nobody_out(world, visitor):
    """Escape fires no hook in Claude Code, whose own record then says that it is idle."""
    record = world.user / f".claude/sessions/{visitor.pid}.json"
    record.parent.mkdir(parents=True)
    record.write_text(json.dumps({"procStart": str(System({}).processes.ref(visitor.pid).start), "status": "idle"}))
    eventually(lambda: world.lock_pid is None)
    record.unlink()
    assert visitor.write().silent and visitor.hook("prompt", prompt="next").silent and world.lock_pid is None

    codex = Session("codex", world.agent("codex").at(world.root))
    assert not codex.edit("project/a") and world.lock_pid
    assert codex.hook("turn-end", hook_event_name="Interrupt").silent and world.lock_pid is None


@pytest.mark.real
def test_a_background_job_there_keeps_the_visit_and_one_elsewhere_does_not(world, visitor):
    jobs = [{"type": "shell", "status": "running"}]
    assert end_turn(visitor, background_tasks=jobs).silent and world.lock_pid is None
    given = {"command": f"make -C {world.home}", "run_in_background": True}
    assert visitor.hook("pre-tool", tool_name="Bash", tool_input=given).silent and visitor.write().silent
    end_turn(visitor, background_tasks=jobs)
    visitor.hook("prompt", prompt="meanwhile")
    assert world.lock_pid == visitor.pid
    assert end_turn(visitor).silent and world.lock_pid is None


@pytest.mark.real
def test_a_job_elsewhere_does_not_keep_a_visit_after_its_task_there(world, visitor):
    task_there(world, visitor)
    visitor.start_hook("auto-arm")
    assert end_turn(visitor, background_tasks=[{"type": "shell", "command": "npm start"}]).silent
    assert world.lock_pid == visitor.pid
    assert visitor.fmlock("tasks", "cancel", "job", cwd=world.home).status == 0
    eventually(lambda: world.lock_pid is None)


def test_a_sub_agent_that_wrote_there_keeps_the_visit_until_no_job_is_left(world, visitor):
    given = {"file_path": str(world.home / "b")}
    assert visitor.hook("pre-tool", tool_name="Write", tool_input=given, agent_id="a1").silent
    end_turn(visitor, background_tasks=[{"type": "subagent"}])
    visitor.hook("prompt", prompt="meanwhile")
    assert world.lock_pid == visitor.pid and end_turn(visitor).silent and world.lock_pid is None


@pytest.mark.real
def test_a_command_there_that_was_moved_to_the_background_keeps_the_visit(world, visitor):
    command = f"cd {world.home} && make"
    assert visitor.bash(command).silent
    end_turn(visitor, background_tasks=[{"type": "shell", "command": command}])
    visitor.hook("prompt", prompt="meanwhile")
    assert world.lock_pid == visitor.pid and end_turn(visitor).silent and world.lock_pid is None


@pytest.mark.real
def test_a_task_in_its_own_home_that_writes_there_keeps_the_visit(world, visitor):
    assert visitor.bash(f"fmlock run -- make -C {world.home}").silent
    latch, watcher = start_task(visitor), visitor.start_hook("auto-arm")
    assert end_turn(visitor).silent and world.lock_pid == visitor.pid
    latch.open()
    wake_of(watcher)
    eventually(lambda: world.lock_pid is None)


@pytest.mark.real
def test_a_script_that_starts_a_task_in_another_home_only_visits(world):
    session = world.owner(add_project(world))
    assert "will reach you" in session.fmlock("run", "--", "true", cwd=world.home).out
    assert world.status()["owner"]["visitor"]


def wipe(world, pid):
    shutil.rmtree((world.home / ".fmlock").rename(world.root / "trash"))
    eventually(lambda: world.lock_pid == pid)


@pytest.mark.real
@pytest.mark.parametrize("job", ["a sub-agent", "a background command"])
def test_a_wipe_does_not_end_a_visit_under_its_job(world, visitor, job):
    given = {"command": f"cd {world.home} && make", "run_in_background": job == "a background command"}
    who = {"agent_id": "a1"} if job == "a sub-agent" else {}
    assert visitor.hook("pre-tool", tool_name="Bash", tool_input=given, **who).silent
    wipe(world, visitor.pid)
    end_turn(visitor, background_tasks=[{"type": "other"}])
    visitor.hook("prompt", prompt="meanwhile")
    assert world.lock_pid == visitor.pid


@pytest.mark.real
def test_a_wipe_does_not_keep_a_resting_visitor_after_its_task(world):
    session = Session("gemini", world.agent("gemini").at(world.root))
    assert not session.edit("project/a")
    latch = task_there(world, session.puppet)
    session.hook("turn-end")
    wipe(world, session.puppet.pid)
    latch.open()
    eventually(lambda: world.lock_pid is None)


def test_a_visitor_that_acquires_stays_and_its_end_releases_every_home(world, visitor):
    third = add_project(world, "third")
    assert visitor.fmlock("acquire", cwd=world.home).status == 0
    end_turn(visitor)
    assert visitor.write(third / "a").silent
    homes = (world.home, visitor.folder, third)
    assert set(map(world.holder, homes)) == {visitor.pid}
    visitor.hook("session-end", reason="other")
    assert set(map(world.holder, homes)) == {None}


def test_an_agent_that_a_visitor_launches_there_takes_the_home(world, visitor):
    stranger = world.claude().claude()
    assert "read-only" in stranger.begin().context
    launched = visitor.child("sh").claude().at(world.home)
    assert "this session owns" in launched.begin().context and visitor.write().decision == "deny"
    end_turn(visitor)
    assert world.lock_pid == launched.pid


@pytest.mark.real
def test_two_visitors_that_want_each_others_home_never_wait(world, visitor):
    second, free = add_project(world, "second"), add_project(world, "free")
    rival = world.claude().at(world.root)
    assert rival.write(second / "a").silent
    assert visitor.bash(f"touch {free}/a {second}/a").decision == "deny" and world.holder(free) is None
    waits = [
        visitor.start("fmlock", "acquire", "--wait=600", cwd=second),
        rival.start("fmlock", "exec", "--wait=600", "--", "true", cwd=world.home),
    ]
    assert [each.result().status for each in waits] == [1, 1]


def test_removing_a_free_home_or_a_folder_above_it_takes_nothing(world):
    session = world.claude().at(world.user)
    assert session.bash(f"rm -rf {world.home}").silent and session.bash(f"chmod -R u+w {world.root}").silent
    assert not (world.home / ".fmlock/state").exists()


@pytest.mark.real
def test_a_killed_keeper_of_a_visitor_comes_back_at_its_next_write(world, visitor):
    (keeper,) = [each for each in world.processes("_keeper") if str(world.home) in each.cmdline()]
    keeper.kill()
    eventually(lambda: is_gone(keeper.pid))
    assert visitor.write().silent and len(world.processes("_keeper")) == 2
