"""The public API, as a script and as a long-lived server use it."""

import inspect
import itertools
import subprocess
import sys
from pathlib import Path

import pytest

import fmlock
from fmlock.lock.reading import read_lock
from fmlock.testing import FakeMachine
from tests.support.fake_agents import ID, clear, home_of, hook, put, server, started, state_of

pytestmark = pytest.mark.real


@pytest.fixture
def machine():
    return FakeMachine()


def script(agent):
    return fmlock.find_project(system=agent.shell())


def loaded_by(code):
    probe = f"import sys; before = set(sys.modules); {code}; print(*set(sys.modules) - before)"
    return set(subprocess.check_output([sys.executable, "-c", probe], text=True).split())


def test_importing_the_package_loads_nothing_else():
    assert loaded_by("import fmlock") == {"fmlock"}


def test_using_the_api_loads_no_costly_library_and_no_edge():
    loaded = loaded_by("from fmlock import *")
    assert not loaded & {"click", "mcp", "portalocker", "psutil", "fmlock.cli", "fmlock.hooks"}


def test_every_export_is_defined_and_described_and_nothing_else_is():
    page = (Path(__file__).parents[2] / "docs/library.md").read_text()
    methods = [name for name in dir(fmlock.Project) if not name.startswith("_")]
    for name in fmlock.__all__:
        assert getattr(fmlock, name).__name__ == name and inspect.getdoc(getattr(fmlock, name))
    assert [name for name in fmlock.__all__ + methods if f"`{name}" not in page] == []
    assert not hasattr(fmlock, "Lock")


def test_a_project_needs_a_state_dir_and_making_one_touches_nothing(tmp_path):
    for arguments in (), (None,), (str(tmp_path),):
        with pytest.raises(TypeError):
            fmlock.Project(tmp_path, *arguments)
    assert fmlock.Project(tmp_path, fmlock.StateDir(tmp_path / "state")).path == str(tmp_path)
    assert list(tmp_path.iterdir()) == []


def test_one_tenure_from_acquire_to_release(machine):
    agent = machine.session("claude", "a")
    project = script(agent)
    assert project.check() is False
    with pytest.raises(fmlock.NotOwner, match="nobody owns"):
        project.snapshot()
    snapshot = project.acquire()
    assert (snapshot.session, snapshot.anchor.pid, snapshot.tenure.generation) == ("a", agent.pid, 1)
    assert project.check() is True
    assert project.acquire() == project.snapshot() == fmlock.Snapshot.from_json(snapshot.to_json())
    project.release(snapshot)
    assert project.check() is False
    assert project.acquire().tenure.generation == 2


def test_a_refusal_names_the_owner_after_the_wait(machine):
    owner, project = started(machine, "a"), script(started(machine, "b"))
    with pytest.raises(fmlock.Held) as raised:
        project.acquire(wait=3)
    assert (raised.value.pid, raised.value.owner.session, raised.value.liveness) == (owner.pid, "a", "alive")
    machine.on_step = lambda _, operation, __: operation == "sleep" and owner.kill()
    assert project.acquire(wait=3).session == "b"


@pytest.mark.parametrize("wait", [-1, float("nan"), float("inf")])
def test_every_wait_has_a_bound(machine, wait):
    with pytest.raises(fmlock.Misuse):
        script(machine.session()).acquire(wait=wait)


def test_an_ended_tenure_can_neither_write_nor_release_its_successors(machine):
    first = started(machine, "a")
    project = server(first)
    snapshot = project.snapshot()
    first.kill()
    second = started(machine, "b", pid=first.pid)
    before = state_of(machine)
    with pytest.raises(fmlock.Fenced) as raised, project.fenced(snapshot):
        pytest.fail("the body ran")
    assert (raised.value.snapshot, raised.value.current.session) == (snapshot, "b")
    with pytest.raises(fmlock.Fenced):
        project.release(snapshot)
    with pytest.raises(TypeError):
        project.fenced(None)
    assert state_of(machine) == before and script(second).check()


def test_the_home_cannot_change_hands_inside_a_fenced_write_and_can_after_it_raises(machine):
    first, rival = started(machine, "a"), script(machine.session("claude", "b"))
    project = server(first)
    with pytest.raises(ZeroDivisionError), project.fenced(project.snapshot()):
        first.kill()
        with pytest.raises(fmlock.Busy):
            rival.acquire()
        raise ZeroDivisionError
    assert rival.acquire().session == "b"


@pytest.mark.parametrize("make", [server, script])
def test_a_process_that_outlives_clear_keeps_the_tenure_and_leaves_the_id_alone(machine, make):
    agent = started(machine, "old")
    project = make(agent)
    snapshot = project.acquire()
    clear(agent, "new")
    before = state_of(machine)
    assert project.check() and project.acquire().session == "new"
    with project.fenced(snapshot):
        assert project.current_session().id == "new"
    assert state_of(machine) == before
    project.release(snapshot)
    assert project.acquire().session == "new"


def test_a_clear_at_any_step_of_acquire_is_never_undone():
    for moment in itertools.count():
        machine = FakeMachine()
        agent = started(machine, "old")
        project, steps = server(agent), itertools.count()
        project.release(project.snapshot())
        interrupted = []

        def interrupt(process, operation, subject):
            if process.argv == ("python",) and next(steps) == moment:  # noqa: B023
                held = machine.spawn().system.locks.try_lock("/project/.fmlock/state/.lock.mutex")  # noqa: B023
                if held:  # otherwise the hook would wait until the server is done
                    held.release()
                    clear(agent, "new")  # noqa: B023
                interrupted.append(bool(held))  # noqa: B023

        machine.on_step = interrupt
        project.acquire()
        if not interrupted:
            break
        assert read_lock(home_of(machine)).binding.session == ("new" if interrupted[0] else "old"), moment
    assert moment > 10


@pytest.mark.parametrize("inner_id", ["inner", "outer"])
def test_a_nested_sessions_server_is_not_the_outer_owner(machine, inner_id):
    outer = started(machine, "outer")
    project = server(started(machine, inner_id, parent=outer), inherited_pid=outer.pid)
    assert project.check() is False
    for call in project.acquire, project.snapshot:
        with pytest.raises(fmlock.Held):
            call()


def test_a_server_does_not_begin_a_tenure_under_the_id_that_it_was_started_with(machine):
    with pytest.raises(fmlock.Unidentified, match="no session id is on record"):
        server(machine.session("claude", "stale")).acquire()
    assert state_of(machine) == {}


def test_a_server_whose_session_died_speaks_for_nobody(machine):
    agent = started(machine, "a")
    project = server(agent)
    agent.kill()
    started(machine, "b")
    for call in project.check, project.acquire, project.snapshot:
        with pytest.raises(fmlock.Unidentified) as raised:
            call()
        assert raised.value.harness == ""
    with pytest.raises(fmlock.Unresolved):
        project.current_session()


def test_scripts_of_two_sessions_in_one_worker_pool_are_told_apart(machine):
    worker = machine.spawn("claude bg-pty-host").spawn("claude bg-spare")
    sessions = machine.session("claude", "a"), machine.session("claude", "b")
    first, second = (fmlock.find_project(system=worker.spawn(environ=each.environ).system) for each in sessions)
    first.acquire()
    assert (first.check(), second.check()) == (True, False)
    assert script(sessions[0]).check() and server(sessions[0]).check()
    assert first.current_session().id == "a"
    with pytest.raises(fmlock.Held):
        second.acquire()


def test_a_sandboxed_script_knows_its_session_and_can_check_but_not_acquire(machine):
    owner = started(machine, "a")
    inside = machine.container().spawn(environ={**owner.environ, "SANDBOX_RUNTIME": "1"})
    project = fmlock.find_project(system=inside.system)
    assert project.check() and project.current_session().id == "a"
    with pytest.raises(fmlock.Unidentified):
        project.acquire()
    inside.environ[ID] = "b"
    assert project.check() is False


def test_acquire_gives_a_legacy_owner_a_tenure(machine):  # fm-remove-legacy-lock-compat
    agent = machine.session("claude", "a")
    put(machine, home_of(machine).state.lock, f"{agent.pid}\n".encode())
    assert script(agent).check()
    assert script(agent).acquire().tenure.generation == 1


def test_the_owners_check_takes_no_mutex_and_reads_no_registry(machine):
    project, touched = server(started(machine, "a")), []
    machine.on_step = lambda _, __, subject: touched.append(subject)
    assert project.check()
    assert {path.rpartition("/")[2] for path in touched if "/" in path} == {
        ".lock",
        ".lock.session",
        ".lock.binding",
        "state",
    }


def test_a_server_finds_the_agents_project_and_a_script_its_working_directory(machine):
    home_of(machine).files.make_directory("/other/.fmlock")
    agent = machine.session()
    agent.environ["CLAUDE_PROJECT_DIR"] = "/other"
    assert (server(agent).path, script(agent).path) == ("/other", "/project")
    with pytest.raises(fmlock.NoHome) as raised:
        fmlock.find_project("/nowhere", system=agent.shell())
    assert raised.value.start == "/nowhere"


def test_the_library_and_the_hooks_agree_on_a_tenure(machine):
    agent = machine.session("claude", "a")
    snapshot = script(agent).acquire()
    assert hook(agent, "session-start").reason.startswith("owner")
    assert script(agent).snapshot() == snapshot


COUNT_IN_THREADS = """
import fmlock, pathlib
from concurrent.futures import ThreadPoolExecutor
project, counter = fmlock.find_project(), pathlib.Path("counter")
counter.write_text("0")
def add(_):
    with project.fenced(project.acquire()):
        counter.write_text(str(int(counter.read_text()) + 1))
with ThreadPoolExecutor(4) as pool:
    list(pool.map(add, range(40)))
"""


def test_a_real_scripts_threads_exclude_each_other_and_the_session_owns_afterwards(world):
    agent = world.claude()
    assert agent.python(COUNT_IN_THREADS).status == 0
    assert (world.home / "counter").read_text() == "40"
    assert agent.owns and [entry["event"] for entry in world.journal()] == ["acquired"]


def test_a_script_under_exec_is_the_owner(world):
    code = "import fmlock; p = fmlock.find_project(); print(p.check(), p.acquire().harness)"
    assert world.terminal.fmlock("exec", "--", sys.executable, "-c", code).out.split() == ["True", "exec"]
