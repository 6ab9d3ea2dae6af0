"""`init --firstmate`, its undoing, and what `doctor` says once git has been at it."""

import json
import os
import re
import shutil
from pathlib import Path

import pytest

from fmlock.firstmate.layout import SCRIPTS
from tests.support import eventually
from tests.support.commands import Lingering, git
from tests.support.firstmate import FILES, make_checkout
from tests.support.supervision import start_task
from tests.support.world import CHECKOUT


@pytest.fixture
def checkout(world):
    (world.home / ".fmlock").rmdir()
    return make_checkout(world, world.home)


def init(world, *options, status=0):
    result = world.terminal.fmlock("init", "--firstmate", *options)
    assert result.status == status, result
    return result


def everything(world):
    """Each file's bytes and mode, each link and folder, and what git has been told."""
    paths = [path for path in world.home.rglob("*") if ".git" not in path.relative_to(world.home).parts[:1]]
    found = {
        path: os.readlink(path) if path.is_symlink() else path.is_dir() or (path.read_bytes(), path.stat().st_mode)
        for path in [*paths, world.home / ".git/info/exclude"]
    }
    return found, git(world, "ls-files", "-v").out, list(world.home.glob(".git/fmlock*"))


def findings(world):
    found = world.terminal.fmlock("doctor", "--json").json["findings"]
    return [each for each in found if each["subject"] == "firstmate"]


def follow(world, finding):
    """Runs the last command of its advice, as typed."""
    command = re.findall(r"`(.*?)`", finding["fix"])[-1]
    assert (done := world.terminal.run("sh", "-c", command)).status == 0, done


def stands(world):
    return [each["level"] for each in findings(world)] == ["ok"] and git(world, "status", "--porcelain").silent


@pytest.mark.real
def test_one_command_gives_hooks_commands_library_and_scripts_one_lock(world, checkout):
    init(world)
    assert stands(world)
    owner, reader = world.claude(), world.claude()
    bare = {"PATH": "/usr/bin:/bin"}
    assert owner.run("bin/fm-lock.sh", env=bare).out == f"lock acquired: harness pid {owner.pid}\n"
    assert (checkout / "state/.lock").read_text() == (checkout / ".fmlock/state/.lock").read_text() == f"{owner.pid}\n"
    for session, owns in ((owner, True), (reader, False)):
        assert (session.write().decision != "deny") == session.owns == owns
        assert session.python("import fmlock; print(fmlock.find_project().check())").out == f"{owns}\n"
        assert (session.fmlock("run", "--", "true").status == 0) == owns
        assert (session.run("bin/fm-lock.sh", env=bare).status == 0) == owns


@pytest.mark.slow
@pytest.mark.real
def test_one_of_twenty_sessions_that_race_through_the_script_wins(world, checkout):
    init(world)
    sessions = [world.claude() for _ in range(20)]
    results = [each.result() for each in [session.start("bin/fm-lock.sh") for session in sessions]]
    (winner,) = [session for session, result in zip(sessions, results, strict=True) if result.status == 0]
    assert world.holder(checkout) == winner.pid


def test_a_dry_run_and_a_second_run_change_nothing(world, checkout):
    before = everything(world)
    listed = {Path(each["path"]).name for each in init(world, "--dry-run", "--json").json["files"]}
    assert everything(world) == before and listed >= {*SCRIPTS, "state", "settings.local.json"}
    init(world)
    after = everything(world)
    assert "already set up" in init(world).out and everything(world) == after
    assert "would remove" in init(world, "--uninstall", "--dry-run").out and everything(world) == after
    init(world, "--uninstall")
    assert everything(world) == before


@pytest.mark.real
@pytest.mark.parametrize("options", [["--firstmate"], [], ["--force"]], ids=str)
@pytest.mark.parametrize("edited", [b"", b"\xef\xbb\xbf#!/bin/sh\r\n# caf\xe9, uncommitted"], ids=["clean", "edited"])
def test_uninstall_restores_every_byte_after_use(world, checkout, options, edited):
    if edited:
        (checkout / "bin/fm-lock.sh").write_bytes(edited)
        (checkout / "state").mkdir()
        (checkout / "state/crew.meta").write_text("window=1\n")
        git(world, "update-index", "--assume-unchanged", "bin/fm-lock.sh")
    before = everything(world)
    init(world)
    init(world)
    session = world.owner()
    assert session.run("bin/fm-lock.sh").status == 0 and session.hook("session-end", reason="other").silent
    assert (done := world.terminal.fmlock("init", "--uninstall", *options)).status == 0, done
    assert everything(world) == before


@pytest.mark.real
def test_it_goes_in_and_out_under_a_live_session(world, checkout):
    owner, other = world.claude(), world.claude()
    (checkout / "state").mkdir()
    (checkout / "state/.lock").write_text(f"{owner.pid}\n")
    (checkout / "state/.session-start-complete").write_text(f"{owner.pid}\n")
    before = everything(world)
    init(world)
    assert owner.write().silent and other.write().decision == "deny" and owner.run("bin/fm-lock.sh").status == 0
    assert world.terminal.fmlock("doctor").status == 0
    told = owner.hook("prompt", prompt="go")
    assert "fm-session-start" not in told.context and not told.notice
    assert world.status()["owner"]["session"] == owner.session
    init(world, "--uninstall")
    eventually(lambda: not world.processes("_keeper"))
    assert everything(world) == before


@pytest.mark.real
def test_an_earlier_plain_init_gives_way_and_comes_back(world, checkout):
    assert world.terminal.fmlock("init").status == 0
    assert "two separate locks" in findings(world)[0]["message"]
    earlier, theirs = world.owner(), world.claude()
    (checkout / "state").mkdir()
    (checkout / "state/.lock").write_text(f"{theirs.pid}\n")
    task = start_task(earlier)
    before = everything(world)[1]
    assert "the task job in flight" in init(world, status=4).err and everything(world)[1] == before
    task.open()
    assert earlier.fmlock("tasks", "wait").status == 0 and earlier.hook("turn-end").silent

    assert f"pid {earlier.pid}: it becomes read-only" in init(world, "--dry-run").out
    follow(world, findings(world)[0])
    assert stands(world) and theirs.write().silent and earlier.write().decision == "deny"
    init(world, "--uninstall")
    assert (checkout / "bin/fm-lock.sh").read_text() == FILES["bin/fm-lock.sh"]
    assert "hook" in (checkout / ".claude/settings.local.json").read_text()
    assert [each["name"] for each in world.terminal.fmlock("tasks", "--json").json] == ["job"]


@pytest.mark.real
def test_the_owner_of_an_earlier_plain_init_stays_the_owner_both_ways(world, checkout):
    assert world.terminal.fmlock("init").status == 0
    with_command = Lingering(world.terminal).running()
    assert "is no session" in init(world, status=4).err and with_command.finish().status == 0
    owner, other = world.owner(), world.claude()
    for options in ([], ["--uninstall", "--force"]):
        init(world, *options)
        assert "read-only" in other.begin().context and owner.owns and (checkout / "state/.lock").exists()
    assert "Nothing to remove" in init(world, "--uninstall", "--force").out and owner.owns


def test_uninstall_leaves_the_hooks_that_it_did_not_add(world, checkout):
    assert world.terminal.fmlock("init", "--user", cwd=world.user).status == 0
    init(world)
    init(world, "--uninstall", "--user")
    assert (world.user / ".claude/settings.json").exists()


def test_the_users_own_edit_is_named_and_outlasts_a_reset(world, checkout):
    (checkout / "bin/fm-lock.sh").write_text("mine\n")
    assert "your uncommitted changes" in init(world).out
    git(world, "reset", "-q", "--hard")
    assert "fm-lock.sh.yours" in init(world).out and (checkout / ".fmlock/fm-lock.sh.yours").read_text() == "mine\n"


@pytest.mark.real
def test_uninstall_waits_for_fmlocks_own_tasks_unless_forced(world, checkout):
    init(world)
    owner = world.owner()
    start_task(owner).reached()
    assert "job in flight" in init(world, "--uninstall", status=4).err and stands(world)
    assert "task job: cancelled" in init(world, "--uninstall", "--force").out
    assert not world.processes("cat") and os.listdir(checkout / "state") == [".lock"]


@pytest.fixture
def upstream(world, checkout):
    """Commits files in a repository that the checkout pulls from, which has fetched them."""
    git(world, "clone", "-q", checkout, origin := world.root / "origin")
    git(world, "remote", "add", "origin", origin)
    git(world, "fetch", "-q")
    git(world, "branch", "-q", "-u", "origin/main")

    def commit(files):
        for name, text in files.items():
            with open(origin / name, "a") as file:
                file.write(text)
        git(world, "commit", "-qam", "an update", cwd=origin)
        git(world, "fetch", "-q")

    init(world)
    return commit


def test_an_update_of_other_files_leaves_it_standing(world, upstream):
    upstream({"AGENTS.md": "More.\n"})
    git(world, "pull", "-q", "--ff-only")
    assert stands(world)


@pytest.mark.real
def test_doctors_advice_gets_an_update_of_the_lock_scripts_through(world, checkout, upstream):
    upstream({"bin/fm-lock.sh": "# newer\n"})
    assert world.terminal.run("git", "pull", "--ff-only").status != 0
    follow(world, findings(world)[-1])
    assert stands(world)
    init(world, "--uninstall")
    assert (checkout / "bin/fm-lock.sh").read_text().endswith("# newer\n") and git(world, "status", "-s").silent


def test_an_update_that_needs_more_of_the_library_is_refused(world, checkout, upstream):
    upstream({"bin/fm-session-lock-lib.sh": "fm_novel() { :; }\n", "bin/fm-session-start.sh": "fm_novel\n"})
    git(world, "checkout", "bin")
    git(world, "pull", "-q", "--ff-only")
    (finding,) = findings(world)
    assert "use fm_novel, which" in finding["message"] and "fm_novel" in init(world, status=4).err
    follow(world, finding)
    assert not (checkout / ".fmlock").exists() and git(world, "status", "-s").silent


@pytest.mark.real
@pytest.mark.parametrize(
    "accident",
    [
        "git reset -q --hard",
        "git update-index --no-assume-unchanged bin/fm-lock.sh",
        "echo >> bin/fm-session-lock-lib.sh",
        "rm .fmlock/state",
        "rm -r .fmlock",
        "git clean -qxffd; mkdir state",
    ],
)
def test_doctor_names_what_was_undone_and_init_repairs_it(world, checkout, accident):
    (checkout / "state").mkdir()
    before = everything(world)
    init(world)
    assert world.terminal.run("sh", "-c", accident).status == 0
    (finding,) = findings(world)
    assert finding["level"] == "problem" and "no longer stands" in finding["message"]
    follow(world, finding)
    assert stands(world)
    assert world.terminal.fmlock("init", "--uninstall").status == 0
    assert everything(world) == before


def test_a_session_start_says_when_git_has_put_their_scripts_back(world, checkout):
    init(world)
    owner = world.claude()
    assert not owner.begin().notice
    git(world, "reset", "-q", "--hard")
    assert "fmlock init --firstmate" in owner.begin("clear").notice


@pytest.mark.real
@pytest.mark.parametrize("drop_in", [shutil.copy, os.symlink])
def test_launchers_that_were_put_in_by_hand_are_named_and_left_alone(world, checkout, drop_in):
    name = "bin/fm-lock.sh" if drop_in is os.symlink else "bin/fm-claude-stop-autoarm.sh"
    (checkout / name).unlink()
    drop_in(shutil.copy(CHECKOUT / name, world.root), checkout / name)
    before = everything(world)
    refused = init(world, status=4)
    assert everything(world) == before
    follow(world, {"fix": refused.err})
    init(world)


def test_what_it_cannot_use_changes_nothing(world, checkout):
    before = everything(world)
    (checkout / ".git/index.lock").touch()
    assert "git refuses" in init(world, status=4).err and everything(world) == before
    (checkout / ".git/index.lock").unlink()
    (checkout / ".claude").symlink_to("/proc/nowhere")
    assert "/proc" in init(world, status=4).err
    (checkout / ".claude").unlink()
    assert everything(world) == before
    assert "not a firstmate checkout" in init(world, world.user, status=2).err and not os.listdir(world.user)
    init(world)
    (checkout / ".fmlock/firstmate.json").write_text(json.dumps({"scripts": 1}))
    assert "firstmate.json" in init(world, "--uninstall", status=4).err
    assert "firstmate.json" in findings(world)[0]["message"]


def test_without_git_the_receipt_keeps_their_scripts(world, checkout):
    shutil.rmtree(checkout / ".git")
    init(world)
    init(world, "--uninstall")
    assert {name: (checkout / name).read_text() for name in FILES} == FILES
