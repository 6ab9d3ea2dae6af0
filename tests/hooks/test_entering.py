"""A session that enters a worktree owns that, and gives up the checkout that it left unless it has work there."""

import os
import sys

import pytest

from tests.support.commands import add_worktree, git, make_repository
from tests.support.serving import serve
from tests.support.supervision import start_task, take_turn, wake_of

FOLLOWS = """
import fmlock, sys
project = fmlock.find_project()
print(project.path, flush=True)
open(sys.argv[1]).read()
print(project.path, project.check(), project.current_session().id)
"""


@pytest.fixture
def linked(world):
    make_repository(world)
    return add_worktree(world, ".claude/worktrees/x")


def enter(session, folder, tool="EnterWorktree", **payload):
    """Claude's variable goes on naming the folder that the session started in."""
    return session.hook("post-tool", cwd=str(folder), tool_name=tool, **payload)


@pytest.mark.real
def test_hooks_commands_and_the_server_follow_the_session_there_and_back(world, linked):
    session = world.owner()
    with serve(session, env={"CLAUDE_PID": None, "CLAUDE_PROJECT_DIR": world.home}) as server:
        assert f"this session owns {linked}" in enter(session, linked).context
        assert (world.lock_pid, world.holder(linked)) == (None, session.pid)
        assert server.call("whoami").items() >= {"home": str(linked), "owner": True}.items()
        assert session.hook("pre-tool", tool_name="mcp__fmlock__note", tool_input={"text": "x"}).silent
        assert session.hook("prompt", prompt="go").silent and session.hook("turn-end").silent
        assert (world.lock_pid, world.holder(linked)) == (None, session.pid)

        latch = start_task(session.at(linked))
        watcher = session.at(world.home).start_hook("auto-arm")
        latch.open("built")
        take_turn(session, wake := wake_of(watcher))
        assert "built" in wake and "This is from" not in wake and session.hook("turn-end").silent

        assert f"this session owns {world.home}" in enter(session, world.home, "ExitWorktree").context
        assert (world.lock_pid, world.holder(linked)) == (session.pid, None)
        assert server.call("whoami")["home"] == str(world.home)


@pytest.mark.real
def test_a_servers_library_project_follows_too(world, linked):
    session, latch = world.owner(), world.scratch_name()
    os.mkfifo(latch)
    server = session.start(
        sys.executable, "-c", FOLLOWS, latch, env={"CLAUDE_PID": None, "CLAUDE_PROJECT_DIR": world.home}
    )
    with open(latch, "w"):
        enter(session, linked)
    assert server.result().out == f"{world.home}\n{linked} True {session.session}\n"


@pytest.mark.real
@pytest.mark.parametrize("reason", ["uncommitted changes", "work in flight"])
def test_the_checkout_that_it_left_is_kept_for_as_long_as_it_has_work(world, linked, reason):
    session = world.owner()
    start_task(session) if reason == "work in flight" else (world.home / "draft").touch()
    assert reason in enter(session, linked).context
    session.hook("turn-end", hook_event_name="StopFailure")
    assert world.lock_pid == session.pid and world.claude().write().decision == "deny"
    session.fmlock("tasks", "cancel", "job") if reason == "work in flight" else (world.home / "draft").unlink()
    assert session.hook("turn-end").silent and (world.lock_pid, world.holder(linked)) == (None, session.pid)


def test_a_reader_gets_a_worktree_and_a_second_one_there_does_not(world, linked):
    owner, first, second = world.owner(), world.claude(), world.claude()
    assert "this session owns" in enter(first, linked).context and f"pid {first.pid}" in enter(second, linked).context
    assert first.bash("pytest", cwd=str(linked)).silent and second.write(linked / "a").decision == "deny"
    assert first.write().decision == "deny" and owner.owns
    first.hook("session-end", reason="other")
    assert world.holder(linked) is None and owner.owns


@pytest.mark.real
def test_a_session_whose_worktree_was_removed_is_back_where_it_began(world, linked):
    session = world.owner()
    enter(session, linked)
    git(world, "worktree", "remove", linked)
    assert f"owns {world.home}" in enter(session, world.home, "ExitWorktree").context and not linked.exists()
    assert session.hook("turn-end").silent and session.owns


def test_a_sub_agents_worktree_moves_nothing_and_a_resumed_session_is_where_it_runs(world, linked):
    session = world.owner()
    assert enter(session, linked, agent_id="a1").silent and session.owns
    session.hook("session-end", reason="other")
    resumed = world.claude()
    resumed.begin("resume", cwd=str(linked))
    assert (world.lock_pid, world.holder(linked)) == (None, resumed.pid)


@pytest.mark.real
def test_a_note_in_a_worktree_rings_the_doorbell_that_its_session_listens_to(world, linked):
    world.owner()
    session = world.claude().at(linked)
    assert session.hook("session-start", "--user").json["hookSpecificOutput"]["watchPaths"] == [world.state.doorbell]
    assert world.terminal.fmlock("note", "hi", cwd=linked).status == 0 and os.path.exists(world.state.doorbell)
    assert "hi" in wake_of(session.start_hook("auto-arm", hook_event_name="FileChanged"))
