"""`acquire --queue`: the first in line gets the project, and is woken."""

import shutil
import signal

import psutil
import pytest

from fmlock.lock.queue import MAX_JOINS
from tests.hooks.turns import IN_TURNS, doing, idle_owner, queue, queued, reader, rest, wait_in_line, work
from tests.support import eventually, real_if
from tests.support.commands import own_namespace
from tests.support.supervision import undelivered, wake_of

FREEING = {
    "release": lambda owner: owner.fmlock("release"),
    "release --force": lambda owner: owner.world.terminal.fmlock("release", "--force", "--yes"),
    "its end": lambda owner: owner.hook("session-end", reason="other"),
    "its death": lambda owner: owner.kill(),
    "the end of its turn": rest,
}


@pytest.mark.real
@pytest.mark.parametrize("how", FREEING)
def test_the_first_gets_it_and_is_woken_once(world, how):
    world.settings(IN_TURNS * (how == "the end of its turn"))
    work(owner := world.owner())
    first, second = queued(world), queued(world)
    hooks = [wait_in_line(each) for each in (second, first)]
    FREEING[how](owner)
    wake = wake_of(hooks[1])
    assert "now owns the project" in wake and doing(world) == "working"
    assert (world.lock_pid, queue(world), hooks[0].done) == (first.pid, [second.pid], False)
    assert "this session owns" in work(first, f"<task-notification>{wake}").context
    assert first.write().silent and not undelivered(world) and first.hook("auto-arm").silent


def test_it_says_where_the_session_stands_and_keeps_its_place(world):
    owner, first, second = world.owner(), queued(world), queued(world)
    again = first.fmlock("acquire", "--queue")
    assert (
        again.status == 0 and "number 1" in again.out and f"pid {owner.pid}" in again.out and "wakes you" in again.out
    )
    assert queue(world) == [first.pid, second.pid] and not first.owns
    assert "It is queued" in first.write().reason and "this session is queued" in first.fmlock("status").out
    assert "queued" in first.fmlock("statusline", stdin="{}").out
    assert f"has passed to claude session {first.session}" in owner.fmlock("release").out


def test_a_free_project_is_taken_at_once_and_the_owner_does_not_queue(world):
    session = world.claude()
    assert [session.fmlock("acquire", "--queue", "--json").json["fresh"] for _ in range(2)] == [True, False]
    assert queue(world) == []


def test_misuse_is_named(world):
    assert world.claude().fmlock("acquire", "--queue", "--wait", "1").status == 2
    assert "fmlock exec" in world.terminal.fmlock("acquire", "--queue").err


JUMPS = {
    "start": lambda session: session.begin(),
    "prompt": work,
    "write": lambda session: session.write(),
    "acquire": lambda session: session.fmlock("acquire"),
    "acquire --queue": lambda session: session.fmlock("acquire", "--queue"),
    "run": lambda session: session.fmlock("run", "--", "true"),
    "exec": lambda session: session.world.terminal.fmlock("exec", "true"),
    "a write from outside": lambda session: session.at(session.world.root).write(),
}


@pytest.mark.parametrize("way", real_if(JUMPS, "exec"))
def test_nobody_jumps_the_line_at_the_owners_death(world, way):
    owner, first = world.owner(), queued(world)
    owner.kill()
    JUMPS[way](world.claude())
    assert [each["pid"] for each in world.journal() if each["event"] == "acquired"] == [owner.pid, first.pid]


def test_nor_when_the_owner_is_idle(world):
    world.settings(IN_TURNS)
    work(owner := world.owner())
    first, late = queued(world), reader(world)
    rest(owner)
    assert late.write().decision == "deny" and world.lock_pid == first.pid


@pytest.mark.real
def test_by_default_the_line_waits_for_an_idle_owner(world):
    owner, first = idle_owner(world), queued(world)
    hook = wait_in_line(first)
    work(first)
    assert world.lock_pid == owner.pid and not hook.done


LEAVING = {
    "release": lambda session: session.fmlock("release"),
    "its end": lambda session: session.hook("session-end", reason="other"),
    "/clear": lambda session: (session.use_session("fresh"), session.begin("clear")),
    "its death": lambda session: session.kill(),
}


@pytest.mark.real
@pytest.mark.parametrize("how", LEAVING)
def test_one_that_has_left_is_not_served(world, how):
    owner, first, second = world.owner(), queued(world), queued(world)
    hook = wait_in_line(first)
    LEAVING[how](first)
    assert queue(world) == [second.pid]
    owner.fmlock("release")
    assert world.lock_pid == second.pid and (how == "its death" or hook.result().silent)


def test_a_suspended_one_is_passed_over_and_keeps_its_place(world):
    owner, first, second = world.owner(), queued(world), queued(world)
    first.suspend()
    owner.fmlock("release")
    first.signal(signal.SIGCONT)
    assert (world.lock_pid, queue(world)) == (second.pid, [first.pid])


def test_one_that_is_served_in_its_turn_hears_of_it_there_and_is_not_woken(world):
    owner, first = world.owner(), queued(world)
    owner.fmlock("release")
    assert "for which it was queued" in first.bash("ls").context
    assert first.hook("auto-arm").silent and rest(first) and doing(world) == "idle"


@pytest.mark.real
def test_one_that_is_served_as_its_turn_ends_is_woken_and_loses_nothing_meanwhile(world):
    world.settings(IN_TURNS)
    work(owner := world.owner())
    first = queued(world)
    owner.fmlock("release")
    rest(first)
    assert owner.write().decision == "deny" and "now owns" in wake_of(first.start_hook("auto-arm"))


@pytest.mark.real
def test_only_the_latest_turns_hook_wakes(world):
    owner, first = world.owner(), queued(world)
    earlier, later = wait_in_line(first), wait_in_line(first)
    owner.fmlock("release")
    assert earlier.result().silent and wake_of(later)


def test_an_agent_that_cannot_be_woken_is_told_so_and_gets_it_at_its_prompt(world):
    owner, gemini = world.owner(), world.agent("gemini")
    gemini.session = "g"
    gemini.hook("session-start", "--agent", "gemini")
    assert "Nothing can wake" in gemini.fmlock("acquire", "--queue").out
    owner.kill()
    assert "for which it was queued" in gemini.hook("prompt", "--agent", "gemini", prompt="go").context


@pytest.mark.real
def test_a_sandboxed_session_queues_and_leaves(world):
    owner, session = world.owner(), reader(world)
    sandbox = [*own_namespace(world), "env", "SANDBOX_RUNTIME=1", "sh", "-c"]
    for command, expected in ("acquire --queue", [session.pid]), ("release", []), ("acquire --queue", [session.pid]):
        assert session.run(*sandbox, f"fmlock {command}; exit $?").status == 0 and queue(world) == expected
    owner.fmlock("release")
    assert session.owns


@pytest.mark.real
def test_a_session_in_a_container_is_served_while_it_waits_and_holds_nobody_up_once_it_is_killed(world):
    owner, inside = world.owner(), world.claude(through=own_namespace(world))
    inside.begin()
    inside.fmlock("acquire", "--queue")
    hook, behind = wait_in_line(inside), queued(world)
    owner.fmlock("release")
    assert wake_of(hook) and inside.owns
    inside.fmlock("release")
    work(behind)
    assert inside.fmlock("acquire", "--queue", "--json").json["queued"]
    (wrapper,) = world.processes("--kill-child")
    wrapper.kill()
    behind.fmlock("release")
    assert owner.fmlock("acquire").status == 0


def test_two_sessions_cannot_pass_it_to_and_fro_for_ever(world):
    sessions = [world.owner(), queued(world)]
    for number in range(2 * MAX_JOINS):
        active = sessions[number % 2]
        active.fmlock("release")
        last = active.fmlock("acquire", "--queue")
        work(sessions[1 - number % 2], "<task-notification>")
    assert last.status == 1 and "tell the user" in last.err and queue(world) == []
    work(active)
    assert active.fmlock("acquire", "--queue").status == 0 and queue(world) == [active.pid]


@pytest.mark.real
def test_a_wait_that_outlasts_the_hook_ends_with_a_word(world):
    world.owner()
    assert "no longer queued" in wake_of(queued(world).start_hook("auto-arm", "--timeout", "1"))
    assert queue(world) == []


@pytest.mark.real
@pytest.mark.parametrize("doomed", ["project/.fmlock", "user/.local/state project/.fmlock/state/.record"])
def test_so_does_one_whose_queue_is_deleted(world, doomed):
    world.owner()
    hook = wait_in_line(queued(world))
    assert world.terminal.run("rm", "-r", *doomed.split(), cwd=world.root).status == 0
    assert "no longer queued" in wake_of(hook) and queue(world) == []


def test_a_copy_of_the_project_has_no_queue(world):
    world.owner()
    first = queued(world)
    shutil.copytree(world.home, copy := world.root / "copy")
    assert world.status(copy)["queue"] == [] and world.owner(copy)
    assert queue(world) == [first.pid]


@pytest.mark.real
def test_after_a_rename_it_is_told_that_it_left_the_line_and_has(world):
    world.set_timeouts(rescan=0.2)
    world.owner()
    hook = wait_in_line(queued(world))
    moved = world.home.rename(world.root / "moved")
    assert "no longer queued" in wake_of(hook) and world.status(moved)["queue"] == []


@pytest.mark.real
def test_in_away_mode_it_is_promised_no_wake_and_gets_one_when_that_ends(world):
    owner, first = world.owner(), reader(world)
    world.terminal.fmlock("away", "on")
    assert "Nothing can wake" in first.fmlock("acquire", "--queue").out
    hook = wait_in_line(first)
    owner.kill()
    assert hook.result().silent and first.owns
    world.terminal.fmlock("away", "off")
    assert "now owns" in wake_of(first.start_hook("auto-arm", hook_event_name="FileChanged"))


def test_a_session_from_elsewhere_is_not_queued(world):
    world.owner()
    outsider, command = world.claude().at(world.root), "cd project && fmlock acquire --queue"
    assert outsider.bash(command).silent
    assert "works in another folder" in outsider.run("sh", "-c", command).err and queue(world) == []


def test_a_session_that_a_script_waits_for_is_not_advised_to_queue(world):
    world.owner()
    assert "--queue" in world.claude().write().reason and "--queue" not in world.claude("-p").write().reason


@pytest.mark.real
def test_a_process_that_is_no_agent_any_more_holds_nobody_up(world):
    owner, script = world.owner(), world.root / "kimi"
    script.write_text("fmlock acquire --queue\nexec sleep 600\n")
    running = world.terminal.start("sh", script)
    eventually(lambda: psutil.Process(running.pid).name() == "sleep")
    second = queued(world)
    assert queue(world) == [running.pid, second.pid]
    owner.fmlock("release")
    assert second.owns
