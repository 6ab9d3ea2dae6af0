"""Gemini CLI, which nothing can wake, and which runs hooks only in a trusted folder."""

import json

from tests.live import agents
from tests.live.agents import OWNS, READS, RESULT, START_TASK
from tests.live.product import lock_pid, names_pid, tasks
from tests.live.steps import shell, write
from tests.live.waiting import until

QUESTION = "Allow execution of"


def test_the_guard_asks_nothing_and_the_result_comes_with_the_next_prompt(lab, gemini):
    agents.set_up(lab, gemini)
    session = gemini.open()
    turn = session.play(START_TASK)
    session.wait_for("nothing can wake this agent")
    agents.finish_task(lab)
    until(lambda: tasks(lab) == {"build": "failed"}, "the task to end")
    assert len(turn.requests) == 2
    assert session.play().shown.count(RESULT) == 1
    agents.wait_for_delivery(lab)


def test_init_asks_for_folder_trust_exactly_when_hooks_would_be_skipped(lab, gemini):
    def advice():
        findings = json.loads(lab.fmlock("init", "--agent=gemini", "--json").stdout)["findings"]
        return [each for each in findings if "worktree" not in each["message"]]

    assert advice() == []
    lab.write(gemini.config / "trustedFolders.json", {})
    assert "trust the folder" in advice()[0]["fix"]
    assert OWNS not in gemini.play(args=["--skip-trust"]).shown


def test_a_first_write_is_held_back_once_to_give_the_digest(lab, gemini):
    agents.set_up(lab, gemini)
    lab.write(".fmlock/config.toml", 'acquire = "first-write"\n')
    step = write(lab.project / "a.txt", "x\n")
    turn = gemini.play(step, step)
    assert OWNS in turn.results[0] and "Make it again" in turn.results[0]
    assert (lab.project / "a.txt").exists()


def test_an_unsure_gate_asks_in_the_terminal_even_with_yolo_and_denies_a_headless_run(lab, gemini):
    agents.set_up(lab, gemini)
    lab.write("unknown", "touch ran\n")
    owner, step, ran = agents.another_owner(lab), shell("sh ./unknown"), lab.project / "ran"
    assert READS in gemini.play(step).results[0]
    session = gemini.open()
    # After "Allow for this session" it must still ask.
    for key, runs in ("2", True), ("Escape", False):
        session.send(lab.script(step))
        session.wait_for(QUESTION)
        assert names_pid(session.screen.rpartition("Shell ")[2], owner.pid) and not ran.exists()
        session.press_until(key, lambda: not session.shows(QUESTION), "the question to close")
        session.wait_for("finished-2" if runs else "Request cancelled")
        session.wait_idle()
        assert ran.exists() == runs
        ran.unlink(missing_ok=True)
    assert lock_pid(lab) == owner.pid
