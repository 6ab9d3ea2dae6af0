"""A disk that is really full, and files that root really made."""

import os
import shlex
import shutil
import sys
import tempfile
from pathlib import Path

import pytest

from fmlock.system.files import Files
from tests.support import eventually
from tests.support.commands import make_repository
from tests.support.supervision import own_mounts, wake_of
from tests.support.world import CHECKOUT, FMLOCK

pytestmark = pytest.mark.real

USER = 54321
as_root = pytest.mark.skipif(os.geteuid() != 0, reason="needs root")


@pytest.fixture
def session(world):
    """Its project is a small file system of its own."""
    script = f'mount -t tmpfs -o size=1m none {world.home} && mkdir {world.home}/.fmlock && exec "$@"'
    return world.claude(through=("env", *own_mounts(), "sh", "-c", script, "sh"))


def shell(session, script):
    return session.run("sh", "-c", script)


def fill(session):
    assert "No space" in shell(session, "cat /dev/zero > big.bin").err


def test_a_new_session_on_a_full_disk_may_free_space_once_the_user_is_asked(world, session):
    fill(session)
    answer = session.bash("rm big.bin")
    assert answer.decision == "ask" and "No space left on device" in answer.reason
    assert shell(session, "find .fmlock -name '*.tmp' -o -name '.lock' -o -name .gitignore -empty").out == ""
    shell(session, "rm big.bin")
    assert (
        "this session owns" in session.write().context and shell(session, "cat .fmlock/state/.gitignore").out == "*\n"
    )


@pytest.mark.parametrize("armed", ["before", "while it is full"])
def test_a_watcher_outwaits_a_full_disk_and_then_wakes(world, session, armed):
    session.begin()
    shell(session, "touch .fmlock/state/job.meta; echo 'working: on it' > .fmlock/state/job.status")
    if armed == "before":
        watcher = session.start_hook("auto-arm")
        eventually(lambda: '"job"' in shell(session, "cat .fmlock/state/.record").out)
    fill(session)
    assert shell(session, "echo 'done: at last' >> .fmlock/state/job.status").status == 0
    watcher = watcher if armed == "before" else session.start_hook("auto-arm")
    shell(session, "sleep 2")  # the length of the fault
    assert not watcher.done, watcher.result()
    shell(session, "rm big.bin")
    assert "done: at last" in wake_of(watcher)


def test_a_result_that_comes_while_the_disk_is_full_is_told_afterwards(world, session):
    session.begin()
    session.fmlock("run", "--", "sh", "-c", "cat /dev/zero > big.bin; touch /proc/self/cwd/../filled; exit 3")
    eventually((world.root / "filled").exists)
    shell(session, "sleep 1; rm big.bin")
    assert "failed: exit 3" in wake_of(session.start_hook("auto-arm"))


def give_away(*folders):
    for path in (each for folder in folders for each in (folder, *folder.rglob("*"))):
        os.chown(path, USER, USER)


@as_root
@pytest.mark.parametrize("options", [(), ("--name", "x")])
def test_what_root_creates_belongs_to_the_folders_owner(world, options):
    make_repository(world)
    give_away(world.home, world.user)
    assert world.terminal.fmlock("exec", *options, "--", "true").status == 0
    session = world.owner()
    session.fmlock("run", "--", "echo", "hello")
    session.fmlock("tasks", "wait")
    paths = [*world.home.rglob("*"), *world.user.rglob("*")]
    assert world.state.mutex in map(str, paths) and [path for path in paths if path.lstat().st_uid != USER] == []


@as_root
def test_root_gives_away_no_file_that_was_there(tmp_path):
    give_away(tmp_path)
    (tmp_path / "roots").write_text("content")
    (tmp_path / "empty").touch()
    os.link(tmp_path / "empty", tmp_path / "second name")
    for name in ("roots", "second name"):
        Files().append(str(tmp_path / name), b"x")
        assert (tmp_path / name).stat().st_uid == 0


@as_root
def test_doctor_names_a_file_in_the_way_and_a_forced_release_does_not_claim_success(world, request):
    public = Path(tempfile.mkdtemp(dir="/tmp"))
    request.addfinalizer(lambda: shutil.rmtree(public))
    ((home := public / "project") / ".fmlock/state").mkdir(parents=True)
    shutil.copytree(CHECKOUT / "fmlock", public / "fmlock")  # for its data files, wherever the clone lies
    give_away(public)
    (mutex := home / ".fmlock/state/.lock.mutex").touch(0o644)
    # The interpreter and its packages may be in root's own folder, so all is loaded before the user is changed.
    code = (
        f"import sys; sys.path.insert(0, {str(public)!r})\n"
        "import os, pkgutil, importlib, fmlock, cattrs, errno, difflib, secrets, encodings.utf_16_le\n"
        "import prettytable.prettytable, wcwidth\n"
        "for each in pkgutil.walk_packages(fmlock.__path__, 'fmlock.'):\n"
        "    each.name.endswith(('__main__', 'server')) or importlib.import_module(each.name)\n"
        f"os.setuid({USER}); fmlock.launch.main()"
    )

    def as_user(*arguments):
        return world.terminal.run(sys.executable, "-c", code, *arguments, cwd=home, env={"HOME": home})

    refused = as_user("release", "--force", "--yes")
    assert refused.status == 4 and "released" not in refused.out and "fmlock doctor" in refused.err
    (finding,) = [
        each for each in as_user("doctor", "--json").json["findings"] if "another user owns" in each["message"]
    ]
    assert str(mutex) in finding["message"] and str(mutex) in world.terminal.run(FMLOCK, "doctor", cwd=home).out
    assert world.terminal.run(*shlex.split(finding["fix"].split("`")[1])[1:]).status == 0
    assert as_user("release", "--force", "--yes").status == 0
