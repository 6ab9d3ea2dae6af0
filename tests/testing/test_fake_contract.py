"""The fake system and the real one pass the same assertions."""

import os
import shutil
import signal
import subprocess
import sys

import pytest
from attrs import evolve

from fmlock.agents import caller_at
from fmlock.core.values import ALIVE, DEAD, SUSPENDED
from fmlock.errors import NotRegular, StateError, TooLarge
from fmlock.system.clock import Clock
from fmlock.system.files import Files
from fmlock.system.kernel_locks import HeldLock, KernelLocks
from fmlock.system.machine import System
from fmlock.system.spawn import Spawner
from fmlock.testing import FakeMachine, _files, _machine
from tests.support import eventually


class Fake:
    def __init__(self):
        self.me = FakeMachine().spawn("pytest")
        self.system, self.root = self.me.system, "/project/.fmlock"

    def start(self, name="sleep", inherits=None):
        if inherits is None:
            return self.me.spawn(name)
        pid = self.system.spawner.detach([name], keep=[inherits.descriptor])
        return next(each for each in self.me._machine.processes if each.pid == pid)

    def kill(self, process, zombie=False):
        process.kill(zombie=zombie)


class Real:
    def __init__(self, root):
        self.system, self.root, self.children = System({}), os.path.realpath(root), []

    def start(self, name="sleep", inherits=None):
        keep = [inherits.descriptor] if inherits else []
        child = subprocess.Popen([name, "600"], executable=shutil.which("sleep"), pass_fds=keep, env={})
        self.children.append(child)
        eventually(lambda: self.system.processes.live_process(child.pid).argv[:1] == (name,))
        return child

    def kill(self, process, zombie=False):
        process.kill()
        os.waitid(os.P_PID, process.pid, os.WEXITED | os.WNOWAIT) if zombie else process.wait()


@pytest.fixture(params=["fake", "real"])
def on(request, tmp_path):
    if request.param == "real" and sys.platform != "linux":
        pytest.skip("the fake models Linux")
    side = Fake() if request.param == "fake" else Real(tmp_path)
    side.files, side.locks, side.table = side.system.files, side.system.locks, side.system.processes
    side.a, side.b, side.c = (f"{side.root}/{name}" for name in "abc")
    yield side
    for child in getattr(side, "children", ()):
        child.kill()
        child.wait()


def reason(action, *arguments, **options):
    with pytest.raises(StateError) as caught:
        action(*arguments, **options)
    return caught.value.reason


def test_what_is_missing_reads_as_nothing(on):
    on.files.draft(on.b, b"", sync=False)
    for path in on.a, on.a + "/below", on.b + "/below":
        assert (on.files.read(path, 9), on.files.info(path), on.files.link_target(path)) == (None, None, None)
        on.files.remove(path)
        on.files.remove_directory(path)
    assert on.files.names(on.a) == []
    assert on.files.names(on.root) == ["b"]


def test_append_and_overwrite_keep_the_inode(on):
    on.files.draft(on.a, b"one", sync=True)
    inode = on.files.info(on.a).inode
    on.files.append(on.a, b" two")
    assert (on.files.read_part(on.a, 2, 3), on.files.read_end(on.a, 2)) == (b"e t", b"wo")
    assert on.files.read_part(on.a, 99, 1) == b""
    with pytest.raises(TooLarge):
        on.files.read(on.a, 6)
    on.files.overwrite(on.a, b"3")
    found = on.files.info(on.a)
    assert (on.files.read(on.a, 1), found.kind, found.size, found.inode) == (b"3", "file", 1, inode)


def test_publish_makes_a_new_inode_and_leaves_no_draft(on):
    on.files.publish(on.a, b"old")
    inode = on.files.info(on.a).inode
    on.files.draft(on.a + ".tmp", b"litter", sync=False)
    on.files.publish(on.a, b"new")
    assert (on.files.read(on.a, 9), on.files.names(on.root)) == (b"new", ["a"])
    assert on.files.info(on.a).inode != inode


def test_the_same_mistakes_fail_for_the_same_reasons(on):
    files = on.files
    files.make_directory(on.a + "/deep/er")
    files.make_directory(on.a)
    files.draft(on.b, b"", sync=False)
    assert reason(files.append, on.c + "/x", b"") == "No such file or directory"
    assert reason(files.rename, on.c, on.b) == "No such file or directory"
    assert reason(files.sync_directory, on.c) == "No such file or directory"
    assert reason(files.link, on.b, on.c + "/x") == "No such file or directory"
    assert reason(files.rename, on.b, on.a) == reason(files.remove, on.a) == "Is a directory"
    assert reason(files.rename, on.a, on.b) == reason(files.names, on.b) == "Not a directory"
    assert reason(files.append, on.b + "/x", b"") == "Not a directory"
    assert reason(files.remove_directory, on.a) == "Directory not empty"
    assert reason(files.make_directory, on.b) == "File exists"
    assert reason(files.read, on.a, 9) == reason(files.append, on.a, b"") == "not a regular file"


def test_a_final_symlink_is_followed_only_on_request(on):
    on.files.draft(on.a, b"data", sync=False)
    assert on.files.link("a", on.b)
    assert not on.files.link("c", on.b)
    assert (on.files.link_target(on.b), on.files.link_target(on.a)) == ("a", None)
    assert (on.files.info(on.b).kind, on.files.info(on.b, follow=True).kind) == ("link", "file")
    assert on.files.read(on.b, 9, follow=True) == b"data"
    for action in (lambda: on.files.read(on.b, 9), lambda: on.files.append(on.b, b""), lambda: on.locks.try_lock(on.b)):
        with pytest.raises(NotRegular):
            action()
    on.files.remove(on.b)
    assert on.files.names(on.root) == ["a"]


def test_a_symlink_on_the_way_is_followed(on):
    on.files.make_directory(on.a + "/inner")
    on.files.link(on.a + "/inner", on.b)
    on.files.draft(on.b + "/pid", b"7", sync=False)
    assert on.files.read(on.b + "/../inner/pid", 9) == b"7"
    assert on.files.real_path(on.b + "/../missing") == on.a + "/missing"
    on.files.link("c", on.c)
    assert reason(on.files.info, on.c, follow=True) == "Too many levels of symbolic links"


def test_a_lock_excludes_until_it_is_released(on):
    assert on.locks.is_held(on.a) is None
    held = on.locks.try_lock(on.a)
    assert on.locks.try_lock(on.a) is None
    assert on.locks.is_held(on.a, held.file_id()) is True
    assert on.locks.is_held(on.a, "0:0") is None
    held.release()
    assert on.locks.is_held(on.a) is False


def test_a_lock_stays_with_its_inode(on):
    held = on.locks.try_lock(on.a)
    on.files.rename(on.a, on.b)
    assert (held.guards(on.a), held.guards(on.b), on.locks.is_held(on.b)) == (False, True, True)
    on.files.remove(on.b)
    second = on.locks.try_lock(on.b)
    assert (second.guards(on.b), held.guards(on.b)) == (True, False)
    held.release()
    second.release()


@pytest.mark.parametrize("zombie", [False, True])
def test_an_inherited_lock_lasts_until_the_heir_dies(on, zombie):
    held = on.locks.try_lock(on.a)
    heir = on.start(inherits=held)
    held.hand_over()
    assert on.locks.is_held(on.a) is True
    on.kill(heir, zombie)
    assert on.locks.is_held(on.a) is False


def test_releasing_frees_the_heirs_copy_too(on):
    held = on.locks.try_lock(on.a)
    on.start(inherits=held)
    held.release()
    assert on.locks.is_held(on.a) is False


@pytest.mark.parametrize("zombie", [False, True])
def test_liveness_follows_a_process_through_its_life(on, zombie):
    child = on.start()
    ref = on.table.ref(child.pid)
    assert (on.table.liveness(ref), on.table.liveness(evolve(ref, start=ref.start + 1))) == (ALIVE, DEAD)
    on.system.spawner.signal(child.pid, signal.SIGSTOP)
    eventually(lambda: on.table.liveness(ref) == SUSPENDED)
    on.system.spawner.signal(child.pid, signal.SIGCONT)
    eventually(lambda: on.table.liveness(ref) == ALIVE)
    on.kill(child, zombie)
    assert (on.table.probe(child.pid), on.table.live_process(child.pid)) == ((DEAD, 0), None)


def test_ancestry_climbs_from_a_child_and_names_its_harness(on):
    child = on.start("claude")
    lineage = [each.pid for each in on.table.ancestry(child.pid)]
    assert lineage[:3] == [child.pid, on.system.own_pid(), on.system.parent_pid()]
    assert caller_at(on.system, child.pid, "id").anchor == on.table.ref(child.pid)


def test_sleep_moves_the_clock_and_nonces_differ(on):
    before = on.system.monotonic()
    on.system.sleep(0.01)
    assert on.system.monotonic() > before
    first, second = on.system.nonce(), on.system.nonce()
    assert int(first, 16) != int(second, 16)
    assert len(first) == 16


@pytest.mark.parametrize(
    ("real", "fake", "composites"),
    [
        (
            Files,
            _files.FakeFiles,
            {"read", "read_end", "is_spelt_so", "read_record", "kind", "draft", "publish", "append", "overwrite"}
            | {"make_directory", "rename", "touch", "link", "remove", "remove_directory", "remove_tree"}
            | {"checking_changes", "_checked"},
        ),
        (KernelLocks, _files.FakeLocks, set()),
        (HeldLock, _files.FakeHeldLock, set()),
        (Spawner, _machine.FakeSpawner, set()),
        (
            System,
            _machine.FakeSystem,
            {"timeouts", "after_output", "rename_after_output", "is_to_be_renamed"},
        ),
        (Clock, _machine.FakeSystem, {"tries", "wait_until"}),
    ],
)
def test_no_primitive_reaches_the_real_machine_through_the_fake(real, fake, composites):
    assert {name for name in vars(real) if not name.startswith("__")} - set(vars(fake)) == composites
