"""`status --all`: every project and worktree of one user."""

import json
import os
import re
import shutil
import signal
import unicodedata
from pathlib import Path

import click
import pytest

from tests.hooks.turns import idle_owner, queued, reader, rest, work
from tests.support import FMLOCK, eventually
from tests.support.commands import add_project, add_worktree, git
from tests.support.firstmate import make_checkout
from tests.support.imports import imported
from tests.support.screen import Screen

WATCH = (FMLOCK, "status", "--all", "--watch", "--interval", "0.1")


@pytest.fixture
def project(world):
    git(world, "init", "-q", "-b", "main")
    (world.home / ".git/info/exclude").write_text(".fmlock\n.claude\n")
    commit(world, world.home, "shared")
    assert world.terminal.fmlock("init").status == 0
    return world.home


def commit(world, folder, name):
    (folder / name).write_text(f"change {next(world.counter)}\n")
    git(world, "add", "--", name, cwd=folder)
    git(world, "commit", "-qm", "work", cwd=folder)


def worktree(world, name, *options):
    return Path(world.terminal.fmlock("worktree", name, "--json", *options).json["path"])


def look(world, *flags, **options):
    result = world.terminal.fmlock("status", "--all", *flags, **{"cwd": world.user, **options})
    assert (result.status, result.err) == (0, "")
    return result


def places(world, **options):
    found = [each for project in look(world, "--json", **options).json["projects"] for each in project["worktrees"]]
    assert len({each["state_dir"] or each["path"] for each in found}) == len(found)
    return {Path(each["path"]).name: each for each in found}


def rows(text):
    """Each line's cells, with any duration as T."""
    return [re.split(" {2,}", re.sub(r"\b\d+[sm]\b", "T", line)) for line in text.splitlines()]


@pytest.mark.real
def test_it_shows_who_does_what_in_each_worktree_from_any_folder(world, project):
    search, login = worktree(world, "search"), worktree(world, "fix/login")
    commit(world, search, "shared")
    commit(world, search, "own")
    (login / "shared").write_text("unsaved")
    commit(world, project, "later")
    idle, busy = idle_owner(world), world.owner(search)
    reader(world)
    queued(world)
    work(busy)
    busy.fmlock("run", "--", "sleep", "600")
    world.owner(login).kill()
    world.terminal.fmlock("init", add_project(world, "user/notes"))

    assert rows(look(world, env={"COLUMNS": 200}).out) == [
        [str(project)],
        ["BRANCH", "OWNER", "STATE", "WORK"],
        ["main", f"claude {idle.pid}", "idle T", "2 readers, 1 queued"],
        ["fix/login", "-", "free", "1 unsaved"],
        ["search", f"claude {busy.pid}", "working T", "2 to land, 1 task"],
        ["!", "fix/login and search both change shared"],
        [""],
        ["~/notes"],
        ["(no git)", "-", "free"],
    ]
    found, _ = busy.fmlock("status", "--all", "--json").json["projects"]
    assert found["overlaps"] == [{"file": "shared", "paths": [str(login), str(search)]}]
    main, stale, mine = found["worktrees"]
    assert (main["is_main"], main["unlanded"], main["mine"], stale["state"]) == (True, None, False, "stale")
    assert mine.pop("owner")["session"] == busy.session and stale["owner"] is None
    assert mine == {
        "path": str(search),
        "state_dir": str(search / ".fmlock/state"),
        "checkout": str(search),
        "is_main": False,
        "branch": "search",
        "operation": "",
        "target": "main",
        "state": "held",
        "assignee": None,
        "mine": True,
        "readers": 0,
        "queue": [],
        "tasks_in_flight": 1,
        "wakes_waiting": 0,
        "unsaved": [],
        "unlanded": 2,
        "unlanded_files": ["own", "shared"],
        "landing": "",
        "problem": "",
    }


def test_a_project_is_listed_from_its_init_until_it_is_uninstalled_or_deleted(world):
    assert "fmlock init" in look(world).out and look(world, "--json").json == {"projects": []}
    assert (
        places(world, cwd=world.home).keys() == places(world, cwd=world.home, env={"HOME": None}).keys() == {"project"}
    )
    for name in "kept", "uninstalled", "deleted":
        (world.root / name).mkdir()
        world.terminal.fmlock("init", world.root / name)
    assert places(world).keys() == {"kept", "uninstalled", "deleted"}
    world.terminal.fmlock("init", "--uninstall", world.root / "uninstalled")
    shutil.rmtree(world.root / "deleted")
    (world.root / "link").symlink_to(world.root / "kept")
    assert places(world).keys() == places(world, cwd=world.root / "link").keys() == {"kept"}
    assert not places(world, env={"HOME": world.root / "another user"})


def test_trouble_in_one_place_is_named_and_hides_nothing_else(world, project):
    locked, broken = worktree(world, "locked"), worktree(world, "broken")
    (locked / "new").touch()
    (locked / ".fmlock/state/.lock").mkdir(parents=True)
    (locked / ".fmlock/state/host-sessions").touch()
    (project / ".git/worktrees/broken/index").write_text("?")
    owner = world.owner(broken)
    shutil.rmtree(worktree(world, "removed"))
    shutil.rmtree(looped := worktree(world, "looped"))
    looped.symlink_to(looped)  # which even root cannot read
    git(world, "branch", "release")
    worktree(world, "orphan", "--from", "release")
    git(world, "branch", "-D", "release")
    world.terminal.fmlock("init", closed := add_project(world, "closed"))
    shutil.rmtree(closed / ".fmlock")
    (closed / ".fmlock").symlink_to(".fmlock")

    found, text = places(world), " ".join(look(world).out.split())
    assert found["locked"]["state"] == found["closed"]["state"] == "unreadable" and found["closed"]["problem"]
    assert found["locked"]["unsaved"] == ["new"] and found["broken"]["owner"]["pid"] == owner.pid
    assert not found["project"]["problem"] and "looped - unreadable removed - gone" in text
    for note in "locked: cannot use", "broken: fatal:", "removed: its folder is gone", "orphan: its target, release,":
        assert f"! {note}" in text


def test_worktrees_made_by_git_detached_or_in_a_rebase(world, project):
    rebased, plain = worktree(world, "rebased"), add_worktree(world, "../plain", "-b", "by-hand")
    add_worktree(world, "../loose", "--detach")
    for folder in rebased, project:
        commit(world, folder, "shared")
    commit(world, plain, "own")
    commit(world, worktree(world, "stacked", "--from", "by-hand"), "more")
    assert world.terminal.run("git", "rebase", "main", cwd=rebased).status == 1
    assert sorted(rows(look(world, env={"COLUMNS": 200}).out)[2:]) == [
        ["(detached)", "-", "free", "in ../loose"],
        ["by-hand", "-", "free", "1 to land, in ../plain"],
        ["main", "-", "free"],
        ["rebased", "-", "free", "mid-rebase, 1 unsaved, 1 to land"],
        ["stacked", "-", "free", "1 to land, lands on by-hand"],
    ]


def test_a_project_in_a_subfolder_and_two_homes_in_one_folder(world):
    git(world, "init", "-q", "-b", "main", repository := add_project(world, "repository/app").parent)
    commit(world, repository, "app/file")
    world.terminal.fmlock("init", repository / "app")
    world.terminal.fmlock("worktree", "side", cwd=repository / "app")
    assert rows(look(world).out)[-2:] == [["main", "-", "free"], ["side", "-", "free"]]
    (repository / "app/file").write_text("unsaved")
    world.claude().fmlock("acquire", "--home", repository / "app", "--state-dir", world.root / "apart")
    (found,) = look(world, "--json").json["projects"]
    assert sorted(each["state"] for each in found["worktrees"]) == ["free", "free", "held"] and not found["overlaps"]


def test_a_firstmate_home_is_listed_without_firstmates_own_worktrees(world):
    home = make_checkout(world, world.root / "mate")
    world.terminal.fmlock("init", "--firstmate", home)
    git(world, "worktree", "add", "-q", "../crew", cwd=home)
    owner = world.owner(home)
    (found,) = places(world, cwd=home).values()
    assert (found["branch"], found["owner"]["pid"], found["state_dir"]) == ("main", owner.pid, str(home / "state"))


@pytest.mark.real
def test_it_shows_who_is_landing_and_who_waits_but_not_the_scratch_worktree(world, project):
    began, go = world.root / "began", world.root / "go"
    check = f"mkdir -p .fmlock; fmlock exec true; pwd > {began}; until [ -e {go} ]; do sleep 0.05; done"
    world.settings(f'[land]\ncheck = ["sh", "-c", "{check}"]')
    for name in "first", "second":
        commit(world, worktree(world, name), name)
    first = world.terminal.start(FMLOCK, "land", "first")
    eventually(lambda: began.exists() and began.read_text())
    second = world.terminal.start(FMLOCK, "land", "second")
    eventually(lambda: "in the queue" in second.output)
    found = places(world, cwd=began.read_text().strip())
    assert {name: each["landing"] for name, each in found.items()} == {
        "project": "",
        "first": "running",
        "second": "waiting",
    }
    assert [row[-1] for row in rows(look(world).out)[-2:]] == ["landing, 1 to land", "waiting to land, 1 to land"]
    go.touch()
    assert first.result().status == second.result().status == 0
    assert [each["unlanded"] for each in places(world).values()] == [None, 0, 0]


@pytest.mark.real
def test_no_line_is_wider_than_the_terminal_and_no_name_can_drive_it(world):
    home = add_project(world, "user/" + "深い" * 30 + "/\x1b[2J\n\udcff" + "p" * 100)
    git(world, "init", "-q", "-b", "main", cwd=home)
    commit(world, home, "first")
    for number, name in enumerate(["feature/" + "b" * 90, "機能" * 20, "e\u0301\u202e\x9b" + "🙂" * 20]):
        git(world, "worktree", "add", "-q", "-b", name, folder := world.root / f"{'遠' * 50}\a{number}", cwd=home)
        for file in "書類" * 40, "\x1b]0;title\a\r\udcff" + "f" * 100:
            (folder / file).touch()
    work(world.owner(folder))

    with Screen(world.terminal, FMLOCK, "status", "--all") as screen, Screen(world.terminal, *WATCH) as watching:
        assert screen.status() == 0 and "\x1b[33m" in screen.text
        watching.expect("\x1b[J")
        frame = re.sub(r"\x1b\[(H|K|\?7l)", "", watching.text.partition("\x1b[J")[0])
        for text in look(world).out, click.unstyle(screen.text), click.unstyle(frame):
            assert "深い" in text and "working" in text and text.replace("\n", "").isprintable()
            for line in text.split("\n"):
                letters = [each for each in line if not unicodedata.combining(each)]
                assert len(letters) + sum(unicodedata.east_asian_width(each) in "WF" for each in letters) <= 80, line
        assert "all change" in " ".join(click.unstyle(screen.text).split())


def test_many_overlaps_are_summed_up(world, project):
    for number in range(7):
        for folder in project, add_worktree(world, f"../side-{number}"):
            (folder / f"file-{number}").touch()
    notes = [row[1] for row in rows(look(world).out) if row[0] == "!"]
    assert len(notes) == 6 and notes[0] == "main and side-0 both change file-0" and "2 more files" in notes[5]


@pytest.mark.real
def test_it_changes_nothing_whatever_is_stale(world, project):
    def everything():
        paths = (path for path in world.root.rglob("*") if not path.is_symlink())
        return {path: (path.stat().st_mtime_ns, path.is_file() and path.read_bytes()) for path in paths}

    def assert_untouched():
        before = everything()
        found = places(world)
        assert found["project"]["owner"]["activity"] == "idle" and found["renamed"]["owner"]["pid"] == other.pid
        assert found["side"]["unlanded"] == 1 and look(world, cwd=side).out and everything() == before

    world.settings('handover = "idle"')
    commit(world, side := worktree(world, "side"), "own")
    worktree(world, "unused")
    os.utime(side / "own", (0, 0))  # a plain `git status` would refresh the index
    idle_owner(world)
    other = world.owner(add_project(world))
    rest(other)
    for gone in world.owner(side), reader(world), world.owner(add_project(world, "deleted")):
        gone.kill()
    eventually(lambda: len(world.processes("_keeper")) == 2)
    for keeper in world.processes("_keeper"):
        keeper.suspend()  # or it would make the repairs
    shutil.rmtree(world.root / "deleted")
    other.folder.rename(world.root / "renamed")
    assert_untouched()
    shutil.rmtree(world.root / "renamed/.fmlock")
    assert_untouched()
    for entry in (index := world.user / ".local/state/fmlock/homes").iterdir():
        entry.write_text("{")
    assert_untouched()
    shutil.rmtree(index)
    assert_untouched()


@pytest.mark.real
def test_watch_reports_each_change_until_ctrl_c(world, project):
    data = world.terminal.start(*WATCH, "--json", cwd=world.user)
    with Screen(world.terminal, *WATCH, cwd=world.user) as screen:
        screen.expect("free")
        eventually(lambda: data.output)
        (project / "new").touch()
        screen.expect("1 unsaved")
        screen.type("\x03")
        assert screen.status() == 0
    eventually(lambda: '"new"' in data.output)
    os.kill(data.pid, signal.SIGINT)
    assert (data.result().status, data.result().err) == (0, "")
    scenes = map(json.loads, data.output.splitlines())
    assert [each["projects"][0]["worktrees"][0]["unsaved"] for each in scenes] == [[], ["new"]]


@pytest.mark.real
def test_no_hook_loads_the_table_library(world):
    owner, other = world.claude(), world.claude()
    write = {"tool_name": "Write", "tool_input": {"file_path": "a"}}
    for hook in "session-start", "prompt", "pre-tool", "turn-end":
        for session in owner, other:
            loaded = imported(session, "hook", hook, **write)
            assert "fmlock" in loaded and not loaded & {"prettytable", "wcwidth", "fmlock.cli.layout"}


def test_a_session_that_works_apart_is_shown_in_its_worktree_between_its_turns(world, project):
    idle_owner(world)
    session = reader(world)
    path = Path(session.fmlock("worktree", "search", "--json").json["path"])
    work(session)
    assert not session.write(path / "file").decision
    assert ["search", f"claude {session.pid}", "working T"] in rows(look(world).out)
    rest(session)
    assert world.holder(path) is None and places(world)["project"]["readers"] == 0
    assert ["search", f"claude {session.pid}", "idle T"] in rows(look(world).out)
    session.kill()
    assert ["search", "-", "free"] in rows(look(world).out)
