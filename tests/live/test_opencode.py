"""OpenCode: many sessions on one server, and sub-agents."""

import threading

from tests.live import agents
from tests.live.agents import CHECK, OWNS, READS, RESULT, START_TASK
from tests.live.product import lock_pid
from tests.live.steps import api_error, call, say, slow, write
from tests.live.waiting import until


def wait_until_free(lab):
    until(lambda: lock_pid(lab) is None, "the home to be released")


def test_two_sessions_of_one_server_exclude_each_other_and_hand_on(lab, opencode):
    agents.set_up(lab, opencode)
    server, finish = opencode.serve(), threading.Event()
    attach = ["--attach", server.url]
    first = lab.script(CHECK, slow(say("done"), until=finish))
    lab.terminal("opencode", "run", first, *attach)
    assert "check=0." in first.wait(2).results[0]
    assert lock_pid(lab) == server.pid

    second = opencode.play(write(lab.project / "a.txt", "x\n"), CHECK, args=attach)
    assert READS in second.results[0] and "check=1." in second.results[1]
    assert not (lab.project / "a.txt").exists()

    finish.set()
    wait_until_free(lab)
    opencode.play(write(lab.project / "a.txt", "x\n"), api_error(), args=[*attach, "--continue"], check=False)
    assert (lab.project / "a.txt").exists()
    wait_until_free(lab)
    assert not server.exited


def test_a_servers_session_keeps_the_home_for_its_task_and_no_longer(lab, opencode):
    agents.set_up(lab, opencode)
    server = opencode.serve()
    opencode.play(START_TASK, args=["--attach", server.url])
    agents.wait_for_watcher(lab)
    assert lock_pid(lab) == server.pid
    lab.fmlock("tasks", "cancel", "build")
    wait_until_free(lab)

    turn = opencode.play(START_TASK, args=["--attach", server.url])
    agents.wait_for_watcher(lab)
    agents.finish_task(lab)
    turn.wait_shown(RESULT)
    wait_until_free(lab)


def test_a_restarted_server_does_not_lock_its_session_out(lab, opencode):
    agents.set_up(lab, opencode)
    server = opencode.serve()
    earlier = opencode.play(START_TASK, args=["--attach", server.url])
    lab.run("sh", "-c", f"kill -9 {server.pid}")
    server = opencode.serve(port=4097)
    turn = opencode.play(CHECK, args=["--attach", server.url, "--continue"])
    assert earlier in turn.shown and "check=0." in turn.results[0]
    assert lock_pid(lab) == server.pid


def test_a_sub_agent_acts_for_its_parent(lab, opencode):
    agents.set_up(lab, opencode)
    child = lab.script(write(lab.project / "a.txt", "x\n"), CHECK)
    delegate = call("task", description="help", prompt=child, subagent_type="general")
    parent = opencode.play(delegate, CHECK, args=["--attach", opencode.serve().url])
    assert (lab.project / "a.txt").exists()
    assert "check=0." in child.results[1] and "check=0." in parent.results[1]
    assert OWNS not in child.requests[0].shown
