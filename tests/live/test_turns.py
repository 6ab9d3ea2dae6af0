"""The second session gets work done: checks, the typed takeover, turns and the queue, in the real CLIs."""

import json
import threading

import pytest

from tests.live import agents
from tests.live.product import journal, lock_pid, status
from tests.live.steps import call, shell, slow, write
from tests.live.waiting import until

both = pytest.mark.parametrize("agent", ["claude", "codex"], indirect=True)
QUEUE = shell("fmlock acquire --queue")
SERVED = "This session was first in the queue"


def set_up(lab, *drivers, settings=""):
    agents.set_up(lab, *drivers)
    lab.write(".fmlock/config.toml", settings)


def doing(lab):
    return status(lab)["owner"]["activity"]


def wait_until_idle(lab):
    until(lambda: doing(lab) == "idle", "the owner to be idle")


def owner(lab):
    return status(lab)["owner"]["session"]


def open_owner(lab, agent, *options):
    session = agent.open(*options)
    session.play(write(lab.project / "first.txt", "the first session's\n"))
    wait_until_idle(lab)
    return session


@both
def test_a_reader_runs_the_tests_and_takes_over_with_one_prompt(lab, agent):
    lab.write("Makefile", "test:\n\t@echo 12 passed\n")
    set_up(lab, agent)
    first, second = open_owner(lab, agent), agent.open()
    before = owner(lab)
    turn = second.play(shell("make test"), write(lab.project / "second.txt", "x\n"))
    assert "12 passed" in turn.results[0] and "idle for" in turn.results[1]
    assert not (lab.project / "second.txt").exists() and owner(lab) == before

    second.send(turn.results[1].partition("The user can type here: ")[2][: len("fmlock takeover")])
    told = turn.wait_shown("taken over from").shown
    assert owner(lab) != before and "| first.txt" in told
    second.wait_for("now owns the project")
    second.wait_idle()
    second.play(write(lab.project / "second.txt", "x\n"))
    assert (lab.project / "second.txt").exists()
    assert "taken over" in first.play(write(lab.project / "third.txt", "x\n")).results[0]
    assert "first.txt" in json.loads(lab.fmlock("saved", "--json").stdout)[0]["files"]


@pytest.mark.parametrize("answer", ["Enter", "Escape"])
def test_claude_asks_once_for_an_idle_owners_project(lab, claude, answer):
    set_up(lab, claude)
    first, second = open_owner(lab, claude), claude.open()
    edit = write(lab.project / "second.txt", "x\n")
    second.send(turn := lab.script(edit, shell("fmlock takeover --if-idle"), edit))
    second.wait_for("Do you want to proceed")
    assert "fmlock takeover --if-idle" in turn.results[0] and lock_pid(lab) == first.pid
    second.press_until(answer, lambda: not second.shows("Do you want to proceed"), "the question to close")
    if answer == "Enter":
        turn.wait()
        assert "| first.txt" in turn.results[1]
    second.wait_idle()
    assert lock_pid(lab) == (second.pid if answer == "Enter" else first.pid)
    assert (lab.project / "second.txt").exists() == (answer == "Enter")


def test_a_prompt_that_the_model_scheduled_takes_nothing(lab, claude):
    set_up(lab, claude)
    claude.allow("CronCreate")
    first, second = open_owner(lab, claude), claude.open()
    second.play(call("CronCreate", cron="* * * * *", prompt="fmlock takeover", recurring=False))
    until(lambda: second.shows("moved nothing"), "the scheduled prompt", timeout=150)
    assert lock_pid(lab) == first.pid


@both
def test_two_sessions_alternate_ten_times_with_no_refusal(lab, agent):
    alternate(lab, agent, agent)


def test_so_do_two_of_different_vendors(lab, claude, codex):
    alternate(lab, claude, codex)


def alternate(lab, *drivers):
    set_up(lab, *drivers, settings='handover = "idle"')
    sessions = [open_owner(lab, drivers[0]), drivers[1].open()]
    for number in range(1, 11):
        # No wait for fmlock: the user goes on as soon as the other terminal shows that it has finished.
        turn = sessions[number % 2].play(write(lab.project / f"{number}.txt", "x\n"))
        assert (lab.project / f"{number}.txt").exists(), turn.results
    assert [event for event, _ in journal(lab)] == ["acquired"] * 11
    assert "so read before you edit:\n| 9.txt" in turn.shown


@pytest.mark.parametrize("agent", ["opencode", "pi"], indirect=True)
def test_the_plugins_agents_take_turns_and_queue(lab, agent):
    set_up(lab, agent, settings='handover = "idle"')
    first, second = open_owner(lab, agent), agent.open()
    go_on = threading.Event()
    second.send(busy := lab.script(write(lab.project / "second.txt", "x\n"), slow(shell("true"), go_on)))
    busy.wait(2)
    assert (lab.project / "second.txt").exists()
    turn = first.play(write(lab.project / "third.txt", "x\n"), QUEUE)
    assert "working for" in turn.results[0] and "number 1" in turn.results[1]
    go_on.set()
    assert "| second.txt" in turn.wait_shown(SERVED).shown


def test_gemini_takes_a_turn_and_the_typed_takeover(lab, claude, gemini):
    set_up(lab, claude, gemini, settings='handover = "idle"')
    first, second = open_owner(lab, claude), gemini.open()
    edit = write(lab.project / "second.txt", "x\n")
    assert "Make it again" in second.play(edit, edit).results[0] and (lab.project / "second.txt").exists()
    wait_until_idle(lab)
    first.play(write(lab.project / "third.txt", "x\n"))
    assert lock_pid(lab) == first.pid
    second.send("fmlock takeover")
    until(lambda: lock_pid(lab) != first.pid, "the takeover")


@both
def test_a_queued_session_costs_nothing_and_is_woken_when_the_owner_quits(lab, agent):
    set_up(lab, agent)
    # The daemon ends a session only a minute after its terminal.
    first, second = open_owner(lab, agent, *["--no-daemon"] * (agent.name == "codex")), agent.open()
    turn = second.play(QUEUE)
    assert "number 1" in turn.results[0]
    (waiter,) = status(lab)["queue"]
    until(lambda: list(lab.project.glob(".fmlock/state/.line-watchers/*")), "the session to wait")
    spent = len(lab.model.requests)
    first.quit()
    assert "| first.txt" in turn.wait_shown(SERVED).shown and owner(lab) == waiter["session"]
    wait_until_idle(lab)
    assert len(lab.model.requests) == spent + 1


def test_escape_and_a_background_job_leave_claude_working(lab, claude):
    set_up(lab, claude, settings='handover = "idle"')
    first, second = open_owner(lab, claude), claude.open()
    first.send(turn := lab.script(slow(shell("true"), never := threading.Event())))
    turn.wait(1)
    first.press_until("Escape", lambda: first.shows("Interrupted|^\u276f.*lab-script"), "the turn to be interrupted")
    first.wait_idle()
    assert "working for" in second.play(write(lab.project / "a.txt", "x\n")).results[0]
    never.set()
    first.press("C-u")
    first.play(shell(agents.TASK, run_in_background=True))
    waiting = second.play(write(lab.project / "a.txt", "x\n"), QUEUE)
    assert "working for" in waiting.results[0]
    agents.finish_task(lab)
    waiting.wait_shown(SERVED)
    assert lock_pid(lab) == second.pid


def test_a_background_terminal_and_a_sub_agent_leave_codex_working(lab, codex):
    set_up(lab, codex, settings='handover = "idle"')
    session = open_owner(lab, codex)
    session.play(shell(agents.TASK, yield_time_ms=300))
    assert "still runs a command" in status(lab)["owner"]["activity_reason"]
    agents.finish_task(lab)
    wait_until_idle(lab)
    helper = lab.script(slow(shell("true"), go_on := threading.Event()))
    session.play(call("spawn_agent", message=str(helper)))
    helper.wait(1)
    assert "sub-agent" in status(lab)["owner"]["activity_reason"]
    go_on.set()
    wait_until_idle(lab)
