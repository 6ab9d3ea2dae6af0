"""The records of which session each agent process is running."""

import errno
import itertools
import json
from pathlib import Path

import pytest
from attrs import evolve

from fmlock.agents import current_caller
from fmlock.errors import Busy, StateError
from fmlock.home.locate import locate
from fmlock.sessions import hosts
from fmlock.testing import FakeMachine, Killed
from tests.support.fake_agents import ID, clear, home_of, hook, put, started, state_of


@pytest.fixture
def machine():
    return FakeMachine()


def listed(machine):
    return {each.host.pid: each.live_sessions for each in hosts.every(home_of(machine))}


def publish(agent):
    system = agent.shell()
    hosts.record_session(locate(system), current_caller(system), "startup")


@pytest.mark.parametrize("source", ["startup", "resume", "clear", "fork", "compact"])
def test_every_start_replaces_the_hosts_binding_for_owner_and_reader(machine, source):
    owner, reader = started(machine, "a"), started(machine, "b")
    for agent, session in (owner, "a2"), (reader, "b2"):
        hook(agent, "session-start", source=source, session_id=session)
    assert listed(machine) == {owner.pid: ["a2"], reader.pid: ["b2"]}


def test_an_end_marks_its_own_host_although_another_has_the_same_id(machine):
    first, second = started(machine, "same"), started(machine, "same")
    hook(second, "session-end", reason="other")
    assert listed(machine) == {first.pid: ["same"], second.pid: []}


def test_a_late_end_of_an_earlier_session_leaves_the_present_one_live(machine):
    agent = started(machine, "old")
    clear(agent, "new", end=False)
    hook(agent, "session-end", reason="clear", session_id="old")
    assert listed(machine) == {agent.pid: ["new"]}


def test_an_end_in_a_process_with_a_reused_pid_writes_nothing(machine):
    started(machine, "owner")
    earlier = started(machine, "a")
    earlier.kill()
    before = state_of(machine)
    hook(machine.session("claude", "a", pid=earlier.pid), "session-end", reason="other")
    assert state_of(machine) == before


def test_a_shared_server_keeps_each_session_until_it_ends(machine):
    daemon = machine.spawn("codex", "app-server")
    for session in "abc":
        hook(daemon, "session-start", "--agent", "codex", session_id=session)
    for session in "ac":
        hook(daemon, "session-end", "--agent", "codex", session_id=session, reason="other")
    assert listed(machine) == {daemon.pid: ["b"]}


def test_pruning_takes_dead_hosts_and_their_drafts_but_none_that_may_live(machine):
    dead, stopped = started(machine, "dead"), started(machine, "stopped")
    contained = started(machine, "contained", parent=machine.container(), pid=700)
    home = home_of(machine)
    dead.kill()
    stopped.suspend()
    put(machine, home.state.host(9001) + ".tmp", b"{")
    put(machine, home.state.host(9002), b"{")
    put(machine, home.state.hosts + "/README", b"")
    publish(stopped)
    assert set(home.files.names(home.state.hosts)) == {f"{stopped.pid}.json", f"{contained.pid}.json", "README"}


def test_starts_alone_clear_any_number_of_dead_hosts(machine):
    agents = [started(machine, f"s{number}") for number in range(3 * hosts.PRUNED_PER_START)]
    for agent in agents[1:]:
        agent.kill()
    for _ in range(5):
        publish(agents[0])
    assert hosts.recorded_pids(home_of(machine)) == [agents[0].pid]


def test_a_binding_published_at_any_step_of_a_prune_survives_it():
    outcomes = set()
    for moment in itertools.count():
        machine = FakeMachine()
        earlier = started(machine, "dead")
        earlier.kill()
        pruner, steps, newcomer = machine.session("claude", "pruner", pid=900).spawn(), itertools.count(), []

        def interrupt(process, *_):
            if process is pruner and next(steps) == moment:  # noqa: B023
                newcomer.append(machine.session("claude", "new", pid=earlier.pid))  # noqa: B023
                try:
                    publish(newcomer[0])  # noqa: B023
                    newcomer.append("published")  # noqa: B023
                except Busy:
                    pass  # the pruner holds the mutex, so a real publisher goes on after it

        machine.on_step = interrupt
        hosts.record_session(locate(pruner.system), current_caller(pruner.system), "startup")
        if not newcomer:
            break
        outcomes.add(len(newcomer))
        if len(newcomer) == 1:
            publish(newcomer[0])
        assert listed(machine) == {earlier.pid: ["new"], 900: ["pruner"]}, f"at step {moment}"
    assert outcomes == {1, 2}


def test_a_crash_at_any_step_of_publishing_leaves_the_old_binding_or_the_new():
    seen = set()
    for moment in itertools.count():
        machine = FakeMachine()
        agent, steps = started(machine, "old"), itertools.count()
        agent.environ[ID] = "new"
        machine.on_step = lambda process, *_: next(steps) == moment and process.kill()  # noqa: B023
        try:
            publish(agent)
            break
        except Killed:
            machine.on_step = None
            seen.add(hosts.load(home_of(machine), agent.pid).session)
    assert seen == {"old", "new"}


@pytest.mark.real
def test_real_starts_racing_real_prunes_all_stay_on_record(world):
    agents = [world.claude() for _ in range(3)]
    Path(world.state.hosts).mkdir(parents=True)
    for agent in agents:
        # As an earlier process with the same pid left it: pruning wants this very file gone.
        earlier = evolve(world.open_home().system.processes.ref(agent.pid), start=1)
        Path(world.state.host(agent.pid)).write_text(hosts.HostBinding(1, "claude", earlier, "dead", "/").to_json())
    running = [agent.start_hook("session-start") for agent in agents]
    running += [world.claude().start_hook("session-start") for _ in agents]
    assert [each.result().status for each in running] == [0] * 6
    recorded = [json.loads(Path(world.state.host(agent.pid)).read_text())["session"] for agent in agents]
    assert recorded == [agent.session for agent in agents]


def test_sessions_lists_roles_and_leaves_out_the_dead(world):
    owner, reader, crashed = world.owner(), world.claude(), world.claude()
    reader.begin()
    crashed.begin()
    crashed.kill()
    found = world.terminal.fmlock("sessions", "--json").json
    assert [(each["session"], each["pid"], each["owner"]) for each in found] == [
        (owner.session, owner.pid, True),
        (reader.session, reader.pid, False),
    ]


def test_sessions_names_a_corrupt_record_and_an_owner_without_one(world):
    owner = world.owner()
    Path(world.state.host(owner.pid)).write_text("{")
    shown = world.terminal.fmlock("sessions").out
    assert f"{owner.pid}.json is corrupt" in shown
    assert f"owned by claude session {owner.session}" in shown


def test_a_record_that_cannot_be_read_is_neither_pruned_nor_taken_for_absent(machine):
    agent, other = started(machine, "a", parent=machine.container(), pid=700), started(machine, "b")
    record = home_of(machine).state.host(700)
    before = state_of(machine)[record]

    def fail(_, operation, subject):
        if operation == "read" and subject.endswith("/700.json"):
            raise OSError(errno.EIO, "Input/output error")

    machine.on_step = fail
    publish(other)
    assert listed(machine) == {other.pid: ["b"]}
    system = agent.shell()
    for change in hosts.mark_ended, lambda *who: hosts.record_session(*who, "clear"):
        with pytest.raises(StateError):
            change(locate(system), current_caller(system))
    machine.on_step = None
    assert state_of(machine)[record] == before


def test_sessions_shows_the_id_that_only_a_prompt_has_recorded(world):
    owner = world.owner()
    owner.hook("session-end", reason="clear")
    owner.use_session("cleared")
    owner.hook("prompt", prompt="session start failed")
    (listed,) = world.terminal.fmlock("sessions", "--json").json
    assert (listed["session"], listed["ended"], listed["owner"]) == ("cleared", False, True)
