"""APFS takes several spellings for one name, fsync does not reach the disk, and /tmp and /var are links."""

import errno
import os
import shutil
import unicodedata
from pathlib import Path

import pytest

from tests.support import eventually
from tests.support.commands import add_project, add_worktree, git, make_repository
from tests.system import waiter_contract

pytestmark = [pytest.mark.real, pytest.mark.slow]

COMPOSED, DECOMPOSED = (unicodedata.normalize(form, "café") for form in ("NFC", "NFD"))
SPELLINGS = [(COMPOSED, DECOMPOSED), (DECOMPOSED, COMPOSED), (COMPOSED, "CAFÉ")]


@pytest.mark.parametrize(("on_disk", "typed"), SPELLINGS)
def test_a_reader_is_denied_under_every_spelling_of_the_project(mac, on_disk, typed):
    folder = add_project(mac.world, f"above/{on_disk}")
    mac.owner(folder=folder)
    reader, path = mac.session(), mac.world.root / "ABOVE" / typed
    reader.puppet.at(folder)
    answers = [reader.write(path / "new.txt"), reader.bash(f"rm -r {path}"), reader.bash(f"rm -r {path.parent}")]
    assert [each.decision for each in answers] == ["deny"] * 3


@pytest.mark.parametrize(("on_disk", "typed"), SPELLINGS)
def test_an_owner_is_denied_under_every_spelling_of_anothers_worktree(mac, on_disk, typed):
    make_repository(mac.world)
    mac.owner(folder=add_worktree(mac.world, on_disk, "-b", "side"))
    owner = mac.owner()
    answers = [owner.write(f"{typed}/a"), owner.bash(f"touch {typed}/a"), owner.bash(f"rm -r {typed}")]
    assert [each.decision for each in answers] == ["deny"] * 3


def test_one_folder_is_one_project_however_it_is_reached(mac):
    folder = add_project(mac.world, f"private/{COMPOSED}")
    (mac.world.root / "tmp").symlink_to("private")
    owner, other = mac.owner(folder=folder), mac.world.root / "tmp" / DECOMPOSED.upper()
    assert owner.hook("pre-tool", tool_name="Write", tool_input={"file_path": f"{other}/a"}, cwd=str(other)).silent
    assert owner.fmlock("check", "--home", other).status == 0
    code = "import fmlock, sys; print(fmlock.find_project(sys.argv[1]).path)"
    assert owner.python(code, other).out == f"{folder}\n"


def test_init_finds_its_files_in_the_checkout_under_another_spelling(mac):
    make_repository(mac.world, folder := add_project(mac.world, DECOMPOSED))
    assert mac.terminal.fmlock("init", mac.world.root / COMPOSED.upper(), "--json").json["home"] == str(folder)
    assert git(mac.world, "status", "--porcelain", "--", ".claude", cwd=folder).out == ""


def test_a_commit_reaches_the_disk_itself(mac):
    mac.owner()
    state = mac.world.state
    assert {f"F_FULLFSYNC {state.binding}.tmp", f"F_FULLFSYNC {state.root}"} <= set(mac.syncs)
    assert not any(each.startswith("fsync") for each in mac.syncs)


def test_a_volume_that_cannot_do_that_gets_fsync_and_a_failing_one_an_error(mac):
    session = mac.session()
    mac.change(full_sync_error=errno.EIO)
    assert "Input/output error" in session.fmlock("acquire").err and mac.world.lock_pid is None
    mac.change(full_sync_error=errno.ENOTSUP)
    assert session.fmlock("acquire").status == 0 and f"fsync {mac.world.state.binding}.tmp" in mac.syncs


def test_the_keeper_needs_no_thread_and_hears_of_a_wipe_and_of_its_owners_end(mac):
    owner, world = mac.owner(), mac.world
    (keeper,) = mac.processes("_keeper")
    eventually(lambda: len(keeper.open_files()) > 4)
    assert keeper.num_threads() == 1
    shutil.rmtree(world.home / ".fmlock")
    eventually(lambda: world.lock_pid == owner.pid and os.path.exists(world.state.keeper))
    owner.puppet.kill()
    eventually(lambda: not mac.processes("_keeper"))


WAITS = """
import os, sys, time
from fmlock.system.darwin_waiting import DarwinWaiter

def append(path):
    with open(path, "a") as file:
        file.write("x")

os.mkdir("watched")
waiter = DarwinWaiter(["watched"], bool)
waiter.watch_file(os.path.abspath("later"))
steps = [(append, "watched/a"), (append, "watched/a"), (append, "later"), (append, "later"), (os.remove, "later")]
for act, path in steps:
    waiter.wait(0)
    act(path)
    waiter.wait(float("inf"))
for number in range(300):
    append(f"watched/{number}")
waiter.wait(0)
waiter.wait(float("inf"))  # with more files than it can watch, it returns unasked
print(len(os.listdir("/dev/fd")) < 256)
"""


def test_the_waiter_hears_of_new_files_and_of_appends_to_them(mac):
    assert mac.terminal.python(WAITS).out == "True\n"


@pytest.mark.parametrize("check", waiter_contract.CHECKS)
def test_the_waiter_keeps_the_contract(mac, check):
    script = f"{Path(waiter_contract.__file__).read_text()}\nfrom fmlock.system.waiting import open_waiter\n"
    result = mac.terminal.python(f"{script}run({check.__name__}, open_waiter, Path.cwd())\nprint('kept')")
    assert result.out == "kept\n", result


REFUSED = """
import os
from fmlock.system.darwin_waiting import DarwinWaiter

asked = []

class Refused(DarwinWaiter):
    def _listen(self, *request):
        asked.append(request)
        raise OSError("no memory for the event")

os.mkdir("watched")
waiter = Refused(["watched"], bool)
before = os.listdir("/dev/fd")
waiter.wait(0)
print(len(asked), os.listdir("/dev/fd") == before)
"""


def test_a_watch_that_the_kernel_refused_is_asked_for_again(mac):
    assert mac.terminal.python(REFUSED).out == "2 True\n"
