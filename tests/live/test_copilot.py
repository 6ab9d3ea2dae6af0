"""Copilot CLI, which also loads Claude's settings, and which only its own background commands can wake."""

import json

from tests.live import agents
from tests.live.agents import CHECK, OWNS, READS, START_TASK
from tests.live.product import journal, lock_pid, names_pid, tasks, told
from tests.live.steps import Call, call, say, shell, write
from tests.live.waiting import until

QUESTION = "Do you want to"


def advice(lab):
    findings = json.loads(lab.fmlock("doctor", "--json", check=False).stdout)["findings"]
    return [each["fix"] for each in findings if each["subject"] == "Copilot CLI" and each["level"] != "ok"]


def patch(path):
    return Call("apply_patch", {"input": f"*** Begin Patch\n*** Add File: {path}\n+x\n*** End Patch\n"})


def wait_as_told(request):
    return shell(told(request).split("`")[1], mode="async")


def test_claudes_hooks_neither_harm_it_nor_act_beside_its_own(lab, copilot):
    lab.fmlock("init", "--agent=claude")
    turn = copilot.play(write(lab.project / "a.txt", "x\n"), shell("touch b.txt", detach=False))
    assert sorted(path.name for path in lab.project.glob("*.txt")) == ["a.txt", "b.txt"]
    assert OWNS not in turn.shown and journal(lab) == []

    agents.set_up(lab, copilot)
    lab.fmlock("init", "--agent=copilot", "--user")
    assert copilot.play(START_TASK).shown.count(OWNS) == 1
    assert [event for event, _ in journal(lab)] == ["acquired", "released"]


def test_a_readers_edit_patch_and_sub_agent_are_refused_and_a_headless_question_is_a_no(lab, copilot):
    agents.set_up(lab, copilot)
    notes, owner = lab.write("notes.txt", "old\n"), agents.another_owner(lab)
    inner = lab.script(write(lab.project / "a.txt", "x\n"))
    helper = call("task", name="n", description="d", agent_type="general-purpose", prompt=f"\n{inner}")
    turn = copilot.play(call("edit", path=str(notes), old_str="old", new_str="new"), shell("sh ./unknown"), helper)
    patched = copilot.play(patch("b.txt"), env={"COPILOT_MODEL": "gpt-5.4"})
    for result in *turn.results[:2], *inner.results, *patched.results:
        assert READS in result and names_pid(result, owner.pid)
    assert list(lab.project.glob("*.txt")) == [notes] and notes.read_text() == "old\n"


def test_after_the_trust_that_doctor_asks_for_a_reader_asks_its_user_and_can_be_given_the_project(lab, copilot):
    agents.set_up(lab, copilot)
    copilot.trust()
    (fix,) = advice(lab)
    assert READS not in copilot.play().shown and journal(lab) == []
    owner, session = agents.another_owner(lab), copilot.launch()
    session.wait_for("2. " + fix.split('"')[1])
    session.press_until("2", lambda: not session.shows("Confirm folder trust"), "the folder to be trusted")
    session.wait_for(copilot.ready)
    assert advice(lab) == []

    lab.write("unknown", "touch ran\n")
    session.send(turn := lab.script(shell("sh ./unknown")))
    session.wait_for(QUESTION)
    assert names_pid(session.screen, owner.pid) and not (lab.project / "ran").exists()
    session.press_until("Enter", lambda: not session.shows(QUESTION), "the question to close")
    turn.wait()
    assert (lab.project / "ran").exists() and lock_pid(lab) == owner.pid
    session.wait_idle()
    session.send("fmlock takeover")
    until(lambda: lock_pid(lab) != owner.pid, "the takeover")


def test_an_owner_is_woken_as_told_and_keeps_the_project_for_its_sub_agent_and_after_new(lab, copilot):
    agents.set_up(lab, copilot)
    session = copilot.open()
    turn = lab.script(START_TASK, wait_as_told, say("waiting"), say("woken"))
    session.send(turn)
    session.wait_for("waiting")
    assert turn.shown.count(OWNS) == 1
    agents.finish_task(lab)
    session.wait_for("woken")
    session.wait_idle()
    assert session.play().shown.count("| boom") == 1 and tasks(lab) == {"build": "failed"}

    session.send("/new")
    session.wait_for("Started a new session")
    inner = lab.script(write(lab.project / "a.txt", "x\n"), CHECK)
    turn = session.play(call("task", name="n", description="d", agent_type="general-purpose", prompt=f"\n{inner}"))
    assert turn.shown.count(OWNS) == 1 and "check=0." in inner.results[1] and (lab.project / "a.txt").exists()
    session.send("/exit")  # which closes only the new session
    until(lambda: lock_pid(lab) is None, "the home to be released")
    assert [event for event, _ in journal(lab)] == ["acquired", "re-keyed", "released"]
