"""`fmlock doctor` finds each silent fault, gives its fix, and is quiet once it is fixed."""

import json
import os
import shutil
import signal
import sys
from pathlib import Path
from types import SimpleNamespace

import psutil
import pytest

from fmlock.core.identity import Caller
from fmlock.core.registration import LAUNCHER
from fmlock.doctor import storage
from tests.support import eventually, is_gone
from tests.support.commands import Lingering


@pytest.fixture(autouse=True)
def installed(world):
    assert world.terminal.fmlock("init", ".").status == 0


def troubles(world, caller=None, **options):
    """Every finding that is not ok, as "level subject: message FIX fix"."""
    result = (caller or world.terminal).fmlock("doctor", "--json", **options)
    found = [each for each in result.json["findings"] if each["level"] != "ok"]
    assert all(each["fix"] for each in found)
    healthy = all(each["level"] != "problem" for each in found)
    assert (result.status, result.json["healthy"]) == (0 if healthy else 1, healthy)
    return ["{level} {subject}: {message} FIX {fix}".format(**each) for each in found]


def assert_finds(world, *words, **options):
    found = troubles(world, **options)
    assert any(all(word in each for word in words) for each in found), found


def assert_no(world, *words, **options):
    assert not [each for each in troubles(world, **options) if any(word in each for word in words)]


def registration(world):
    return world.home / ".claude/settings.local.json"


def test_a_working_home_is_healthy_and_left_as_it_was(world):
    owner = world.owner()
    before = world.files()
    assert_no(world, "problem", "never seen", "keeper", "storage")
    assert_no(world, "problem", "never seen", caller=owner)
    assert world.files() == before
    text = world.terminal.fmlock("doctor").out
    assert f"pid {owner.pid}" in text and "0 problems" in text


def test_outside_a_home_it_says_so_and_makes_none(world):
    assert_finds(world, "problem home", "fmlock init", cwd=world.user)
    assert world.terminal.fmlock("doctor", "--home", world.user).status == 1
    assert not (world.user / ".fmlock").exists()


def test_missing_hooks(world):
    registration(world).unlink()
    assert_finds(world, "problem", "hooks", "fmlock init")
    assert "fix: Run `fmlock init" in world.terminal.fmlock("doctor").out


def test_a_vanished_interpreter_until_init_is_run_again(world):
    launcher = world.user / LAUNCHER
    launcher.write_text(launcher.read_text().replace(sys.executable, "/gone/bin/python"))
    assert_finds(world, "problem", "/gone/bin/python", "fmlock init")
    world.terminal.fmlock("init", ".")
    assert_no(world, "problem")


def test_outdated_hooks(world):
    settings = json.loads(registration(world).read_text())
    del settings["hooks"]["PreToolUse"][0]["hooks"][0]["onFailure"]
    registration(world).write_text(json.dumps(settings))
    assert_finds(world, "outdated", "fmlock init")


@pytest.mark.parametrize(("version", "too_old"), [("2.1.294", True), ("2.1.295", False)])
def test_a_harness_too_old_for_on_failure(world, version, too_old):
    (world.user / "claude").write_text(f"#!/bin/sh\necho '{version} (Claude Code)'\n")
    (world.user / "claude").chmod(0o755)
    found = troubles(world, env={"PATH": f"{world.user}:{world.terminal.env['PATH']}"})
    assert any("older than 2.1.295" in each for each in found) == too_old


def test_hooks_never_seen_firing(world):
    assert_finds(world, "warning hooks: never seen firing")
    session, late = world.claude(), world.claude()
    assert_finds(world, "problem hooks: never seen firing", "restart", caller=session)
    session.begin()
    assert_no(world, "never seen firing", caller=session)
    assert_finds(world, "never seen firing", f"pid {late.pid}", caller=late)


def test_a_failed_hook_until_it_next_succeeds(world):
    owner = world.owner()
    owner.hook("prompt", stdin="[1]")
    assert_finds(world, "problem hooks: the prompt hook failed", "malformed")
    owner.hook("prompt", prompt="go")
    assert_no(world, "problem")


def test_unapproved_and_faulty_settings(world):
    world.settings('[[startup]]\ncommand = ["true"]\n', trust=False)
    assert_finds(world, "problem settings: not approved", "fmlock trust")
    world.terminal.fmlock("trust", "--yes")
    assert_no(world, "problem")
    world.settings('aquire = "start"', trust=False)
    assert_finds(world, "problem settings", "aquire", "config.toml")


@pytest.mark.parametrize("fault", ["legacy", "damaged", "not a regular file"])
def test_a_bad_lock_until_its_fix_is_applied(world, fault):
    owner = world.owner()
    os.remove(world.state.sidecar)
    if fault == "legacy":
        world.end_keeper()
        os.remove(world.state.binding)
    elif fault == "damaged":
        Path(world.state.sidecar).write_text("format=1\n")
    else:
        os.mkdir(world.state.sidecar)
    (problem,) = [each for each in troubles(world) if each.startswith("problem")]
    assert fault in problem and "fmlock takeover" in problem
    assert owner.fmlock("takeover", "--yes").status == 0
    assert_no(world, "problem")


def test_a_suspended_owner_is_a_warning_and_a_dead_one_nothing(world):
    owner = world.owner()
    owner.suspend()
    assert_finds(world, "warning lock", "suspended", "`fg`")
    owner.kill()
    assert_no(world, "problem", "warning lock")


@pytest.mark.real
@pytest.mark.parametrize(
    ("flock", "finding"),
    [
        ("lambda *_: None", "do not exclude"),
        ("lambda *_: (_ for _ in ()).throw(OSError(37, 'No locks available'))", "No locks available"),
    ],
    ids=["ignored", "refused"],
)
def test_a_file_system_without_working_locks(world, flock, finding):
    (world.user / "sitecustomize.py").write_text(f"import fcntl\nfcntl.flock = {flock}\n")
    assert_finds(world, "problem storage", finding, "local disk", env={"PYTHONPATH": world.user})


@pytest.mark.real
def test_a_read_only_state_directory(world):
    world.owner()
    powerless = ("unshare", "--user") if os.geteuid() == 0 else ("env",)
    if world.terminal.run("env", *powerless, "true").status != 0:
        pytest.skip("root may write anywhere")
    os.chmod(world.state.root, 0o555)
    result = world.terminal.run(*powerless, "fmlock", "doctor")
    os.chmod(world.state.root, 0o755)
    assert result.status == 1 and "is not writable" in result.out


def test_the_fix_for_bad_storage_works(world):
    shutil.rmtree(world.state.root, ignore_errors=True)
    (world.root / "local").mkdir()
    os.symlink(world.root / "local", world.state.root)
    assert world.owner().owns and (world.root / "local/.lock").exists()
    assert_no(world, "problem")


def test_a_network_file_system_is_a_warning(world, monkeypatch):
    mounts = [
        SimpleNamespace(mountpoint=path, fstype=kind) for path, kind in (("/", "ext4"), (str(world.home), "nfs4"))
    ]
    monkeypatch.setattr(psutil, "disk_partitions", lambda all: mounts)
    (finding,) = storage.check(world.open_home(), Caller())
    assert finding.level == "warning" and "nfs4" in finding.message


def test_a_state_directory_that_cannot_be_used_stops_no_other_check(world):
    shutil.rmtree(world.state.root, ignore_errors=True)
    Path(world.state.root).touch()
    world.settings("nonsense", trust=False)
    assert_finds(world, "problem storage")
    assert_finds(world, "problem settings")


@pytest.mark.real
def test_unwatched_work_and_why_auto_arm_stood_down(world):
    owner = world.owner()
    owner.fmlock("run", "--", "sleep", "600")
    assert_finds(world, "problem work: 1 task in flight", "watcher: never seen firing", "fmlock init")
    owner.fmlock("away", "on")
    owner.hook("auto-arm")
    assert_finds(world, "warning work: away mode", "fmlock away off")
    owner.fmlock("away", "off")
    assert_finds(world, "problem work", "nobody is watching; watcher: away mode is on")
    assert_finds(world, "warning work", "end of this turn", caller=owner)
    owner.start_hook("auto-arm")
    eventually(lambda: world.status()["watched"])
    assert_no(world, " work:")
    owner.kill()
    eventually(lambda: not world.status()["watched"])
    assert_finds(world, "problem work", "no owner")


@pytest.mark.real
def test_a_dead_keeper_until_the_next_hook(world):
    owner = world.owner()
    (keeper,) = world.processes("_keeper")
    keeper.kill()
    eventually(lambda: is_gone(keeper.pid))
    assert_finds(world, "warning keeper")
    owner.write()
    assert_no(world, "keeper")


@pytest.mark.real
def test_a_notify_command_that_failed(world):
    world.settings('notify = "echo no display; exit 3"')
    owner = world.owner()
    owner.fmlock("run", "--", "sleep", "600")
    owner.kill()
    eventually(lambda: os.path.exists(world.state.hook_trace("notify")))
    assert_finds(world, "problem notify", "exit 3", "no display")
    world.settings('notify = "true"')
    assert_no(world, "problem notify")


@pytest.mark.real
def test_a_named_lock_with_a_suspended_holder(world):
    command = Lingering(world.terminal, "--name", "db").running()
    assert_no(world, "named locks")
    os.kill(command.pid, signal.SIGSTOP)
    assert_finds(world, "warning named locks: db", f"pid {command.pid}")


def test_a_result_that_the_agent_saw_in_the_foreground_is_no_unwatched_work(world):
    assert world.owner().fmlock("run", "--foreground", "--", "true").status == 0
    assert_no(world, "work")
