"""The hooks after `init --firstmate`, where firstmate's own run beside them."""

from pathlib import Path

import pytest

from tests.support import eventually
from tests.support.commands import add_worktree
from tests.support.firstmate import set_up, start_sweep
from tests.support.supervision import arm, start_task, wake_of

START_UP = "Run `bin/fm-session-start.sh`"


@pytest.fixture
def state(world):
    set_up(world)
    return world.home / "state"


@pytest.mark.real
def test_each_side_supervises_only_its_own_tasks(world, state):
    owner = world.owner()
    assert owner.run("bin/fm-session-start.sh").status == 0
    (state / "crew.meta").write_text("window=1\n")
    (state / "crew.status").write_text("done: shipped\n")
    world.settings('watcher = "touch ran"')
    assert all(owner.hook(name).silent for name in ("auto-arm", "turn-end", "prompt"))

    (state / ".afk").touch()  # firstmate's daemon, which then supervises, does not see fmlock's tasks
    task = start_task(owner)
    assert [path.name for path in state.glob("*.meta")] == ["crew.meta"]
    watcher = arm(owner)
    task.open()
    wake = wake_of(watcher)
    assert "1 event" in wake and 'Task "job" done' in wake and not (world.home / "ran").exists()
    assert "this session owns" in owner.begin("compact").context
    assert (state / ".session-start-complete").read_text() == f"{owner.pid}\n"


@pytest.mark.real
def test_the_owner_goes_on_during_its_own_sweep_and_nobody_else_gets_in(world, state):
    owner, other = world.owner(), world.claude()
    sweep = start_sweep(world)
    owner.use_session("cleared")
    assert owner.run("bin/fm-lock.sh").status == 0 and (state / ".lock-session").read_text() == "cleared\n"
    assert "this session owns" in owner.begin("clear").context and owner.fmlock("run", "--", "true").status == 0
    assert "another live firstmate session" in other.run("bin/fm-lock.sh").err
    assert other.fmlock("takeover", "--yes").status == 4 and world.lock_pid == owner.pid
    assert owner.fmlock("tasks", "wait", "true").status == 0  # else the session's end reports it as still running
    assert owner.hook("session-end", reason="other").silent and world.lock_pid is None
    assert "sweep is finishing" in other.run("bin/fm-lock.sh").err
    sweep.kill()
    assert other.run("bin/fm-lock.sh").status == 0


@pytest.mark.real
def test_a_resumed_session_is_asked_to_start_up_once_by_firstmate(world, state):
    session = world.claude()
    assert session.begin("resume").silent and "fm-session-start.sh" in session.run("bin/fm-sessionstart-nudge.sh").out
    told = session.hook("prompt", prompt="go").context
    assert "this session owns" in told and START_UP not in told


def test_a_reader_may_run_firstmates_startup_and_is_told_to_when_it_gets_the_home(world, state):
    owner, reader = world.claude(), world.claude()
    assert START_UP not in owner.begin().context and "read-only" in reader.begin().context
    assert reader.bash("bin/fm-session-start.sh").silent and reader.bash("./bin/fm-lock.sh status").silent
    assert reader.bash("bin/fm-spawn.sh job").decision == "ask"
    assert reader.bash("bin/fm-session-start.sh > AGENTS.md").decision == "deny"
    owner.kill()
    assert START_UP in reader.hook("prompt", prompt="go").context


@pytest.mark.parametrize("inherits", [False, True], ids=["plain", "FM_HOME"])
@pytest.mark.parametrize("berth", ["", "berths/web"])
def test_a_crewmate_reports_and_takes_nothing(world, state, inherits, berth):
    worktree, state = add_worktree(world), state / berth
    crewmate, stranger = world.claude().at(worktree), world.claude().at(add_worktree(world, "../other"))
    crewmate.env |= {"FM_HOME": world.home} if inherits else {}
    state.mkdir(parents=True, exist_ok=True)
    (state / "crew.meta").write_text(f"window=1\nworktree={worktree}\n")
    reporting = f"echo 'done: ok' >> {state}/crew.status; {world.home}/bin/fm-ensure-agents-md.sh ."
    assert crewmate.begin().silent and crewmate.hook("prompt").silent and crewmate.bash(reporting).silent
    assert world.lock_pid is None and not (worktree / ".fmlock").exists()

    assert crewmate.write("AGENTS.md").decision == "deny" and world.lock_pid is None

    world.owner()
    others = ("AGENTS.md", "state/.lock", "state/other.status", "data/backlog.md", "data/other/report.md")
    assert crewmate.bash(reporting).silent and crewmate.write("data/crew/report.md").silent
    assert {crewmate.write(name).decision for name in others} == {"deny"}
    assert stranger.bash(reporting).decision == "deny"


def test_a_gate_agent_and_a_secondmate_that_is_not_set_up_are_left_to_firstmate(world, state):
    assert world.claude().begin(env={"NO_MISTAKES_GATE": ""}).silent and world.lock_pid is None
    assert world.claude().write(env={"NO_MISTAKES_GATE": "1"}).decision == "deny" and world.lock_pid is None
    second = add_worktree(world)
    (second / ".fm-secondmate-home").write_text("sm-1\n")
    mate = world.claude().at(second)
    mate.env["FM_HOME"] = second
    assert mate.begin().silent and not (second / "state").exists()
    assert world.terminal.fmlock("init", "--firstmate", cwd=second).status == 0
    assert "this session owns" in mate.begin().context and world.holder(second) == mate.pid and world.lock_pid is None
    assert "set up by itself" in world.terminal.fmlock("init", "--uninstall", "--force").out
    assert world.holder(second) == mate.pid and mate.owns


@pytest.mark.real
@pytest.mark.parametrize("variable, place", [("FM_STATE_OVERRIDE", "project/state/berths/web"), ("FM_HOME", "apart")])
def test_a_berth_and_a_home_apart_from_the_code_have_their_own_owner(world, state, variable, place):
    first, second = world.owner(), world.claude()
    second.env[variable] = world.root / place
    assert second.run("bin/fm-lock.sh").status == 0 and "this session owns" in second.begin().context
    other = Path(second.fmlock("status", "--json").json["state_dir"])
    (other / "crew.meta").write_text("window=1\n")
    assert second.hook("turn-end").silent and not (other / ".session-start-complete").exists()
    assert world.lock_pid == first.pid
    start_task(second).reached()
    assert first.hook("prompt").silent and first.fmlock("tasks", "--json").json == []


@pytest.mark.real
@pytest.mark.parametrize("accident", ["rm -r .fmlock", "rm -r state", "git clean -xfd", "git clean -xffd"])
def test_the_owner_stays_the_one_writer_and_gets_its_result_when_files_are_deleted(world, state, accident):
    owner, other = world.owner(), world.claude()
    (task := start_task(owner)).reached()
    assert world.terminal.run(*accident.split()).status == 0
    assert other.write().decision == "deny" and other.run("bin/fm-lock.sh").status == 1 and owner.write().silent
    eventually(lambda: world.lock_pid == owner.pid)
    task.open()
    assert 'Task "job" done' in wake_of(owner.start_hook("auto-arm"))
