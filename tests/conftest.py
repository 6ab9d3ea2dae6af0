import gc
import os
import shutil
import sys
import tempfile
from pathlib import Path

import pytest

from tests.support.fake_world import FakeWorld
from tests.support.world import World, warm_puppet

pytest_plugins = ["tests.live.plugin"]

AGENT_VARIABLES = ("CLAUDE", "CODEX_", "COPILOT_", "GEMINI_", "OPENCODE", "PI_", "FM_", "FMLOCK_", "SANDBOX_RUNTIME")
RUN_GIT = ("worktrees", "landing", "install", "doctor")


def pytest_addoption(parser):
    parser.addoption("--live", action="store_true", help="run the real agent CLIs against a mock API")
    parser.addoption("--firstmate", type=os.path.abspath, help="with --live: a git checkout of the real firstmate")
    parser.addoption("--slow", action="store_true", help="also run the tests that are marked slow, as CI does")
    parser.addoption("--tours", action="store_true", help="also tour real tools, which it downloads, as CI does")
    parser.addoption("--cold", action="store_true", help="use real processes only, started afresh, as CI does")
    parser.addoption("--further", action="store_true", help="run only the cases that a bare bin/test leaves out")
    parser.addoption("--psutil", action="store_true", help="read processes through psutil rather than /proc")


def pytest_collection_modifyitems(config, items):
    """A bare `bin/test` runs one case of each test that starts many processes. Naming a path, or -k, runs them all."""
    if config.args_source == config.ArgsSource.ARGS or any(map(config.getoption, ("--slow", "keyword", "markexpr"))):
        return
    seen, further = set(), []
    for item in items:
        marks = {mark.name for mark in item.iter_markers()}
        if "slow" not in marks and (marks & {"real", "cold"} or item.path.parent.name in RUN_GIT):
            if (test := item.nodeid.partition("[")[0]) in seen:
                further.append(item)
            seen.add(test)
    if config.getoption("--further"):
        items[:] = further
    else:
        for item in further:
            item.add_marker(pytest.mark.skip("a further case: use bin/test tests"))


def pytest_runtest_setup(item):
    if item.get_closest_marker("slow") and not item.config.getoption("--slow"):
        pytest.skip("slow: use bin/test --slow")
    if item.get_closest_marker("tour") and not item.config.getoption("--tours"):
        pytest.skip("downloads real tools: use bin/test --tours")


def pytest_xdist_auto_num_workers(config):
    """Tests with real processes often wait, so spare workers keep the cores busy. Real agents get no spare."""
    if config.getoption("--live") or "PYTEST_XDIST_AUTO_NUM_WORKERS" in os.environ:
        return None
    return (os.cpu_count() or 1) + 3


@pytest.hookimpl(wrapper=True)
def pytest_collection():
    """What collection loads stays to the end, so searching it for garbage is wasted."""
    gc.disable()
    try:
        return (yield)
    finally:
        gc.freeze()
        gc.enable()


@pytest.fixture(autouse=True)
def no_outer_session(request, monkeypatch, tmp_path_factory):
    """The suite may be run by an agent in a home. Neither its variables nor its directory reach a test."""
    if request.node.get_closest_marker("live"):
        return  # the lab builds its own environment
    for name in [name for name in os.environ if name.startswith(AGENT_VARIABLES)]:
        monkeypatch.delenv(name)
    nowhere = Path(tempfile.mkdtemp(prefix="nowhere", dir=tmp_path_factory.getbasetemp()))
    request.addfinalizer(lambda: shutil.rmtree(nowhere, ignore_errors=True))
    (nowhere / ".git").touch()  # ends the search for a home
    monkeypatch.setenv("XDG_STATE_HOME", str(nowhere / "state"))
    monkeypatch.chdir(nowhere)
    if request.config.getoption("--psutil"):
        monkeypatch.setenv("FMLOCK_PROCESS_TABLE", "psutil")


@pytest.fixture
def table(request):
    """Which process table fmlock reads. A module overrides this to run on both."""
    return "psutil" if request.config.getoption("--psutil") else "proc"


@pytest.fixture(scope="session")
def warm():
    with warm_puppet() as address:
        yield address


@pytest.fixture
def world(request, tmp_path, table):
    """Fake processes, unless the test is marked `real` or `cold`, or the run asks for real ones."""
    (tmp_path / ".git").touch()
    if request.node.get_closest_marker("cold") or request.config.getoption("--cold") or sys.platform != "linux":
        world = World(tmp_path, table)
    elif request.node.get_closest_marker("real") or table != "proc":
        world = World(tmp_path, table, request.getfixturevalue("warm"))
    else:
        world = FakeWorld(tmp_path)
    yield world
    world.close()
