"""The fast path's own system calls give what `System` gives, on which the other tests run it."""

import os
import subprocess
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fmlock.fastpath.homes import FastHomes
from fmlock.fastpath.machine import Machine
from fmlock.system.machine import System
from tests.fastpath.agreement import OnSystem
from tests.support import eventually

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="tests/macos has the Mac's")
LINKS = {"to-a": "a", "a/up": "..", "a/far": "../a/b/../../to-a/b", "broken": "nowhere/x"}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    top = tmp_path_factory.mktemp("machine").resolve()
    (top / "a/b").mkdir(parents=True)
    (top / "a/file").write_text("text")
    for name, target in (LINKS | {"a/b/absolute": top}).items():
        (top / name).symlink_to(target)
    return top


def outcome(method, *arguments):
    try:
        found = method(*arguments)
    except Exception:
        return "raises"
    return getattr(found, "__dict__", found)


@pytest.mark.parametrize("method", ["read", "names", "info", "link", "is_writable"])
def test_files(folder, method):
    for path in (f"{folder}/{name}" for name in ("a", "a/file", "a/file/below", "missing", *LINKS)):
        own, ordinary = (getattr(each, method) for each in (Machine(), OnSystem(System())))
        assert outcome(own, path) == outcome(ordinary, path), path


def test_a_folders_entries(folder):
    entries = Machine().entries(f"{folder}/a")
    assert entries == OnSystem(System()).entries(f"{folder}/a") == {"b": True, "file": False, "up": True, "far": True}


def test_processes_and_a_zombie():
    own, ordinary = Machine(), OnSystem(System())
    with subprocess.Popen(["cat", "-"], stdin=subprocess.PIPE) as child:
        eventually(lambda: own.command(child.pid)[2:] == ["cat", "-"])
        assert own.place() == ordinary.place() and own.command(child.pid) == ordinary.command(child.pid)
        assert own.process(child.pid) == ordinary.process(child.pid) and own.process(child.pid)[0] == os.getpid()
        child.kill()
        os.waitid(os.P_PID, child.pid, os.WEXITED | os.WNOWAIT)
        assert own.process(child.pid) is ordinary.process(child.pid) is None


@settings(deadline=None)
@given(st.lists(st.sampled_from(["a", "b", "file", "to-a", "up", "far", "absolute", "broken", "..", ".", "", "new"])))
def test_a_path_is_resolved_as_the_library_does(folder, parts):
    path = "/".join([str(folder), *parts[:12]])
    assert FastHomes(Machine()).real(path) == os.path.realpath(path)
