"""Legacy, foreign, half-changed and damaged files. Nothing is lost or stolen."""

import json
import os
import shutil
from pathlib import Path

import pytest

from tests.lock.conftest import background
from tests.support import QUOTED_FMLOCK, real_if
from tests.support.namespaces import unshare


def put(path, content):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_bytes(content if isinstance(content, bytes) else content.encode())


def sidecar(session):
    return f"format=1\nkind=claude\npid={session.pid}\nsession={session.session}\n"


def lock_files(world):
    paths = (world.state.lock, world.state.sidecar, world.state.binding)
    return [Path(path).read_bytes() if os.path.isfile(path) else None for path in paths]


@pytest.mark.parametrize("form", ["{}\n", "{}", "{}\r\n", "  {} \n"])
def test_a_legacy_lock_admits_its_run_logs_it_and_is_left_as_it_is(world, form):
    owner, other = world.claude(), world.claude()
    put(world.state.lock, form.format(owner.pid))
    before = lock_files(world)
    assert owner.owns and owner.fmlock("acquire").status == 0
    refused = other.fmlock("acquire")
    assert refused.status == 1 and f"pid {owner.pid}" in refused.err
    assert lock_files(world) == before
    line = f"legacy session lock accepted: home={world.home} pid={owner.pid}"
    assert Path(world.state.legacy_log).read_text().splitlines() == [line, line]


def test_a_legacy_lock_whose_use_cannot_be_logged_is_refused(world):
    owner = world.claude()
    put(world.state.lock, f"{owner.pid}\n")
    os.mkdir(world.state.legacy_log)
    assert owner.fmlock("check").status == 4 and owner.fmlock("acquire").status == 4
    assert owner.write().decision == "deny"


def test_session_start_upgrades_its_own_legacy_lock_and_not_the_launchers(world):
    launcher = world.claude()
    session = background(world, above=launcher)
    put(world.state.lock, f"{launcher.pid}\n")
    assert "another session's process" in session.begin().context
    assert not os.path.exists(world.state.sidecar)
    assert "this session owns" in launcher.begin().context
    assert Path(world.state.sidecar).read_text() == sidecar(launcher)
    assert not session.owns


def test_a_setting_turns_the_legacy_path_off(world):
    launcher = world.claude()
    session = background(world, above=launcher)
    put(world.state.lock, f"{launcher.pid}\n")
    world.settings("legacy_locks = false", trust=False)
    refused = session.fmlock("acquire")
    assert refused.status == 1 and "legacy_locks" in refused.err
    assert not launcher.owns and not os.path.exists(world.state.legacy_log)


def test_another_programs_pid_decides_over_a_dead_owners_leftovers(world):
    world.owner().kill()
    scripted, newcomer = world.claude(), world.claude()
    put(world.state.lock, f"{scripted.pid}\n")
    assert world.status()["state"] == "legacy"
    assert newcomer.fmlock("acquire").status == 1 and scripted.owns
    scripted.kill()
    assert newcomer.fmlock("acquire").status == 0
    assert world.status()["owner"]["generation"] == 2


@pytest.mark.parametrize("with_sidecar", [False, True])
def test_a_released_owner_that_comes_back_through_another_program_is_respected(world, with_sidecar):
    owner, newcomer = world.owner(), world.claude()
    assert owner.fmlock("release").status == 0
    put(world.state.lock, f"{owner.pid}\n")
    if with_sidecar:
        put(world.state.sidecar, sidecar(owner))
    assert newcomer.fmlock("acquire").status == 1


def test_another_programs_agreeing_files_are_bound(world):
    launcher = world.claude()
    session = background(world, above=launcher)
    put(world.state.lock, f"{launcher.pid}\n")
    put(world.state.sidecar, sidecar(launcher))
    assert world.status()["state"] == "held"
    assert launcher.owns and not session.owns
    assert launcher.fmlock("acquire", "--json").json["snapshot"]["tenure"]["generation"] == 1


@pytest.mark.parametrize("behind", [("lock", "sidecar"), ("sidecar",)])
def test_files_that_still_show_the_replaced_binding_are_the_new_owners_and_roll_forward(world, behind):
    old, new = world.owner(), world.claude()
    saved = {name: Path(getattr(world.state, name)).read_bytes() for name in behind}
    assert new.fmlock("takeover", "--yes").status == 0
    for name, content in saved.items():
        put(getattr(world.state, name), content)
    assert not old.owns and old.fmlock("acquire").status == 1
    assert new.owns
    assert (world.lock_pid, Path(world.state.sidecar).read_text()) == (new.pid, sidecar(new))


def test_deleting_the_pid_file_does_not_end_a_live_tenure(world):
    owner, other = world.owner(), world.claude()
    os.unlink(world.state.lock)
    assert other.fmlock("acquire").status == 1
    assert owner.owns and world.lock_pid == owner.pid


DAMAGE = [
    ("lock", b""),
    ("lock", b"\xff\x00garbage"),
    ("lock", b"-5\n"),
    ("sidecar", b""),
    ("sidecar", b"format=1\nkind=claude\n"),
    ("sidecar", b"format=2\nkind=claude\npid=1\nsession=a\n"),
    ("binding", b""),
    ("binding", b'{"format": 1, "generation": 1, "curr'),
    ("binding", b'{"format": 1, "generation": true, "current": null}'),
    ("binding", b"[" * 9000),
]


@pytest.mark.parametrize(("name", "content"), real_if(DAMAGE, DAMAGE[0], DAMAGE[-1]), ids=lambda value: str(value)[:20])
def test_damage_is_never_owned_and_only_the_owner_or_its_death_repairs_it(world, name, content):
    owner, other = world.owner(), world.claude()
    put(getattr(world.state, name), content)
    before = lock_files(world)
    refused = other.fmlock("acquire")
    assert refused.status == 1 and "damaged" in refused.err and "fmlock takeover" in refused.err
    assert world.status()["state"] == "damaged"
    assert not owner.owns and lock_files(world) == before

    assert owner.fmlock("acquire").status == 0 and owner.owns
    assert Path(world.state.damaged_copy(Path(getattr(world.state, name)).name)).read_bytes() == content
    put(getattr(world.state, name), content)
    owner.kill()
    assert other.fmlock("acquire").status == 0
    assert world.status()["owner"]["generation"] == 3


@pytest.mark.parametrize("form", ["{}\nextra=1\n", "win:{}\n"])
def test_an_unreadable_owner_is_still_an_owner(world, form):
    world.owner().kill()
    scripted, newcomer = world.claude(), world.claude()
    put(world.state.lock, form.format(scripted.pid))
    assert newcomer.fmlock("acquire").status == 1


def test_garbage_that_names_nobody_is_not_taken_unasked(world):
    put(world.state.lock, "garbage")
    session = world.claude()
    assert session.fmlock("acquire").status == 1
    assert world.terminal.fmlock("release", "--force", "--yes").status == 0
    assert session.fmlock("acquire").status == 0


def test_files_that_name_two_live_sessions_are_damaged_and_not_legacy(world):
    owner, scripted = world.owner(), world.claude()
    put(world.state.lock, f"{scripted.pid}\n")
    assert not owner.owns and not scripted.owns
    assert owner.fmlock("acquire").status == 1


def test_a_newer_format_is_left_alone(world):
    world.owner().kill()
    put(world.state.binding, json.dumps({"format": 2}))
    refused = world.claude().fmlock("acquire")
    assert refused.status == 4 and "newer fmlock" in refused.err


@pytest.mark.parametrize("name", ["lock", "sidecar", "binding", "mutex"])
@pytest.mark.parametrize("kind", ["symlink", "dangling", "directory", "pipe", "oversized"])
def test_a_file_of_the_wrong_kind_is_an_error_and_is_left_alone(world, name, kind):
    if (name, kind) == ("mutex", "oversized"):
        name = "lock"  # the mutex's content is never read
    path, precious = Path(getattr(world.state, name)), world.root / "precious"
    path.parent.mkdir()
    precious.write_text("keep")
    {
        "symlink": lambda: path.symlink_to(precious),
        "dangling": lambda: path.symlink_to(world.root / "nothing"),
        "directory": path.mkdir,
        "pipe": lambda: os.mkfifo(path),
        "oversized": lambda: (path.touch(), os.truncate(path, 1 << 34)),
    }[kind]()
    before, session = path.lstat(), world.claude()
    refused = session.fmlock("acquire")
    assert refused.status == 4 and str(path) in refused.err
    assert session.fmlock("status").status == 0
    assert str(path) in session.begin().notice
    assert session.write().decision == "deny"
    assert session.bash("ls").silent
    assert (path.lstat().st_ino, path.lstat().st_mtime_ns) == (before.st_ino, before.st_mtime_ns)
    assert precious.read_text() == "keep" and not (world.root / "nothing").exists()


@pytest.mark.real
@pytest.mark.parametrize(("fault", "message"), [("read-only", "Read-only file system"), ("full", "No space left")])
def test_a_read_only_or_full_directory_is_an_io_error_and_not_a_verdict(world, fault, message):
    world.owner().kill()
    saved, root = shutil.copytree(world.state.root, world.root / "saved"), world.state.root
    session = world.claude(through=unshare("--mount"))
    spoil = f"mount -o remount,bind,ro {root}" if fault == "read-only" else f"! cat /dev/zero > {root}/filler"
    assert (
        session.run("sh", "-ec", f"mount -t tmpfs -o size=1m none {root}; cp -r {saved}/. {root}; {spoil}").status == 0
    )

    refused = session.fmlock("acquire")
    assert refused.status == 4 and message in refused.err
    started = session.begin()
    assert started.status == 0 and message in started.notice and "read-only" in started.context
    assert message in session.write().reason
    assert session.run("cmp", world.state.binding, saved / ".lock.binding").status == 0
    mend = f"mount -o remount,bind,rw {root}; rm -f {root}/filler; {QUOTED_FMLOCK} acquire"
    assert session.run("sh", "-ec", mend).status == 0
