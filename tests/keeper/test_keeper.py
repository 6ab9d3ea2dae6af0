"""The keeper: its life, the answer that it gives other PID namespaces, and the alarm."""

import contextlib
import json
import os
import select
import shutil
from functools import partial
from pathlib import Path

import portalocker
import pytest
from attrs import evolve

import fmlock
from fmlock.home import index
from fmlock.hooks.entry import Options, answer
from fmlock.keeper import alarm
from fmlock.keeper.process import NEVER, Keeper
from fmlock.lock.reading import read_lock
from fmlock.state.pid_files import WORKER_VERSION
from fmlock.system.kernel_locks import KernelLocks
from fmlock.testing import FakeMachine
from tests.support import eventually, is_gone
from tests.support.namespaces import container, unshare
from tests.support.supervision import Latch, changing_record, rests

pytestmark = pytest.mark.real


def keeper(world):
    """The one keeper, once it is asleep."""
    (process,) = eventually(lambda: world.processes("_keeper"))

    def awaits_its_owner():
        with contextlib.suppress(FileNotFoundError):  # a descriptor was closed as we looked
            return any("pidfd" in os.readlink(each) for each in Path(f"/proc/{process.pid}/fd").iterdir())

    eventually(awaits_its_owner)
    return process


def contained(world):
    """A session that is pid 1 of a container, and its process as the host sees it."""
    before = set(world.processes("--kill-child"))
    session = world.claude(through=container())
    (wrapper,) = set(world.processes("--kill-child")) - before
    assert session.pid == 1
    return session, wrapper.children()[0]


def kill_container(init):
    inside = [init, *init.children(recursive=True)]
    init.kill()
    eventually(lambda: all(is_gone(process.pid) for process in inside))


def give_version(path, version):
    """In place, since the file's lock is its process's."""
    path = Path(path)
    path.write_text(json.dumps(json.loads(path.read_text()) | {"version": version}))


def test_an_outdated_keeper_is_replaced_and_ended_and_a_newer_one_is_left(world):
    owner = world.owner()
    old = keeper(world)
    give_version(world.state.keeper, WORKER_VERSION + 1)
    assert owner.write().silent and keeper(world) == old

    give_version(world.state.keeper, WORKER_VERSION - 1)
    os.link(world.state.keeper, world.root / "kept")  # so it does not notice by itself, as on Windows
    assert owner.write().silent
    eventually(lambda: is_gone(old.pid))
    assert KernelLocks().is_held(world.state.keeper) is True
    assert [each.keeper.pid for each in index.held(world.open_home().system)] == [keeper(world).pid]


def test_the_owner_has_a_keeper_at_every_step_of_its_replacement():
    machine = FakeMachine()
    session = machine.session()
    project = fmlock.find_project(system=session.shell())
    project.acquire()
    files, path = session.system.files, project.state.keeper
    files.overwrite(path, json.dumps(json.loads(files.read(path, 4096)) | {"version": 0}).encode())
    onlooker, answers = machine.spawn().system, []

    def look(process, operation, subject):
        machine.on_step = None
        answers.append(onlooker.locks.is_held(path))
        machine.on_step = look

    machine.on_step = look
    project.acquire()
    machine.on_step = None
    assert set(answers) == {True} and json.loads(files.read(path, 4096))["version"] == WORKER_VERSION


def test_a_command_whose_hook_starts_a_keeper_is_held_back_until_that_is_ready(monkeypatch):
    """With real processes, in test_accidents.py, the keeper often wins this race unaided."""
    machine, awaited = FakeMachine(), []
    session = machine.session(session_id="one")

    def keepers():
        return [each for each in machine.processes if index.KEEPER_VERB in each.argv]

    def awaited_by(command):
        payload = {"session_id": "one", "cwd": machine.home, "tool_name": "Bash", "tool_input": {"command": command}}
        awaited.clear()
        reply = answer(Options(["pre-tool"]), {}, session.shell, lambda: payload)
        assert not (reply.deny or reply.failure), reply
        return awaited

    monkeypatch.setattr(type(session.system.spawner), "await_ready", lambda _: awaited.extend(keepers()))
    assert awaited_by("git clean -xfd") == keepers() != []
    assert awaited_by("git clean -xfd") == []
    keepers()[0].kill()
    assert awaited_by("git clean -xfd") == keepers() != []


@pytest.mark.parametrize("ending", ["death", "release", "takeover", "deletion"])
def test_the_keeper_ends_with_the_session_or_the_tenure(world, ending):
    owner = world.owner()
    process = keeper(world)
    assert KernelLocks().is_held(world.state.keeper) is True
    {
        "death": owner.kill,
        "release": lambda: owner.fmlock("release"),
        "takeover": lambda: world.claude().fmlock("takeover", "--yes"),
        "deletion": lambda: shutil.rmtree(world.state.root),
    }[ending]()
    eventually(lambda: is_gone(process.pid))


@pytest.mark.parametrize("table", ["proc"])  # psutil would add to its size
@pytest.mark.cold
def test_the_keeper_survives_clear_and_is_small(world):
    owner = world.owner()
    process = keeper(world)
    owner.use_session("cleared")
    owner.begin("clear")
    assert world.processes("_keeper") == [process]
    assert process.memory_info().rss < 25_000_000


def test_an_idle_keeper_sleeps_in_the_kernel_with_no_timeout(world, monkeypatch):
    owner, calls = world.owner(), []

    class Poll:
        def register(self, descriptor, events):
            calls.append(os.readlink(f"/proc/self/fd/{descriptor}"))
            os.close(descriptor)

        def poll(self, timeout):
            calls.append(timeout)
            owner.kill()
            return []

    monkeypatch.setattr(select, "poll", Poll)
    keeper_in_this_process(world).run()
    assert "inotify" in calls[0] and "pipe" in calls[1] and "pidfd" in calls[2] and calls[3:] == [None]


@pytest.mark.parametrize("hook", ["prompt", "pre-tool"])
def test_a_later_hook_restarts_a_killed_keeper(world, hook):
    owner = world.owner()
    first = keeper(world)
    first.kill()
    eventually(lambda: is_gone(first.pid))
    assert owner.hook(hook, tool_name="Bash", tool_input={"command": "ls"}).silent
    assert keeper(world) != first and KernelLocks().is_held(world.state.keeper) is True


@pytest.mark.parametrize("rival", ["host", "container"])
def test_a_live_containers_lock_is_never_taken_and_a_killed_ones_at_once(world, rival):
    owner, init = contained(world)
    assert "this session owns" in owner.begin().context
    other = world.claude(session=owner.session) if rival == "host" else contained(world)[0]
    other.use_session(owner.session)
    assert other.fmlock("acquire").status == 1
    assert other.fmlock("status", "--json").json["owner"]["liveness"] == "alive"
    assert other.write().decision == "deny" and owner.owns
    kill_container(init)
    assert other.fmlock("acquire").status == 0


def test_a_container_respects_the_host(world):
    owner = world.owner()
    inside, _ = contained(world)
    assert inside.fmlock("acquire").status == 1
    owner.kill()
    eventually(lambda: inside.fmlock("acquire").status == 0)


def test_a_keeper_that_is_told_to_leave_does_not_declare_its_live_owner_dead(world):
    owner = world.owner()
    inside, _ = contained(world)
    process = keeper(world)
    process.terminate()
    eventually(lambda: is_gone(process.pid))
    refused = inside.fmlock("acquire")
    assert refused.status == 1 and "unknown" in refused.err and "fmlock takeover" in refused.err
    assert inside.fmlock("takeover", "--yes").status == 0 and not owner.owns


def test_a_container_whose_record_is_damaged_is_not_robbed(world):
    owner, init = contained(world)
    owner.begin()
    Path(world.state.binding).write_text("torn")
    other = world.claude()
    assert other.fmlock("acquire").status == 1
    kill_container(init)
    assert other.fmlock("acquire").status == 0


def test_a_namespace_that_borrows_the_hosts_proc_trusts_none_of_it(world):
    owner = world.owner()
    blind = world.claude(through=unshare("--pid", "--fork", "--kill-child"))
    assert blind.fmlock("acquire").status == 3
    assert blind.fmlock("status", "--json").json["owner"]["liveness"] == "alive" and owner.owns


@pytest.mark.parametrize("doubt", ["locks always succeed", "locks are unsupported", "another mount", "another tenure"])
def test_where_the_kernel_lock_proves_nothing_the_answer_is_unknown(world, monkeypatch, doubt):
    owner, init = contained(world)
    owner.begin()
    kill_container(init)
    assert read_lock(world.open_home()).liveness == "dead"

    def unsupported(*_):
        raise portalocker.LockException("No locks available")

    if doubt.startswith("locks"):
        monkeypatch.setattr(portalocker, "lock", unsupported if "unsupported" in doubt else lambda *_: None)
    else:
        record = json.loads(Path(world.state.keeper).read_text())
        Path(world.state.keeper).write_text(json.dumps({**record, "file_id" if "mount" in doubt else "tag": "1:1"}))
    assert read_lock(world.open_home()).liveness == "unknown"


NOTIFY = """
notify = 'printf "%s %s\\n" "$FMLOCK_EVENT" "$FMLOCK_MESSAGE" >> alarms'
notify_after = 0.5
"""


def alarms(world):
    path = world.home / "alarms"
    return path.read_text().splitlines() if path.exists() else []


def report(world, task, line):
    Path(world.state.task_meta(task)).touch()
    with open(world.state.task_status(task), "a") as status:
        status.write(line + "\n")


def keeper_in_this_process(world):
    home = world.open_home()
    return Keeper(home, read_lock(home).tenured.snapshot(), None)


def ask_alarm(world):
    """One of the keeper's checks, run to its end. Returns the seconds until the next."""
    return keeper_in_this_process(world).check_alarm(owner_died=False)


@pytest.mark.parametrize("table", ["proc"])  # psutil would add to its size
@pytest.mark.cold
def test_a_wake_that_waits_too_long_sounds_the_alarm_once_for_each_episode(world):
    world.set_timeouts(alarm_settle=0.2)
    world.settings(NOTIFY)
    owner = world.owner()
    report(world, "$(touch pwned)", "blocked: need a key")
    eventually(lambda: alarms(world))
    report(world, "second", "done: too")
    assert ask_alarm(world) == 0.5
    (line,) = alarms(world)
    assert line.startswith("wake-waiting fmlock: a wake for the session in") and "$(touch pwned)" in line
    assert not (world.home / "pwned").exists()

    assert "need a key" in owner.hook("prompt", prompt="back").context
    owner.write()
    report(world, "third", "failed: again")
    eventually(lambda: len(alarms(world)) == 2)
    assert "third" in alarms(world)[1]
    assert keeper(world).memory_info().rss < 32_000_000  # it has loaded the collector and the mutex's library


@pytest.mark.parametrize("table", ["proc"])  # psutil would add to its size
@pytest.mark.cold
def test_a_keeper_with_news_and_no_notify_command_stays_small(world):
    world.set_timeouts(alarm_settle=0)
    world.settings("wakes_per_hour = 10")
    world.owner()
    process = keeper(world)
    report(world, "job", "blocked: need a key")
    eventually(lambda: rests(process))
    assert process.memory_info().rss < 25_000_000


@pytest.mark.parametrize(
    ("work", "approved", "sounds"), [(True, True, True), (False, True, False), (True, False, False)]
)
def test_the_owners_death_with_tasks_in_flight_sounds_the_approved_alarm(world, work, approved, sounds):
    world.settings(NOTIFY, trust=approved)
    owner = world.owner()
    process = keeper(world)
    if work:
        assert owner.fmlock("run", "--", "sleep", "600").status == 0
    owner.kill()
    eventually(lambda: is_gone(process.pid))
    expected = f"owner-died fmlock: the session that owned {world.home} (pid {owner.pid}) died with 1 task in flight"
    assert [line[: len(expected)] for line in alarms(world)] == [expected] * sounds


@pytest.mark.parametrize("owner_dies", [False, True])
def test_a_slow_notify_command_neither_holds_nor_frees_the_home(world, owner_dies):
    latch = Latch(world)
    world.set_timeouts(alarm_settle=0)
    world.settings(f"notify = {json.dumps(latch.command)}\nnotify_after = {3600 if owner_dies else 0.1}")
    owner = world.owner()
    process = keeper(world)
    report(world, "job", "blocked: need a key")
    if owner_dies:
        owner.kill()
    latch.reached()
    assert KernelLocks().is_held(world.state.keeper) is not owner_dies
    assert world.claude().fmlock("acquire").status == (0 if owner_dies else 1)
    assert not is_gone(process.pid)


def test_an_alarm_that_fails_is_tried_again_and_does_not_end_the_keeper(world, monkeypatch):
    world.settings(NOTIFY.replace("0.5", "3600"))
    world.owner()
    monkeypatch.setattr(alarm, "collect", lambda _: 1 / 0)
    assert 0 < ask_alarm(world) < NEVER
    assert "could not check for trouble: ZeroDivisionError" in world.terminal.fmlock("doctor").out


def test_each_check_reads_the_settings_and_their_approval_anew(world):
    world.owner()
    keeper(world).suspend()
    world.terminal.fmlock("note", "for the owner")
    age_wakes(world, "at", "at_monotonic")
    check = partial(keeper_in_this_process(world).check_alarm, owner_died=False)
    assert check() == NEVER
    world.settings(NOTIFY, trust=False)
    assert check() == NEVER and alarms(world) == []
    world.settings(NOTIFY)
    assert check() == NEVER and len(alarms(world)) == 1


def age_wakes(world, *clocks):
    with changing_record(world) as record:
        (wake,) = record.wakes
        record.enqueue(evolve(wake, **{clock: getattr(wake, clock) - 86400 for clock in clocks}))


@pytest.mark.parametrize("excuse", ["the machine slept", "away"])
def test_no_alarm_after_a_night_asleep_or_in_away_mode(world, excuse):
    world.settings(NOTIFY.replace("0.5", "3600"))
    world.owner()
    report(world, "job", "done: ok")
    assert ask_alarm(world) > 3000
    age_wakes(world, "at")
    if excuse == "away":
        world.terminal.fmlock("away", "on")
        age_wakes(world, "at_monotonic")
    ask_alarm(world)
    assert alarms(world) == []
    world.terminal.fmlock("away", "off")
    age_wakes(world, "at_monotonic")
    ask_alarm(world)
    eventually(lambda: len(alarms(world)) == 1)


def test_an_old_wake_that_a_turn_has_just_been_given_is_no_episode(world):
    owner = world.owner()
    world.terminal.fmlock("note", "from last night")
    age_wakes(world, "at", "at_monotonic")
    assert "from last night" in owner.hook("prompt", prompt="morning").context
    world.settings(NOTIFY.replace("0.5", "3600"))
    assert ask_alarm(world) > 3000 and alarms(world) == []


@pytest.mark.parametrize(
    "command",
    ["run -- true", "run --foreground -- true", "watch --file later", "acquire", "acquire --json", "takeover --yes"],
)
def test_every_new_tenure_has_a_keeper(world, command):
    assert world.claude().fmlock(*command.split()).status == 0
    assert keeper(world).pid == json.loads(Path(world.state.keeper).read_text())["process"]["pid"]
