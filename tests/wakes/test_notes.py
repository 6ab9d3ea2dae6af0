"""Notes reach whom they are for, signed, and their author is told how."""

import re
from pathlib import Path

import pytest

from fmlock.agents import current_caller
from fmlock.errors import Busy
from fmlock.home.locate import locate
from fmlock.state import store, wakes
from fmlock.testing import FakeMachine
from fmlock.wakes import notes
from tests.support import eventually
from tests.support.fake_agents import clear, home_of, hook, started, state_of


def leave(agent, text):
    system = agent.shell()
    return notes.leave(locate(system), current_caller(system), "someone", text)


def watched_owner(world):
    owner = world.owner()
    assert owner.fmlock("watch", "--file", "never").status == 0
    watcher = owner.start_hook("auto-arm")
    eventually(lambda: world.status()["watched"])
    return owner, watcher


@pytest.mark.real
def test_a_readers_note_wakes_a_watched_owner(world):
    _, watcher = watched_owner(world)
    reader = world.claude()
    assert "being woken with it now" in reader.fmlock("note", "look", "at io.py").out
    wake = watcher.result()
    assert wake.status == 2 and "| look at io.py" in wake.err
    assert f"Note from claude session {reader.session} (pid {reader.pid})" in wake.err


def test_an_unwatched_owner_gets_it_at_its_next_prompt_or_turn_end(world):
    owner = world.owner()
    assert "has been asked to wake" in world.terminal.fmlock("note", "first").out
    context = owner.hook("prompt", prompt="go").context
    assert "| first" in context and "a shell outside any agent session" in context
    assert world.terminal.fmlock("note", "second", "--json").json["delivery"] == "rung"
    wake = owner.hook("auto-arm")
    assert wake.status == 2 and "| second" in wake.err and "| first" not in wake.err


def test_an_agent_without_a_doorbell_is_not_said_to_be_rung(world):
    world.agent("gemini").fmlock("acquire")
    assert world.terminal.fmlock("note", "hello", "--json").json["delivery"] == "next-turn"


@pytest.mark.real
def test_past_the_ceiling_on_wakes_the_author_is_not_promised_one(world):
    world.settings("wakes_per_hour = 1", trust=False)
    owner, watcher = watched_owner(world)
    world.terminal.fmlock("note", "first")
    owner.hook("prompt", prompt=watcher.result().err)
    owner.start_hook("auto-arm", stop_hook_active=True)
    eventually(lambda: world.status()["watched"])
    assert "not being woken now, because the hourly ceiling" in world.terminal.fmlock("note", "second").out


def test_in_away_mode_the_author_is_told_so(world):
    world.owner()
    Path(world.state.away).touch()
    assert "away mode is on" in world.terminal.fmlock("note", "hello").out


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_an_owners_note_is_in_its_successors_digest(world, encoding):
    owner = world.owner()
    assert (
        owner.fmlock("note", "--json", "-", stdin="half done:\r\n$(date) é\r\n".encode(encoding)).json["delivery"]
        == "handoff"
    )
    assert owner.hook("auto-arm").silent
    owner.kill()
    digest = world.claude().begin().context
    assert f"earlier owner, claude session {owner.session}" in digest and "| half done:\n| $(date) é" in digest


def test_a_sandboxed_caller_is_owner_or_reader_by_its_variables(world):
    owner, reader = world.owner(), world.claude()
    for agent, delivery in (owner, "handoff"), (reader, "rung"):
        receipt = world.terminal.fmlock("note", "--json", "hello", env={**agent.env, "SANDBOX_RUNTIME": "1"}).json
        assert (receipt["delivery"], receipt["author"]) == (
            delivery,
            f"claude session {agent.session} (pid {agent.pid})",
        )


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        (" \n\x1b[31m\0", "empty"),
        ("\U0001f600" * 3001, "3,000 characters"),
        ("x\n" * 201, "200 lines"),
        (b"caf\xe9", "not UTF-8"),
    ],
    ids=["blank", "long", "tall", "latin-1"],
)
def test_a_note_that_cannot_be_shown_whole_is_refused(world, text, complaint):
    owner = world.owner()
    before = world.files()
    refused = owner.fmlock("note", "-", stdin=text)
    assert refused.status == 2 and complaint in refused.err
    assert world.files() == before


def test_a_session_without_an_id_cannot_sign(world):
    refused = world.claude().fmlock("note", "hello", env={"CLAUDE_CODE_SESSION_ID": None})
    assert refused.status == 3 and world.files() == {}


def test_with_no_owner_it_waits_for_the_next():
    machine = FakeMachine()
    started(machine, "crashed").kill()
    assert leave(machine.spawn(), "hello").delivery == "next-owner"
    assert "| hello" in hook(machine.session(), "session-start").context


def test_a_handoff_is_shown_once_and_never_to_its_author():
    machine = FakeMachine()
    owner = started(machine, "a")
    leave(owner, "hello")
    assert "hello" not in hook(owner, "session-start", source="compact").context
    hook(owner, "session-end", reason="other")
    assert "hello" not in hook(owner, "prompt", prompt="a new tenure").context
    clear(owner, "b")
    owner.kill()
    successor = machine.session()
    hook(successor, "session-start")
    hook(successor, "prompt", prompt="go")
    hook(successor, "turn-end")
    successor.kill()
    assert "hello" not in hook(machine.session(), "session-start").context
    assert store.read(home_of(machine)).handoffs == []


def test_the_longest_notes_all_arrive_whole():
    machine = FakeMachine()
    owner = started(machine, "a")
    lines = [[f"n{note}-{line:03}-xxxxxxx" for line in range(notes.MAX_NOTE_LINES)] for note in range(3)]
    for each in lines:
        leave(owner, "\n".join(each))
    owner.kill()
    successor = machine.session()
    shown = hook(successor, "session-start").context
    for _ in lines:
        shown += "\n" + hook(successor, "prompt", prompt="go").context
        hook(successor, "pre-tool", tool_name="Bash", tool_input={"command": "true"})
    assert sorted(re.findall(r"n\d-\d+-x+", shown)) == sorted(line for each in lines for line in each)


def test_an_owner_displaced_while_it_writes_reaches_the_new_owner():
    machine = FakeMachine()
    owner = started(machine, "a")

    def displace(_, __, subject):
        if subject.endswith(".lock.mutex"):
            machine.on_step = None
            hook(owner, "session-end", reason="other")
            started(machine, "b")

    machine.on_step = displace
    assert leave(owner, "hello").delivery == "rung"
    assert [each.wake.detail for each in wakes.pending(home_of(machine))] == ["hello"]


def test_full_queues_refuse_and_lose_nothing(monkeypatch):
    monkeypatch.setattr(notes, "MAX_HANDOFFS", 2)
    monkeypatch.setattr(wakes, "MAX_QUEUED", 2)
    machine = FakeMachine()
    for agent in started(machine, "owner"), started(machine, "reader"):
        leave(agent, "one")
        leave(agent, "two")
        before = state_of(machine)
        with pytest.raises(Busy, match="not stored"):
            leave(agent, "three")
        assert state_of(machine) == before
