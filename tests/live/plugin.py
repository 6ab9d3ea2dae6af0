"""The pytest plugin outside the namespaces: skipping, running each live test inside, and the guards.

PYTEST_DONT_REWRITE: conftest.py may import it before pytest does.
"""

import collections
import functools
import json
import os
import subprocess
import sys
import tempfile

import pytest

from tests.live import namespaces, pins
from tests.live.pins import PINS, Unavailable

VERDICT_FD = "LAB_VERDICT_FD"  # Set only inside the namespaces.
TIME_LIMIT = 400  # Seconds for one test.
LAB = pytest.StashKey()


def harnesses_of(item):
    """The pins of the drivers that a test asks for."""
    agent = item.callspec.params.get("agent") if hasattr(item, "callspec") else None
    return [pin for name, pin in PINS.items() if name in item.fixturenames or name == agent]


def pytest_configure(config):
    if VERDICT_FD in os.environ:
        config.pluginmanager.import_plugin("tests.live.inside")
    elif config.getoption("--live") and not hasattr(config, "workerinput"):
        config.pluginmanager.register(Tally())


@pytest.hookimpl(wrapper=True)
def pytest_collection_modifyitems(config, items):
    for item in items:
        if item.path.parent.name == "live" and "lab" in getattr(item, "fixturenames", ()):
            item.add_marker("live")
    result = yield  # -m and -k select here, while the items are still the real tests.
    for position, item in enumerate(items):
        if not item.get_closest_marker("live") or VERDICT_FD in os.environ:
            continue
        if config.getoption("--live"):
            items[position] = LiveTest.from_parent(item.parent, name=item.name, test=item)
        else:
            item.add_marker(pytest.mark.skip(reason="runs a real agent CLI: use bin/test --live"))
    return result


@functools.cache
def _prepare(pin):
    """Return why the CLI cannot be used, or None. Tried once in each process."""
    try:
        return pin.ensure()
    except Unavailable as error:
        return str(error)


class LiveTest(pytest.Item):
    """Stands in for a test, and runs it in a second pytest inside the namespaces."""

    def __init__(self, *, test, **options):
        super().__init__(**options)
        self._test = test
        self._pins = harnesses_of(test)

    def reportinfo(self):
        return self._test.reportinfo()

    def runtest(self):
        names = ", ".join(map(str, self._pins))
        self.user_properties.append(("harnesses", [pin.name for pin in self._pins]))
        if not self._pins:
            pytest.fail("a live test must ask for a driver, or it checks no harness", pytrace=False)
        if problems := list(filter(None, map(_prepare, self._pins))):
            pytest.fail("\n".join(problems), pytrace=False)
        if missing := [name for name, path in namespaces.find_tools().items() if not path]:
            pytest.fail(f"cannot test {names} without {', '.join(missing)}", pytrace=False)
        verdict, output = self._run_inside()
        requests = verdict.get("requests", {})
        self.user_properties.append(("model_requests", requests))
        match verdict.get("outcome"):
            case "passed":
                if silent := ", ".join(str(pin) for pin in self._pins if not requests.get(pin.name)):
                    pytest.fail(f"checked nothing: {silent} never reached the mock API", pytrace=False)
                print(output)
            case "skipped":
                pytest.skip(verdict["reason"])
            case "xfailed":
                pytest.xfail(verdict["reason"])
            case "failed":
                pytest.fail(f"with {names}:\n{output}", pytrace=False)
            case _:
                pytest.fail(f"the lab for {names} did not start or did not finish:\n{output}", pytrace=False)

    def _run_inside(self):
        root = self.config.rootpath
        argv = [sys.executable, "-m", "pytest", self.nodeid, "--live", "-q", "-rP", "-p", "no:cacheprovider"]
        argv += ["--tb=short", "-o", "verbosity_assertions=2"]
        keep = [root, pins.CACHE, *filter(os.path.isabs, sys.path)]
        if firstmate := self.config.getoption("--firstmate", None):
            argv.append(f"--firstmate={firstmate}")
            keep.append(firstmate)
        with tempfile.TemporaryFile("w+") as verdict, tempfile.TemporaryFile("w+", errors="replace") as log:
            env = {
                "PATH": namespaces.search_path(),
                "HOME": str(namespaces.ROOT / "home"),
                "LANG": "C.UTF-8",
                "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
                VERDICT_FD: str(verdict.fileno()),
            }
            streams = {"stdin": subprocess.DEVNULL, "stdout": log, "stderr": log}
            try:
                subprocess.run(
                    namespaces.command(argv, keep),
                    env=env,
                    cwd=root,
                    pass_fds=[verdict.fileno()],
                    timeout=TIME_LIMIT + 60,  # The test's own alarm comes first, and explains more.
                    **streams,
                )
            except subprocess.TimeoutExpired:
                pass  # No verdict, which fails the test.
            verdict.seek(0)
            log.seek(0)
            return json.loads(verdict.read() or "{}"), log.read()


class Tally:
    """Counts what a --live run checked, and fails a run that checked nothing."""

    def __init__(self):
        self.counts = collections.defaultdict(collections.Counter)
        self.checked_nothing = False

    def pytest_runtest_logreport(self, report):
        facts = dict(report.user_properties)
        if report.when == "call":
            for name in facts.get("harnesses", ()):
                self.counts[name][report.outcome] += 1
                self.counts[name]["requests"] += facts.get("model_requests", {}).get(name, 0)

    def pytest_sessionfinish(self, session):
        ran = any(count["passed"] or count["failed"] for count in self.counts.values())
        self.checked_nothing = not ran and not session.config.getoption("--collect-only")
        if self.checked_nothing and session.exitstatus in (0, pytest.ExitCode.NO_TESTS_COLLECTED):
            session.exitstatus = pytest.ExitCode.TESTS_FAILED

    def pytest_terminal_summary(self, terminalreporter):
        terminalreporter.section("live harnesses")
        for name, pin in PINS.items():
            count = self.counts[name]
            outcomes = ", ".join(f"{count[outcome]} {outcome}" for outcome in ("passed", "failed", "skipped"))
            result = f"{outcomes}, {count['requests']} model requests" if count else "not run"
            terminalreporter.line(f"{pin}: {result}")
        if self.checked_nothing:
            terminalreporter.line("FAILED: --live checked nothing, because no live test ran", red=True)
