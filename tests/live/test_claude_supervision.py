"""Startup, wakes and the turn-end guard in the real Claude Code, set up by `fmlock init`."""

import shutil
import sys
import threading
import time
from pathlib import Path

import pytest

import fmlock
from fmlock.system.timeouts import Timeouts
from tests.live.product import (
    MOVES,
    change_claude_hook,
    lock_pid,
    move_to_background,
    open_owner,
    running_hooks,
    status,
    tasks,
    told,
    wait_until_at_rest,
    wait_until_watched,
)
from tests.live.steps import api_error, say, shell, slow, write
from tests.live.waiting import until

WAKE = "fmlock wake"
# It runs until the test lets it end, and its output is in no command line that the model sees.
HELD = 'until test -e "$HOME/$1.go"; do sleep 0.1; done; echo "output of $1"'


@pytest.fixture(autouse=True)
def held_command(lab):
    lab.write("held.sh", HELD)


def start(name):
    return shell(f"fmlock run --name {name} -- sh held.sh {name}")


def finish(lab, name):
    lab.write(lab.home / f"{name}.go", "")


def assert_left_alone(lab, session, requests):
    """A wake still queued in Claude would come before the answer to a new prompt, or with it."""
    wait_until_at_rest(lab)
    session.wait_idle()
    last = session.play()
    assert WAKE not in told(last.requests[0])
    assert len(lab.model.requests) == requests + 1


@pytest.mark.parametrize("scope", [(), ("--user",)], ids=["project", "user"])
def test_a_note_wakes_an_idle_owner_with_nothing_in_flight_and_no_reader(lab, claude, scope):
    lab.fmlock("init", *scope)
    owner = open_owner(lab, claude)
    claude.open().play()
    turn = lab.script(say("idle."), say("heard."))
    owner.send(turn)
    turn.wait(1)
    wait_until_at_rest(lab)
    lab.fmlock("note", "the build is yours")
    assert "| the build is yours" in told(turn.wait().requests[1])
    owner.wait_for("heard.")
    assert_left_alone(lab, owner, 3)


def test_a_task_from_an_interrupted_turn_still_wakes(lab, claude):
    lab.fmlock("init")
    session = claude.open()
    turn = lab.script(start("job"), shell("touch blocked; sh held.sh never"), say("heard."))
    session.send(turn)
    until((lab.project / "blocked").exists, "the turn to be under way")
    session.press("Escape")
    session.wait_for("Interrupted")
    assert not status(lab)["watched"]
    finish(lab, "job")
    until(lambda: any("| output of job" in told(request) for request in lab.model.requests), "the wake")


def test_the_agent_runs_make_test_spends_nothing_while_it_waits_and_is_woken_once(lab, claude):
    lab.fmlock("init")
    lab.write("Makefile", "test:\n\t@sh held.sh suite\n\t@exit 1\n")
    session = claude.open()
    turn = lab.script(shell("fmlock run -- make test"), say("waiting."), say("heard."))
    session.send(turn)
    turn.wait(2)
    wait_until_watched(lab)
    time.sleep(Timeouts().rescan + 1)  # There is no event to wait for: a rescan must come and go in silence.
    assert tasks(lab) == {"make": "running"}
    assert len(lab.model.requests) == 2

    finish(lab, "suite")
    wake = told(turn.wait().requests[2])
    assert wake.count(WAKE) == 1
    assert 'Task "make" failed' in wake
    assert "exit 2 after" in wake
    assert "| output of suite" in wake
    session.wait_for("heard.")
    assert_left_alone(lab, session, 3)


@pytest.mark.parametrize("mode", ["interactive", "background"])
def test_a_session_is_woken_twice_in_a_row_and_then_left_alone(lab, claude, mode):
    lab.fmlock("init")
    turn = lab.script(start("first"), say("waiting."), start("second"), say("waiting again."), say("all done."))
    if mode == "interactive":
        session = claude.open()
        session.send(turn)
    else:
        short_id = claude.background(turn)

    for name, requests in ("first", 2), ("second", 4):
        turn.wait(requests)
        wait_until_watched(lab)
        assert len(lab.model.requests) == requests
        finish(lab, name)
        wake = told(turn.wait(requests + 1).requests[requests])
        assert f"| output of {name}" in wake
        assert wake.count("output of") == 1

    if mode == "background":
        wait_until_at_rest(lab)
        session = claude.open("attach", short_id)
    session.wait_for("all done.")
    assert_left_alone(lab, session, 5)


def test_a_wake_survives_clear(lab, claude):
    lab.fmlock("init")
    session = claude.open()
    turn = session.play(start("job"))
    wait_until_watched(lab)
    before = status(lab)["owner"]["session"]
    session.send("/clear")
    until(lambda: status(lab)["owner"]["session"] != before, "the lock to take the new id")
    wait_until_watched(lab)

    finish(lab, "job")
    (woken,) = until(lambda: lab.model.requests[2:], "the new conversation to be woken")
    assert turn not in woken.shown, "the conversation was not cleared"
    assert woken.shown.count("| output of job") == 1
    assert_left_alone(lab, session, 3)


@pytest.mark.parametrize("move", MOVES)
def test_a_wake_follows_the_conversation_to_the_background(lab, claude, move):
    lab.fmlock("init")
    session = claude.open()
    turn = session.play(start("job"))
    wait_until_watched(lab)
    move_to_background(lab, session, move)
    wait_until_watched(lab)

    finish(lab, "job")
    assert told(turn.wait_shown(WAKE)).count("| output of job") == 1
    wait_until_at_rest(lab)
    assert len(lab.model.requests) == 3


def test_a_wake_survives_the_restart_of_a_background_session(lab, claude):
    lab.fmlock("init")
    turn = lab.script(start("job"))
    short_id = claude.background(turn)
    turn.wait()
    wait_until_watched(lab)
    before = lock_pid(lab)
    claude.cli("respawn", short_id)
    until(lambda: lock_pid(lab) not in (None, before), "the new process to take the home")
    wait_until_watched(lab)

    finish(lab, "job")
    assert told(turn.wait_shown(WAKE)).count("| output of job") == 1
    wait_until_at_rest(lab)
    assert len(lab.model.requests) == 3


def test_a_woken_turn_that_dies_of_an_api_error_gets_the_event_again(lab, claude):
    lab.fmlock("init")
    session, turn = claude.open(), lab.script(start("job"), say("waiting."), api_error())
    session.send(turn)
    turn.wait(2)
    wait_until_watched(lab)
    finish(lab, "job")
    session.wait_for("scripted API error")
    session.wait_idle()
    until(lambda: not running_hooks(), "the hooks to end")
    assert status(lab)["wakes_waiting"] == 1
    assert turn.played == 3, "the failure itself caused a wake"

    # Claude keeps the dead turn's input in the conversation, so the second telling is what counts.
    seen = turn.shown.count("| output of job")
    assert session.play().shown.count("| output of job") == seen + 1 == 2
    assert_left_alone(lab, session, len(lab.model.requests))


def test_a_task_is_watched_though_the_turn_that_started_it_dies_of_an_api_error(lab, claude):
    lab.fmlock("init")
    session, turn = claude.open(), lab.script(start("job"), api_error(), say("heard."))
    session.send(turn)
    session.wait_for("scripted API error")
    wait_until_watched(lab)
    failed = len(lab.model.requests)
    finish(lab, "job")
    session.wait_for("heard.")
    assert turn.shown.count("| output of job") == 1
    assert_left_alone(lab, session, failed + 1)


def test_while_the_api_keeps_failing_each_event_costs_one_turn(lab, claude):
    lab.fmlock("init")
    session = claude.open()
    turn = lab.script(start("first"), start("second"), say("waiting."), api_error(), api_error())
    session.send(turn)
    turn.wait(3)
    wait_until_watched(lab)
    finish(lab, "first")
    session.wait_for("scripted API error")
    wait_until_watched(lab)
    assert turn.played == 4

    finish(lab, "second")
    turn.wait_shown("| output of second")
    session.wait_idle()
    until(lambda: not running_hooks(), "the hooks to end")
    assert status(lab)["wakes_waiting"] == 2
    assert session.play().shown.count(WAKE) == 3
    assert turn.played == 5


def test_print_mode_waits_for_its_own_task_and_not_for_an_inherited_one(lab, claude):
    lab.fmlock("init")
    earlier = claude.open()
    earlier.play(start("theirs"))
    earlier.quit()

    passing = claude.play(write(lab.project / "new", "x"))
    assert (lab.project / "new").exists()
    assert "theirs (running)" in passing.shown
    assert len(passing.requests) == 2

    turn = lab.script(start("mine"), say("waiting."), say("heard."))
    printing = lab.terminal("claude", "-p", turn)
    turn.wait(2)
    wait_until_watched(lab)
    assert not printing.exited
    finish(lab, "mine")
    until(lambda: printing.exited, "print mode to end")
    assert "heard." in printing.screen
    assert len(turn.requests) == 3
    assert "| output of mine" in told(turn.requests[2])
    assert tasks(lab) == {"theirs": "running", "mine": "done"}
    assert lock_pid(lab) is None


def test_without_auto_arm_the_guard_blocks_three_times_and_lets_go_aloud(lab, claude):
    lab.fmlock("init")
    change_claude_hook(lab, "auto-arm", lambda _: [])
    session = claude.open()
    # A tool call between the blocks resets Claude's own cap, and must not reset ours.
    turn = lab.script(start("job"), say("one."), shell("true"), say("two."), say("three."), say("four."))
    session.send(turn)
    session.wait_for("SUPERVISION IS DOWN")
    session.wait_idle()
    blocks = [told(request) for request in turn.requests if "TURN WOULD END BLIND" in told(request)]
    assert [f"Block {number} of" in text for number, text in enumerate(blocks, 1)] == [True] * 3
    assert len(lab.model.requests) == 6

    assert len(session.play().requests) == 1
    assert session.screen.count("SUPERVISION IS DOWN") == 1
    finish(lab, "job")
    until(lambda: tasks(lab) == {"job": "done"}, "the task to end")
    assert "| output of job" in told(session.play().requests[0])
    assert len(lab.model.requests) == 8


def test_startup_output_and_the_network_report_reach_the_model_once_approved(lab, claude):
    lab.fmlock("init")
    finish(lab, "local")
    lab.write(
        ".fmlock/config.toml",
        '[[startup]]\nname = "local"\ncommand = ["sh", "held.sh", "local"]\n'
        '[[network]]\nname = "fetch"\ncommand = ["sh", "held.sh", "fetch"]\nmutates = true\n',
    )
    unapproved = claude.play().shown
    assert "fmlock trust" in unapproved
    assert "output of" not in unapproved

    lab.fmlock("trust", "--yes")
    session = claude.open()
    turn = session.play()
    assert "| output of local" in turn.shown
    assert "output of fetch" not in turn.shown
    wait_until_watched(lab)
    finish(lab, "fetch")
    assert turn.wait_shown(WAKE).shown.count("output of fetch") == 1
    assert_left_alone(lab, session, 3)


def test_with_the_package_gone_a_turns_end_causes_no_wake_and_no_block(lab, claude):
    package = shutil.copytree(Path(fmlock.__file__).parent, lab.home / "installed" / "fmlock")
    lab.run(sys.executable, "-m", "fmlock", "init", env={"PYTHONPATH": str(package.parent)})
    session, removed = claude.open(), threading.Event()
    turn = lab.script(start("job"), slow(say("waiting."), until=removed), say("woken."))
    session.send(turn)
    turn.wait(2)
    finish(lab, "job")
    until(lambda: tasks(lab) == {"job": "done"}, "the task to end")
    shutil.rmtree(package)
    removed.set()

    session.wait_for("its installation")  # The user hears of the failure.
    until(lambda: not running_hooks(), "the hooks to end")
    session.wait_idle()
    assert "No module named" not in session.play().shown
    assert len(lab.model.requests) == 3
    assert len(turn.requests) == 2


def test_a_result_that_arrives_during_a_turn_is_heard_once_in_that_turn(lab, claude):
    lab.fmlock("init")
    session = claude.open()
    session.play(start("job"))
    wait_until_watched(lab)

    def finish_meanwhile(_request):
        finish(lab, "job")
        until(lambda: not running_hooks(), "auto-arm to send its wake")
        return shell("true")

    turn = session.play(finish_meanwhile)
    assert told(turn.requests[1]).count("| output of job") == 1
    assert_left_alone(lab, session, 4)


def test_after_a_takeover_the_result_goes_to_the_new_owner_alone(lab, claude):
    lab.fmlock("init")
    old = claude.open()
    started = old.play(start("job"))
    new = claude.open()
    wait_until_watched(lab)
    lab.fmlock("takeover", "--for", new.pid, "--yes")
    until(lambda: not running_hooks(), "the old owner's watcher to stand down")

    turn = new.play()
    assert "job (running)" in turn.shown
    wait_until_watched(lab)
    finish(lab, "job")
    assert turn.wait_shown(WAKE).shown.count("| output of job") == 1
    assert_left_alone(lab, new, 4)
    assert len(started.requests) == 2
