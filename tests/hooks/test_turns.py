"""`handover = "idle"`: the project goes to the session that writes, and back."""

import shutil

import pytest

from tests.hooks.turns import IN_TURNS, doing, idle_owner, reader, rest, work
from tests.support import real_if
from tests.support.commands import make_repository
from tests.support.supervision import step


def test_by_default_an_idle_owner_keeps_the_project(world):
    owner = idle_owner(world)
    assert reader(world).write().decision == "deny" and world.lock_pid == owner.pid


def test_two_sessions_alternate_and_each_starts_up_once(world):
    world.settings(f"{IN_TURNS}\n{step('startup', 'echo ran >> ../runs')}")
    sessions, told = [idle_owner(world), reader(world)], []
    for number in range(1, 7):
        active, other = sessions[number % 2], sessions[1 - number % 2]
        told += [work(active).context, (write := active.write()).context]
        assert not write.decision and f"since claude (pid {other.pid}) was idle" in write.notice
        assert "acquire --queue" in other.write().reason and world.lock_pid == active.pid
        rest(active)
    assert (world.root / "runs").read_text() == "ran\n" * 2
    assert [bool(each) for each in told] == [False, True, True] + [False] * 9


def test_a_reader_is_told_to_work_as_usual(world):
    world.settings(IN_TURNS)
    idle_owner(world)
    assert "take turns" in (told := world.claude().begin().context) and "Do not change" not in told
    assert world.status()["handover"] == "idle"


@pytest.mark.real
def test_only_a_write_moves_it(world):
    world.settings(f'{IN_TURNS}\n[gate]\ndeny = ["git push"]')
    owner, session = idle_owner(world), reader(world)
    work(session)
    assert session.bash("git log").silent and session.bash("pytest -q").silent
    assert session.bash("git push").decision == session.write(".fmlock/config.toml").decision == "deny"
    assert "plan mode" in session.write(permission_mode="plan").reason
    assert session.bash("fmlock acquire --queue", permission_mode="plan").decision == "ask"
    assert session.fmlock("acquire").status == world.terminal.fmlock("exec", "true").status == 1
    assert world.lock_pid == owner.pid and doing(world) == "idle"


def test_a_call_in_plan_mode_leaves_a_free_project_free(world):
    assert world.claude().bash("make docs", permission_mode="plan").decision == "ask" and world.lock_pid is None


PLAIN = {
    "acquire": lambda session: session.fmlock("acquire"),
    "the library": lambda session: session.python("import fmlock; fmlock.find_project().acquire()"),
}


@pytest.mark.parametrize("hook_first", [False, True])
@pytest.mark.parametrize("way", real_if(PLAIN, "the library"))
def test_a_lock_that_was_asked_for_outright_stays(world, way, hook_first):
    world.settings(IN_TURNS)
    owner = world.owner() if hook_first else world.claude()
    assert PLAIN[way](owner).status == 0
    work(owner)
    rest(owner)
    session = reader(world)
    assert session.write().decision == "deny" and session.fmlock("acquire", "--queue", "--json").json["queued"]
    assert (world.lock_pid, doing(world), world.status()["handover"]) == (owner.pid, "idle", "ask")


def test_so_does_one_in_a_firstmate_home(world):
    world.settings(f"{IN_TURNS}\nfirstmate = true")
    idle_owner(world)
    assert reader(world).write().decision == "deny"


def test_one_from_the_queue_or_a_takeover_moves(world):
    world.settings(IN_TURNS)
    first, second = world.claude(), world.claude()
    for holder, other, request in (first, second, "acquire --queue"), (first, second, "takeover --yes"):
        assert holder.fmlock(*request.split()).status == 0
        rest(holder)
        assert not other.write().decision and world.lock_pid == other.pid


def test_a_session_from_outside_visits_and_the_owner_gets_it_back(world):
    world.settings(IN_TURNS)
    make_repository(world)
    owner, visitor = idle_owner(world), world.claude().at(world.root)
    assert visitor.bash(f"rm -rf {world.root}").decision == "deny"
    assert not visitor.write().decision and world.status()["owner"]["visitor"]
    (world.home / "file.txt").write_text("the visitor's")
    rest(visitor)
    assert world.lock_pid is None and "| file.txt" in work(owner).context and owner.owns


def test_an_owner_whose_marks_were_deleted_goes_on_and_counts_as_working(world):
    world.settings(IN_TURNS)
    owner = idle_owner(world)
    shutil.rmtree(world.state.turns)
    assert reader(world).write().decision == "deny" and owner.write().silent
    assert rest(owner) and doing(world) == "idle"


@pytest.mark.real
def test_of_an_owner_and_several_writers_at_once_exactly_one_writes(world):
    world.settings(IN_TURNS)
    sessions = [idle_owner(world), reader(world), reader(world)]
    call = {"tool_name": "Write", "tool_input": {"file_path": str(world.home / "a")}}
    for _ in range(5):
        hooks = [each.start_hook("pre-tool", **call) for each in sessions]
        (winner,) = [each for each, hook in zip(sessions, hooks, strict=True) if not hook.result().decision]
        assert world.lock_pid == winner.pid
        rest(winner)
