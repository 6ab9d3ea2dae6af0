"""pi, which loads its extensions afresh for each conversation."""

import json
import threading

import pytest

from tests.live import agents
from tests.live.agents import OWNS, READS, RESULT, START_TASK
from tests.live.product import journal, lock_pid, running_hooks
from tests.live.steps import call, say, shell, slow, write
from tests.live.waiting import until


def test_a_task_wakes_the_conversation_that_replaced_its_own(lab, pi):
    agents.set_up(lab, pi)
    session = pi.open()
    turn = session.play(START_TASK)
    agents.wait_for_watcher(lab)
    session.send("/new")
    until(lambda: ("re-keyed", session.pid) in journal(lab), "the new conversation to start")
    agents.wait_for_watcher(lab)
    agents.finish_task(lab)
    (woken,) = until(lambda: [each for each in lab.model.requests if RESULT in each.shown], "the wake")
    assert turn not in woken.shown and OWNS in woken.shown


def test_a_wake_waits_for_the_running_turn_and_comes_once(lab, pi):
    agents.set_up(lab, pi)
    session, answer = pi.open(), threading.Event()
    session.play(START_TASK)
    agents.wait_for_watcher(lab)
    turn = lab.script(slow(say("answered"), until=answer))
    session.send(turn)
    turn.wait(1)
    agents.finish_task(lab)
    until(lambda: not running_hooks(), "auto-arm to give its wake")
    answer.set()
    turn.wait_shown(RESULT)
    agents.wait_for_delivery(lab)
    assert session.play().shown.count(RESULT) == 1


def test_a_pi_started_by_the_owner_is_a_reader_with_user_and_project_extensions_loaded(lab, pi):
    agents.set_up(lab, pi)
    lab.fmlock("init", "--user", "--agent=pi")
    inner = lab.script(write("@a.txt", "x\n"))
    session = pi.open()
    outer = session.play(shell(f"pi -p {inner} < /dev/null"))
    assert outer.requests[0].shown.count(OWNS) == 1
    assert READS in inner.results[0]
    assert lock_pid(lab) == session.pid


@pytest.mark.parametrize("saved", [None, False], ids=["undecided", "distrusted"])
def test_doctor_says_when_the_extension_would_be_skipped_and_its_cure_works(lab, pi, saved):
    def advice():
        findings = json.loads(lab.fmlock("doctor", "--json", check=False).stdout)["findings"]
        return [each["fix"] for each in findings if each["subject"] == "pi" and each["level"] != "ok"]

    agents.set_up(lab, pi)
    agents.another_owner(lab)
    lab.write(pi.config / "trust.json", {str(lab.project): saved})
    (fix,) = advice()
    assert READS not in pi.play().shown
    session = pi.launch()
    if "/trust" in fix:
        session.wait_for(pi.ready)
        session.send("/trust")
    session.wait_for("Trust parent folder")
    session.press_until("Up", lambda: session.shows(r"→ +Trust$"), '"Trust" to be chosen')
    session.press_until("Enter", lambda: not advice(), "the decision to be saved")
    assert READS in pi.play(write("a.txt", "x\n")).results[0]


def test_a_reader_is_refused_in_powershell_by_file_url_and_from_a_script(lab, pi):
    agents.set_up(lab, pi)
    agents.another_owner(lab)
    script = call("codemode", code='await tools.write({path: "b.txt", content: "x"})')
    steps = call("powershell", command="Remove-Item a"), write((lab.project / "a.txt").as_uri(), "x\n"), script
    turn = pi.play(*steps, args=["--tools", "powershell,write,codemode"])
    assert [READS in result for result in turn.results] == [True] * 3
    assert not list(lab.project.glob("*.txt"))
