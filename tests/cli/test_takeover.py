"""`takeover` and `release --force`: the ways out, which ask first, kill nothing and work on any lock."""

import json
import os
import signal
from pathlib import Path

import pytest

from tests.support import FMLOCK, eventually, is_gone
from tests.support.commands import own_namespace
from tests.support.screen import Screen

WAYS = pytest.mark.parametrize("way", [("takeover",), ("release", "--force")], ids=" ".join)


def reader(world, **options):
    session = world.claude(**options)
    assert "read-only" in session.begin().context
    return session


@pytest.mark.real
def test_a_session_takes_over_and_the_old_owner_is_told_why(world):
    old, new = world.owner(), reader(world)
    result = new.fmlock("takeover", "--reason", "it is stuck", stdin="y\n")
    assert result.status == 0 and f"{old.session} (pid {old.pid}" in result.err and "[y/N]" in result.err
    assert world.lock_pid == new.pid and not is_gone(old.pid)
    entry = world.journal()[-1]
    assert (entry["event"], entry["detail"], entry["generation"]) == ("taken over", "it is stuck", 2)
    assert (entry["pid"], entry["displaced"]["pid"]) == (new.pid, old.pid)

    assert new.write().silent
    denied = old.write()
    assert denied.decision == "deny" and "taken over" in denied.reason and "it is stuck" in denied.reason
    assert "it is stuck" in old.hook("prompt", prompt="go on").context
    for verb in ("check",), ("acquire",), ("release",), ("run", "--", "true"):
        refused = old.fmlock(*verb)
        assert refused.status == 1 and "it is stuck" in refused.err
    old.hook("session-end", reason="other")
    assert new.owns


@pytest.mark.parametrize("naming", ["id", "start of id", "pid"])
def test_a_person_names_the_successor(world, naming):
    old, new = world.owner(), reader(world, session="3f2a-9c")
    wanted = {"id": new.session, "start of id": "3f", "pid": new.pid}[naming]
    result = world.terminal.fmlock("takeover", "--for", wanted, "--yes")
    assert result.status == 0 and f"3f2a-9c (pid {new.pid}) now owns" in result.out
    assert f"pid {old.pid}" in result.err and "[y/N]" not in result.err
    assert new.write().silent and old.write().decision == "deny"
    assert "this session owns" in new.hook("prompt", prompt="go").context


def test_an_agent_with_no_hooks_can_be_named_by_pid(world):
    world.owner()
    agent = world.agent("gemini")
    assert world.terminal.fmlock("takeover", "--for", agent.pid, "--yes", "--json").json["pid"] == agent.pid
    assert agent.owns


def test_a_successor_that_is_unclear_changes_nothing(world):
    owner, twins = world.owner(), [reader(world, session="twin") for _ in range(2)]
    cases = [
        ((), 2, "--for"),
        (("--for", "twin"), 2, f"pid {twins[1].pid}"),
        (("--for", "nobody"), 2, "no live session"),
        (("--for", ""), 2, "no live session"),
        (("--for", world.terminal.pid), 3, "not a running agent"),
        (("--for", world.claude().pid), 3, "fmlock sessions"),
    ]
    for arguments, status, text in cases:
        result = world.terminal.fmlock("takeover", "--yes", *arguments)
        assert result.status == status and text in result.err
    assert owner.owns


@WAYS
@pytest.mark.parametrize(("answer", "status"), [("n\n", 1), ("\n", 1), ("yesterday\n", 1), (b"\xff\n", 1), ("", 2)])
def test_anything_but_yes_changes_nothing(world, way, answer, status):
    owner = world.owner()
    before = world.journal()
    result = world.claude().fmlock(*way, "--json", stdin=answer)
    assert result.status == status and "nothing was changed" in result.json["message"]
    assert f"pid {owner.pid}" in result.err and owner.owns and world.journal() == before


@pytest.mark.real
def test_an_open_pipe_that_never_answers_is_not_waited_on_for_ever(world):
    world.set_timeouts(piped_answer=0.1)
    owner = world.owner()
    os.mkfifo(world.root / "pipe")
    result = world.terminal.run("sh", "-c", 'fmlock release --force 0<>"$0"', world.root / "pipe")
    assert result.status == 2 and "--yes" in result.err and owner.owns


@pytest.mark.real
@pytest.mark.parametrize(("keys", "status"), [("Yes\n", 0), ("\x03", 130), ("\x04", 2)])
def test_the_question_on_a_terminal(world, keys, status):
    owner = world.owner()
    with Screen(world.terminal, FMLOCK, "release", "--force") as screen:
        screen.expect(f"pid {owner.pid}")
        screen.expect("[y/N]")
        screen.type(keys)
        assert screen.status() == status
    assert owner.owns == (status != 0)


@pytest.mark.real
@pytest.mark.parametrize("change", ["another takes over", "the successor ends"])
def test_a_yes_covers_only_what_was_shown(world, change):
    owner, wanted = world.owner(), reader(world)
    with Screen(world.terminal, FMLOCK, "takeover", "--for", wanted.session) as screen:
        screen.expect("[y/N]")
        if change == "another takes over":
            owner = world.claude()
            assert owner.fmlock("takeover", "--yes").status == 0
        else:
            wanted.kill()
        screen.type("y\n")
        screen.expect("Nothing was changed")
        assert screen.status() != 0
    assert owner.owns


def test_with_nobody_to_displace_there_is_no_question(world):
    first, second = world.claude(), world.claude()
    assert world.terminal.fmlock("release", "--force").status == 0 and world.journal() == []
    assert first.fmlock("takeover", "--json").json["fresh"]
    assert not first.fmlock("takeover", "--json").json["fresh"]
    first.kill()
    assert second.fmlock("takeover").err == "" and second.owns


@pytest.mark.real
@pytest.mark.parametrize("acquire", ["start", "first-write"])
def test_a_session_forced_out_stays_out_until_the_user_prompts_it(world, acquire):
    old = world.owner()
    world.settings(f'acquire = "{acquire}"')
    assert world.terminal.fmlock("release", "--force", "--yes", "--reason", "hands off").status == 0
    assert world.journal()[-1]["detail"] == "hands off" and not is_gone(old.pid)
    denied = old.write()
    assert denied.decision == "deny" and "released by force" in denied.reason and "hands off" in denied.reason
    for command in "fmlock acquire", "fmlock run -- make", "fmlock exec -- git commit", "make":
        assert old.bash(command).decision == "ask"
    assert old.bash("git log; fmlock status").silent
    old.begin("compact")
    assert world.lock_pid is None
    old.hook("prompt", prompt="carry on")
    assert not old.write().decision and old.owns


@pytest.mark.real
@WAYS
def test_the_watcher_stands_down_and_the_task_passes_on(world, way):
    old, new = world.owner(), reader(world)
    old.fmlock("run", "--name", "build", "--", "sh", "-c", "until [ -e go ]; do sleep 0.05; done; echo built")
    watcher = old.start_hook("auto-arm")
    eventually(lambda: world.status()["watched"])
    assert "1 task" in new.fmlock(*way, "--yes").err
    assert watcher.result().silent
    assert old.hook("auto-arm").silent and old.hook("turn-end").status == 0
    assert "build" in new.hook("prompt", prompt="go").context
    watcher = new.start_hook("auto-arm")
    (world.home / "go").touch()
    wake = watcher.result()
    assert wake.status == 2 and "| built" in wake.err


@pytest.mark.real
def test_a_wake_that_the_old_owner_never_saw_passes_on(world):
    old, new = world.owner(), reader(world)
    old.fmlock("run", "--name", "build", "--", "echo", "built")
    assert old.hook("auto-arm").status == 2
    assert "1 wake" in new.fmlock("takeover", "--yes").err
    assert "| built" in new.hook("prompt", prompt="go").context


@WAYS
def test_a_suspended_owner_resumes_fenced(world, way):
    old, new = world.owner(), reader(world)
    old.suspend()
    assert "suspended" in new.fmlock(*way, "--yes").err
    assert new.fmlock("acquire").status == 0
    old.signal(signal.SIGCONT)
    assert old.write().decision == "deny" and new.owns


@pytest.mark.real
def test_an_owner_in_another_namespace_is_fenced_and_told(world):
    old = world.terminal.child("container", through=own_namespace(world)).claude()
    assert "this session owns" in old.begin().context
    assert reader(world).fmlock("takeover", "--yes", "--reason", "moved out").status == 0
    assert "moved out" in old.write().reason


def on_another_host(world, owner):
    record = json.loads(Path(world.state.binding).read_text())
    record["current"]["anchor"]["place"] |= {"host": "elsewhere", "boot": "another"}
    Path(world.state.binding).write_text(json.dumps(record))


def legacy(world, owner):
    world.end_keeper()
    os.remove(world.state.binding)
    os.remove(world.state.sidecar)


def writing(name, content):
    return lambda world, owner: Path(getattr(world.state, name)).write_bytes(content)


def replacing(name, make):
    def spoil(world, owner):
        os.remove(getattr(world.state, name))
        make(Path(getattr(world.state, name)), world.root / "precious")

    return spoil


def make_directory(path, _):
    path.mkdir()
    (path / "content").touch()


SPOILED = {
    "unknown": (on_another_host, "unknown"),
    "legacy": (legacy, "legacy"),
    "garbled lock": (writing("lock", b"\xff\x00?"), "damaged"),
    "torn sidecar": (writing("sidecar", b"format=1\nki"), "damaged"),
    "torn record": (writing("binding", b'{"format": 1, "gen'), "damaged"),
    "newer record": (writing("binding", b'{"format": 99}'), "unreadable"),
    "oversized lock": (writing("lock", b"1" * 2**20), "unreadable"),
    "oversized record": (writing("binding", b" " * 2**20), "unreadable"),
    "symlinked lock": (replacing("lock", Path.symlink_to), "unreadable"),
    "symlinked record": (replacing("binding", Path.symlink_to), "unreadable"),
    "directory for lock": (replacing("lock", make_directory), "unreadable"),
    "directory for sidecar": (replacing("sidecar", make_directory), "unreadable"),
    "pipe for lock": (replacing("lock", lambda path, _: os.mkfifo(path)), "unreadable"),
}


@WAYS
@pytest.mark.parametrize("fault", SPOILED)
def test_both_ways_work_on_any_lock(world, way, fault):
    spoil, shown = SPOILED[fault]
    old, new = world.owner(), world.claude()
    (world.root / "precious").write_text("keep")
    spoil(world, old)
    assert new.fmlock("acquire").status in (1, 4)
    result = new.fmlock(*way, stdin="y\n")
    assert result.status == 0 and shown in result.err
    assert (world.lock_pid is None) == (way != ("takeover",))
    assert new.fmlock("acquire").status == 0 and world.lock_pid == new.pid
    assert old.write().decision == "deny"
    assert (world.root / "precious").read_text() == "keep"


def test_a_reason_stays_one_line_of_text(world):
    old = world.owner()
    world.claude().fmlock("takeover", "--yes", "--reason", "\x1b[31mred\nsecond $(line)" + "x" * 5000)
    assert world.journal()[-1]["detail"].startswith("red second $(line)x")
    assert len(old.write().reason) < 1500


@pytest.mark.parametrize("prompt", ["fmlock wake: 1 event", "<task-notification>a job ended"])
def test_only_the_users_own_prompt_brings_a_forced_out_session_back(world, prompt):
    owner = world.owner()
    world.terminal.fmlock("release", "--force", "--yes")
    assert "read-only" in owner.hook("prompt", prompt=prompt).context and world.lock_pid is None
    assert "now owns" in owner.hook("prompt", prompt="carry on").notice
