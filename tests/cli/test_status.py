"""`status`, `status --watch` and `statusline`, piped and on a terminal."""

import json
import os
import re
import signal
from pathlib import Path

import click
import pytest

from fmlock import launch
from fmlock.cli import layout
from fmlock.lock.lock import Lock
from tests.support import FMLOCK, eventually
from tests.support.commands import Lingering
from tests.support.screen import Screen

WATCH = (FMLOCK, "status", "--watch", "--interval", "0.1")
COLOUR = re.compile(r"\x1b\[[0-9;]*m")


def statusline(session, **options):
    result = session.fmlock("statusline", **{"stdin": json.dumps({"session_id": session.session}), **options})
    assert (result.status, result.err) == (0, "")
    return result.out


def test_every_state_exits_0_with_a_next_step(world):
    def assert_state(state, step, **options):
        text, data = (world.terminal.fmlock("status", *flag, **options) for flag in ((), ("--json",)))
        assert (text.status, data.status, data.json["state"]) == (0, 0, state)
        assert re.search(rf"^state +{state.replace('home', 'project')}$", text.out, re.M) and step in text.out

    assert_state("no home", "fmlock init", cwd=world.user)
    assert_state("free", "next agent session")
    assert not os.path.exists(world.state.root)
    world.owner().kill()
    assert_state("stale", "next agent session")
    world.owner()
    assert_state("held", "fmlock takeover")
    world.end_keeper()
    os.remove(world.state.binding)
    os.remove(world.state.sidecar)
    assert_state("legacy", "fmlock takeover")
    Path(world.state.sidecar).write_text("?")
    assert_state("damaged", "release --force")
    Path(world.state.lock).write_text("1" * 9999)
    assert_state("unreadable", "release --force")


@pytest.mark.real
def test_status_names_the_owner_and_its_work_in_one_column(world):
    owner = world.owner()
    owner.fmlock("run", "--", "sleep", "600")
    text = owner.fmlock("status").out
    assert f"{owner.session}, pid {owner.pid}, alive" in text and "1 task in flight" in text and "not watched" in text
    assert re.search(r"^mine +yes$", text, re.M) and re.search(r"^mine +no$", world.claude().fmlock("status").out, re.M)
    assert len({re.match(r"\S+ +", line).end() for line in text.splitlines()}) == 1


def test_columns_align_by_what_a_terminal_shows():
    rows = [("日本語", "a"), (click.style("ab", fg="red"), "b"), ("e\u0301", "c")]
    assert click.unstyle(layout.table(rows)).split("\n") == ["日本語  a", "ab      b", "e\u0301       c"]


@pytest.mark.real
@pytest.mark.parametrize("verb", ["status", "doctor", "sessions", "log", "tasks"])
def test_colour_only_on_a_terminal_that_wants_it(world, verb):
    world.owner().fmlock("run", "--", "sleep", "600")

    def shown(*flags, **env):
        with Screen(world.terminal, FMLOCK, verb, *flags, env=env) as screen:
            screen.status()
            return screen.text

    assert COLOUR.search(shown())
    for plain in shown(NO_COLOR="1"), shown(TERM="dumb"), shown("--json"), world.terminal.fmlock(verb).out:
        assert plain and "\x1b" not in plain


@pytest.mark.real
def test_a_command_line_cannot_drive_the_terminal(world):
    Lingering(world.terminal, before=": '\x1b]0;title\x07\x1b[2J'").running()
    with Screen(world.terminal, FMLOCK, "status", env={"NO_COLOR": "1"}) as screen:
        assert screen.status() == 0 and "fmlock exec" in screen.text and "\x1b" not in screen.text


@pytest.mark.real
@pytest.mark.parametrize("colour", [True, False])
def test_watch_follows_owner_sessions_tasks_wakes_and_locks_until_ctrl_c(world, colour):
    with Screen(world.terminal, *WATCH, env={"NO_COLOR": "" if colour else "1", "LINES": "50"}) as screen:
        screen.expect("free")
        owner, reader = world.owner(), world.claude()
        screen.expect(f"pid {owner.pid}")
        reader.begin()
        screen.expect(reader.session)
        owner.fmlock("run", "--name", "compile", "--", "sleep", "600")
        screen.expect("compile")
        reader.fmlock("note", "hello")
        screen.expect("queued")
        Lingering(world.terminal, "--name", "emulator")
        screen.expect("emulator")
        screen.type("\x03")
        assert screen.status() == 0
        assert bool(COLOUR.search(screen.text)) == colour
        assert screen.text.rfind("\x1b[?7h") > screen.text.rfind("\x1b[?7l")


@pytest.mark.real
def test_watch_fits_a_short_terminal(world):
    world.owner()
    with Screen(world.terminal, *WATCH, env={"LINES": "6"}) as screen:
        screen.expect("\x1b[J")
        frame = screen.text.partition("\x1b[J")[0]
    assert frame.count("\n") == 5 and "more lines" in frame


@pytest.mark.real
def test_piped_watch_reports_each_change_once(world):
    owner = world.owner()
    text, data = world.terminal.start(*WATCH), world.terminal.start(*WATCH, "--json")
    eventually(lambda: "held" in text.output and "held" in data.output)
    eventually(
        lambda: world.status()["owner"]["age_seconds"] > json.loads(data.output)["status"]["owner"]["age_seconds"] + 1
    )
    assert text.output.count("--- ") == 1
    owner.kill()
    eventually(lambda: "stale" in text.output and "stale" in data.output)
    for running in text, data:
        os.kill(running.pid, signal.SIGINT)
        assert (running.result().status, running.result().err) == (0, "") and "\x1b" not in running.output
    scenes = [json.loads(line) for line in data.output.splitlines()]
    assert scenes[0]["sessions"][0]["pid"] == owner.pid and scenes[-1]["status"]["state"] == "stale"


@pytest.mark.real
def test_watch_ends_with_its_reader(world):
    result = world.terminal.run("sh", "-c", "fmlock status --watch | head -n 3")
    assert "free" in result.out and result.err == ""


@pytest.mark.real
def test_watch_outlasts_a_missing_home_and_an_unreadable_lock(world):
    running = world.terminal.start(*WATCH, cwd=world.user)
    eventually(lambda: "no project" in running.output)
    (world.user / ".fmlock/state/.lock").mkdir(parents=True)
    eventually(lambda: "unreadable" in running.output)
    (world.user / ".fmlock/state/.lock").rmdir()
    eventually(lambda: "free" in running.output.rpartition("unreadable")[2])


@pytest.mark.real
def test_statusline_is_one_short_line_for_each_standing(world):
    reader = world.claude()
    assert statusline(reader, cwd=world.user) == ""
    assert statusline(reader) == "fmlock: free\n"
    owner = world.owner()
    assert statusline(owner) == "fmlock: owner\n"
    assert statusline(owner, cwd=world.user, env={"CLAUDE_PROJECT_DIR": world.home}) == "fmlock: owner\n"
    owner.fmlock("run", "--", "sleep", "600")
    owner.fmlock("away", "on")
    owner.suspend()
    assert statusline(reader) == f"fmlock: read-only (pid {owner.pid}, suspended), 1 task, away\n"
    Path(world.state.sidecar).write_text("?")
    assert statusline(reader).startswith("fmlock: damaged lock")
    Path(world.state.sidecar).write_text("?" * 9999)
    assert statusline(reader).startswith("fmlock: unreadable lock")


@pytest.mark.parametrize("stdin", ["", "{", "[]", '{"session_id": 7, "cwd": []}', b"\xff"])
def test_statusline_survives_any_payload(world, stdin):
    assert statusline(world.owner(), stdin=stdin) == "fmlock: owner\n"


REPORTS = ["doctor", "status", "sessions", "tasks", "tasks log ended", "log", "whoami", "statusline"]


@pytest.mark.real
def test_whatever_reports_changes_nothing(world):
    def everything():
        return {path: path.is_file() and path.read_bytes() for path in (world.home / ".fmlock").rglob("*")}

    for command in REPORTS:
        world.terminal.fmlock(*command.split())
    assert everything() == {}

    owner, crashed = world.owner(), world.claude()
    crashed.begin()
    crashed.kill()
    owner.fmlock("run", "--name", "ended", "--", "echo", "the result")
    eventually(lambda: not world.processes("_task"))
    before = everything()
    for command in REPORTS:
        assert world.terminal.fmlock(*command.split()).out and owner.fmlock(*command.split()).out
        assert everything() == before, command
    assert "1 wake waiting" in world.terminal.fmlock("doctor").out
    assert "| the result" in owner.hook("auto-arm").err


@pytest.mark.parametrize("command", ["check", "acquire", "check --json", "status"])
def test_a_crash_is_not_taken_for_a_no(tmp_path, monkeypatch, capsys, command):
    (tmp_path / ".fmlock").mkdir()
    monkeypatch.setattr(launch, "prepare", lambda **_: None)
    monkeypatch.setattr(Lock, "__init__", lambda *_: 1 / 0)
    arguments = [*command.split(), "--home", str(tmp_path)]
    assert launch.dispatch(arguments) == 4 and "unexpected error: ZeroDivisionError" in capsys.readouterr().err
    monkeypatch.setenv("FMLOCK_DEBUG", "1")
    with pytest.raises(ZeroDivisionError):
        launch.dispatch(arguments)
