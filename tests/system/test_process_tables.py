"""/proc and psutil behind one interface, through the same tests."""

import os
import subprocess
import sys
import threading

import psutil
import pytest
from attrs import evolve

from fmlock.core.values import ALIVE, DEAD, SUSPENDED, UNKNOWN
from fmlock.system import processes, psutil_table
from fmlock.system.machine import System
from fmlock.system.processes import ProcTable
from fmlock.system.psutil_table import PsutilTable
from tests.support import eventually


@pytest.fixture(params=[ProcTable, PsutilTable])
def pids(request):
    return request.param()


@pytest.fixture
def child():
    with subprocess.Popen(["sleep", "600"]) as process:
        eventually(lambda: psutil.Process(process.pid).cmdline() == ["sleep", "600"])
        yield process
        process.kill()


def test_the_variable_chooses_the_table():
    assert type(System({}).processes) is ProcTable
    assert type(System({"FMLOCK_PROCESS_TABLE": "psutil"}).processes) is PsutilTable


def test_both_tables_describe_a_process_alike(child):
    assert ProcTable().live_process(child.pid) == PsutilTable().live_process(child.pid)
    assert ProcTable().ref(child.pid) == PsutilTable().ref(child.pid)


def test_ancestry_climbs_from_a_process_to_the_top(pids, child):
    chain = list(pids.ancestry(child.pid))
    assert [each.pid for each in chain] == [child.pid, *(each.pid for each in psutil.Process(child.pid).parents())]
    assert (chain[0].name, chain[0].argv) == ("sleep", ("sleep", "600"))


def test_a_process_is_alive_then_suspended_then_a_dead_zombie(pids, child):
    ref = pids.ref(child.pid)
    assert pids.liveness(ref) == ALIVE
    psutil.Process(child.pid).suspend()
    eventually(lambda: pids.liveness(ref) == SUSPENDED)
    child.kill()
    eventually(lambda: psutil.Process(child.pid).status() == psutil.STATUS_ZOMBIE)
    assert (pids.liveness(ref), pids.live_process(child.pid)) == (DEAD, None)
    child.wait()
    assert pids.liveness(ref) == DEAD


def test_a_process_whose_main_thread_exited_is_alive(pids):
    code = "import ctypes,threading,time;threading.Thread(target=time.sleep,args=(600,)).start()"
    code += ";ctypes.CDLL(None).pthread_exit(0)"
    with subprocess.Popen([sys.executable, "-c", code]) as process:
        try:
            ref = pids.ref(process.pid)
            eventually(lambda: psutil.Process(process.pid).status() == psutil.STATUS_ZOMBIE)
            assert pids.liveness(ref) == ALIVE
        finally:
            process.kill()


def test_a_reused_pid_is_dead(pids, child):
    ref = pids.ref(child.pid)
    assert pids.liveness(evolve(ref, start=ref.start - 1)) == DEAD


def test_only_an_earlier_boot_of_this_host_is_dead(pids, child):
    ref = pids.ref(child.pid)

    def elsewhere(**changes):
        return pids.liveness(evolve(ref, place=evolve(ref.place, **changes)))

    assert elsewhere(boot="earlier") == DEAD
    assert elsewhere(boot="other", host="other") == UNKNOWN
    assert elsewhere(namespace="pid:[1]") == UNKNOWN
    assert elsewhere(host="renamed") == ALIVE


@pytest.mark.parametrize("pid", [0, -1, 2**31 - 1, 2**70])
def test_an_impossible_pid_is_dead(pids, pid):
    assert (pids.probe(pid), pids.live_process(pid)) == ((DEAD, 0), None)


def test_a_thread_is_no_process(pids):
    stop = threading.Event()
    thread = threading.Thread(target=stop.wait)
    thread.start()
    try:
        assert pids.probe(thread.native_id) == (DEAD, 0)
    finally:
        stop.set()


def test_a_name_with_brackets_and_spaces_does_not_shift_the_fields(pids, tmp_path):
    (tmp_path / "a) Z 1 (b").symlink_to("/bin/sleep")
    with subprocess.Popen([tmp_path / "a) Z 1 (b", "600"]) as process:
        found = pids.live_process(process.pid)
        process.kill()
    assert (found.name, found.parent) == ("a) Z 1 (b", os.getpid())


def test_a_clock_step_changes_no_start_token(pids, child, monkeypatch):
    ref, created, booted = pids.ref(child.pid), psutil.Process(child.pid).create_time(), psutil.boot_time()
    monkeypatch.setattr(psutil._pslinux, "boot_time", lambda: booted + 86400)
    assert psutil.Process(child.pid).create_time() == pytest.approx(created + 86400)
    assert pids.liveness(ref) == ALIVE


def test_a_process_hidden_from_proc_is_unknown(pids, child, monkeypatch, tmp_path):
    ref = pids.ref(child.pid)
    monkeypatch.setattr(processes, "_read", lambda *_: b"")
    monkeypatch.setattr(psutil, "PROCFS_PATH", str(tmp_path))
    assert pids.liveness(ref) == UNKNOWN


def test_no_signal_is_sent_on_windows(child, monkeypatch):
    pids, ref = PsutilTable(), PsutilTable().ref(child.pid)
    child.kill()
    child.wait()
    monkeypatch.setattr(psutil_table, "_LINUX", False)
    monkeypatch.setattr(sys, "platform", "win32")
    monkeypatch.setattr(os, "kill", lambda *_: pytest.fail("signal 0 is Ctrl-C on Windows"))
    assert pids.liveness(ref) == DEAD
