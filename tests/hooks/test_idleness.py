"""Whether the owner is idle or working, and who is told."""

import json
import os
import re
import signal
import time
from pathlib import Path

import psutil
import pytest
from attrs import evolve

from fmlock.lock.idleness import FIRST_PROMPT_SECONDS
from tests.hooks.turns import doing, idle_owner, reader, rest, work
from tests.support import eventually
from tests.support.commands import Lingering, add_project
from tests.support.supervision import changing_record, start_task, take_turn, wake_of


def age_marks(world, seconds):
    for path in Path(world.state.turns).iterdir():
        os.utime(path, (then := path.stat().st_mtime - seconds, then))
    with changing_record(world) as record:
        record.tenures = {nonce: evolve(each, started=each.started - seconds) for nonce, each in record.tenures.items()}


def record_status(session, status):
    folder = session.world.user / ".claude/sessions"
    folder.mkdir(parents=True, exist_ok=True)
    start = Path(f"/proc/{session.pid}/stat").read_text().rpartition(")")[2].split()[19]
    (folder / f"{session.pid}.json").write_text(json.dumps({"procStart": start, "status": status}))


@pytest.mark.real
def test_every_refusal_and_report_says_which_and_for_how_long(world):
    owner, other = idle_owner(world), reader(world)
    for state, begin in ("idle", lambda: None), ("working", lambda: work(owner)):
        begin()
        age_marks(world, 3700)
        said = [other.write().reason, other.bash("make docs").reason, other.fmlock("check").err, other.begin().notice]
        said += [other.fmlock("acquire").err, world.terminal.fmlock("exec", "true").err, other.fmlock("status").out]
        assert all(f"{state} for 1h" in text for text in said), said
        for facts in other.fmlock("acquire", "--json").json, world.status()["owner"]:
            assert facts["activity"] == state and facts["activity_seconds"] >= 3700
        assert f"read-only (pid {owner.pid}, {state})" in other.fmlock("statusline", stdin="{}").out


def test_the_time_counts_from_the_latest_change(world):
    owner = idle_owner(world)
    for change in work, rest:
        age_marks(world, 3700)
        began = time.time()
        change(owner)
        assert world.status()["owner"]["activity_seconds"] <= time.time() - began + 1


@pytest.mark.real
def test_a_session_that_was_never_prompted_is_idle_once_no_first_prompt_can_be_on_the_way(world):
    owner = world.owner()
    assert doing(world) == "working"
    record_status(owner, "idle")
    assert doing(world) == "idle"
    record_status(owner, "")
    age_marks(world, FIRST_PROMPT_SECONDS)
    assert doing(world) == "idle"


@pytest.mark.real
def test_a_turn_that_fired_no_stop_or_was_cut_short_goes_on_counting(world):
    owner = idle_owner(world)
    work(owner)
    record_status(owner, "idle")  # as after Escape
    owner.begin("compact")
    rest(owner, hook_event_name="StopFailure")
    rest(reader(world))
    assert doing(world) == "working"


@pytest.mark.real
def test_a_turn_that_another_stop_hook_prolongs_is_work(world):
    owner = idle_owner(world)
    record_status(owner, "busy")
    assert doing(world) == "working"
    record_status(owner, "")
    assert doing(world) == "idle" and owner.bash("ls").silent and doing(world) == "working"


def test_a_background_job_is_work_until_a_turn_ends_without_it(world):
    owner = idle_owner(world)
    owner.hook("pre-tool", tool_name="Bash", tool_input={"command": "make", "run_in_background": True})
    assert [doing(world) for jobs in ([{"command": "make"}], None, []) if rest(owner, background_tasks=jobs)] == [
        "working",
        "working",
        "idle",
    ]


@pytest.mark.real
def test_a_task_is_work_until_its_result_is_delivered(world):
    owner = idle_owner(world)
    latch = start_task(owner)
    hook = owner.start_hook("auto-arm")
    rest(owner)
    assert doing(world) == "working" and "it has a task" in world.terminal.fmlock("status").out
    latch.open()
    wake = wake_of(hook)
    assert doing(world) == "working"
    take_turn(owner, wake)
    assert rest(owner) and doing(world) == "idle"


@pytest.mark.real
def test_a_task_in_another_project_is_work_too(world):
    owner, other = idle_owner(world), add_project(world)
    assert owner.fmlock("run", "--", "sleep", "600", cwd=other).status == 0
    assert doing(world) == "working"


def test_an_unread_note_is_work(world):
    idle_owner(world)
    world.terminal.fmlock("note", "look")
    assert doing(world) == "working"


@pytest.mark.real
def test_a_command_that_acts_for_the_owner_is_work(world):
    command = Lingering(idle_owner(world)).running()
    assert doing(world) == "working"
    command.finish()
    assert doing(world) == "idle"


@pytest.fixture
def codex(world):
    session = world.agent("codex")
    session.session = "thread-1"
    for hook in ("session-start", "prompt", "turn-end"):
        session.hook(hook, "--agent", "codex")
    assert doing(world) == "idle"
    return session


def test_a_sub_agent_that_no_stop_lists_is_work_until_its_own_end(world, codex):
    assert codex.hook("prompt", "--agent", "codex", agent_id="sub-1", prompt="help").silent
    codex.hook("turn-end", "--agent", "codex")
    codex.hook("turn-end", "--agent", "codex", agent_id="sub-2")
    assert doing(world) == "working"
    codex.hook("turn-end", "--agent", "codex", agent_id="sub-1")
    assert doing(world) == "idle"


@pytest.mark.real
@pytest.mark.parametrize(("session", "expected"), [("thread-1", "working"), ("another", "idle"), (None, "idle")])
def test_a_command_that_codex_left_running_is_work(world, codex, session, expected):
    running = codex.start("sleep", "600", env={"CODEX_SESSION_ID": session})
    eventually(lambda: psutil.Process(running.pid).name() == "sleep")
    assert doing(world) == expected
    os.kill(running.pid, signal.SIGKILL)
    running.result()
    assert doing(world) == "idle"


@pytest.mark.real
def test_a_holder_that_reports_no_turns_is_working(world):
    command = Lingering(world.terminal).running()
    assert doing(world) == "working"
    command.finish()
    Path(world.state.lock).write_text(f"{world.claude().pid}\n")
    assert doing(world) == "working" and re.search(r", working\b", reader(world).write().reason)


def test_a_dead_owner_is_neither(world):
    idle_owner(world).kill()
    assert doing(world) is None
