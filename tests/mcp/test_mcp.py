"""`fmlock mcp`, below real processes and driven by the SDK's real client."""

import os
from contextlib import ExitStack
from pathlib import Path

import psutil
import pytest

from tests.support import eventually, is_gone
from tests.support.serving import serve
from tests.support.supervision import stored_wakes

pytestmark = pytest.mark.real


@pytest.fixture
def connect(world):
    """A server as Claude starts one: the id is fixed now, and the pid variable is absent or inherited."""
    with ExitStack() as stack:

        def connect(host, inherited_pid=None, **options):
            return stack.enter_context(serve(host, env={"CLAUDE_PID": inherited_pid}, **options))

        yield connect


def stored(home):
    """Each waiting note's author, by its text."""
    return {note["detail"]: note["subject"] for note in stored_wakes(home / ".fmlock/state")}


def refused(world, server, tool, **arguments):
    def everything():
        return world.files(), {path: path.is_file() and path.read_bytes() for path in world.root.glob("other/**/*")}

    before = everything()
    text = server.refusal(tool, **arguments)
    assert everything() == before
    return text


def signed(agent):
    return f"claude session {agent.session} (pid {agent.pid})"


@pytest.mark.slow
def test_two_sessions_and_a_crashed_third_each_write_as_themselves(world, connect):
    first, second, third = world.owner(), world.claude(), world.claude()
    second.begin()
    third.begin()
    servers = [connect(agent) for agent in (first, second, third)]
    third.kill()
    assert servers[0].call("note", text="one")["delivery"] == "handoff"
    assert servers[1].call("note", text="two")["delivery"] == "rung"
    assert stored(world.home) == {"one": signed(first), "two": signed(second)}

    second.kill()
    assert f"{first.session} (claude, pid {first.pid})" in refused(world, servers[2], "note", text="an orphan's")


def test_after_clear_the_same_server_writes_under_the_new_id(world, connect):
    agent = world.owner()
    server = connect(agent)
    agent.hook("session-end", reason="clear")
    assert f"session {agent.session} of pid {agent.pid} has ended" in refused(world, server, "note", text="between")
    assert "has ended" in refused(world, server, "watch", file="x")
    agent.use_session("after-clear")
    agent.begin("clear")
    server.call("note", text="after")
    server.call("watch", file="x")
    assert stored(world.home) == {"after": signed(agent)}
    assert server.call("status")["owner"]["session"] == server.call("tasks")["tasks"][0]["session"] == "after-clear"

    Path(world.state.host(agent.pid)).write_text("{")
    assert "is corrupt" in refused(world, server, "note", text="lost")


def test_a_nested_sessions_server_is_neither_the_outer_session_nor_the_owner(world, connect):
    outer = world.owner()
    inner = outer.claude()
    server = connect(inner, inherited_pid=outer.pid)
    text = refused(world, server, "note", text="unrecorded")
    assert f"{outer.session} (claude, pid {outer.pid})" in text and "pass it as session_id" in text
    inner.begin()
    who = server.call("whoami")
    assert (who["session"], who["pid"], who["owner"]) == (inner.session, inner.pid, False)
    assert server.call("status")["mine"] is False
    assert f"is owned by claude session {outer.session}" in refused(world, server, "watch", file="x")
    listed = server.call("sessions")["sessions"]
    assert [(each["session"], each["owner"]) for each in listed] == [(outer.session, True), (inner.session, False)]

    # Naming the owner's id signs a note, and gives none of the owner's rights.
    receipt = server.call("note", text="borrowed", session_id=outer.session)
    assert receipt["delivery"] == "rung"
    assert receipt["author"] == f"session {outer.session} (as named by claude pid {inner.pid})"


def test_a_watch_outlives_the_server_and_wakes_the_owner(world, connect):
    owner, worker = world.owner(), world.agent("worker")
    (world.home / "sub").mkdir()
    server = connect(owner, cwd=world.home / "sub")
    server.call("watch", file="built", name="build")
    server.call("watch", pid=worker.pid, name="worker", timeout=600)
    wrapper = psutil.Process(server.process.pid)
    for process in [wrapper, *wrapper.children(recursive=True)]:  # a shell would end by itself after its child
        process.kill()
    eventually(lambda: is_gone(wrapper.pid))
    (world.home / "built").touch()
    worker.kill()
    eventually(lambda: [task["state"] for task in owner.fmlock("tasks", "--json").json] == ["done", "done"])
    wake = owner.hook("auto-arm")
    assert wake.status == 2 and '"build"' in wake.err and '"worker"' in wake.err


def test_bad_arguments_are_explained_and_change_nothing(world, connect):
    owner = world.owner()
    server = connect(owner)
    for tool, arguments, complaint in [
        ("note", {"text": " "}, "empty"),
        ("note", {"text": "x" * 3001}, "3,000"),
        ("note", {}, "text"),
        ("note", {"text": "x", "session_id": "../a"}, "no session id"),
        ("note", {"text": "x", "project": "a\0b"}, "not a directory"),
        ("note", {"text": "x", "project": "x" * 5000}, "too long"),
        ("note", {"text": "x", "project": "missing"}, "not a directory"),
        ("watch", {}, "either a pid or a file"),
        ("watch", {"pid": owner.pid, "file": "x"}, "either a pid or a file"),
        ("watch", {"pid": True}, "pid"),
        ("watch", {"pid": 2**70}, "pid"),
        ("watch", {"pid": 2**31 - 1}, "no running process"),
        ("watch", {"file": "a\0b"}, "malformed"),
        ("watch", {"file": "x", "name": "../x"}, "no task name"),
        ("watch", {"file": "x", "timeout": -1}, "timeout"),
    ]:
        assert complaint in refused(world, server, tool, **arguments), arguments
    owner.fmlock("release")
    assert "nobody owns" in refused(world, server, "watch", file="x")


def test_another_project_takes_a_note_only_with_an_explicit_id(world, connect):
    agent, other = world.owner(), world.root / "other"
    other.mkdir()
    server = connect(agent)
    assert "not inside an fmlock project" in refused(
        world, server, "note", text="x", project=str(other), session_id="a"
    )
    (other / ".fmlock").mkdir()
    world.claude().begin(env={"CLAUDE_PROJECT_DIR": other})
    assert f"belongs to {world.home}, not to {other}" in refused(world, server, "note", text="x", project=str(other))
    server.call("note", text="there", project="../other", session_id=agent.session)
    server.call("note", text="here", project=".fmlock", session_id="")
    assert (stored(other), stored(world.home)) == ({"there": signed(agent)}, {"here": signed(agent)})


def test_a_shared_server_gets_the_session_from_each_request_on_many_threads(world, connect):
    daemon = world.agent("codex", "app-server")
    daemon.hook("session-start", "--agent", "codex", session_id="s0")
    server = connect(daemon)
    assert "cannot tell which session" in refused(world, server, "note", text="anonymous")
    assert "s0" in refused(world, server, "watch", file="x", meta={"sessionId": "s1"})
    calls = [server.begin("note", text=f"n{number}", meta={"sessionId": f"s{number}"}) for number in range(8)]
    assert [call.result().structured_content["delivery"] for call in calls] == ["handoff"] + ["next-turn"] * 7
    assert stored(world.home) == {f"n{number}": f"codex session s{number} (pid {daemon.pid})" for number in range(8)}


def test_outside_a_home_the_server_starts_says_so_and_notices_a_later_init(world, connect):
    place = world.root / os.fsdecode(b"caf\xe9")
    place.mkdir()
    server = connect(world.claude(), cwd=place)
    tools = server.tools()
    reads = {"whoami", "status", "sessions", "tasks"}
    assert {name: tool.annotations.read_only_hint for name, tool in tools.items()} == {
        name: name in reads for name in (*reads, "watch", "note")
    }
    for name in tools:
        assert "not inside an fmlock project" in server.refusal(name, **({"text": "x"} if name == "note" else {}))
    assert list(place.iterdir()) == []
    (place / ".fmlock").mkdir()
    assert server.call("status")["state"] == "free"


def test_without_the_sdk_it_says_how_to_install_it(world):
    code = "import sys; sys.modules['mcp'] = None; from fmlock.launch import main; main()"
    result = world.claude().python(code, "mcp")
    assert (result.status, result.out) == (2, "")
    assert "pip install 'PATH_TO_CHECKOUT[mcp]'" in result.err and "git+URL" in result.err
