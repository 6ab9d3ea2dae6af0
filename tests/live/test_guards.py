"""The live tests cannot pass without checking something. These need no --live: their CLIs are fakes."""

import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from tests.live import namespaces
from tests.live.pins import AS_OF, PINS
from tests.support import eventually, is_gone

pytestmark = pytest.mark.slow

PI = PINS["pi"]
FAKE_PI = """#!{python}
import json, os, sys, urllib.request
if sys.argv[1] == "--version":
    sys.exit(print("{version}"))
with open(os.path.expanduser("~/.pi/agent/models.json")) as models:
    url = json.load(models)["providers"]["lab"]["baseUrl"] + "/chat/completions"
body = dict(messages=[dict(role="user", content=sys.argv[2])], tools=[dict(name="bash")])
urllib.request.urlopen(url, json.dumps(body).encode()).read()
"""
FAKE_NPM = """#!/bin/sh
[ "$3" = --ignore-scripts ] || {{ env >"{root}/environment-of-scripts"; exit; }}
echo "$6 $7" >>"{root}/installs"
mkdir -p "$5/node_modules/.bin" && cp "{pi}" "$5/node_modules/.bin/pi"
"""
# The fake pi is a Python script.
FAKE_MICROMAMBA = """#!/bin/sh
mkdir -p "$7/bin" && printf '#!/bin/sh\\nexec "$@"\\n' >"$7/bin/node" && chmod +x "$7/bin/node"
"""
CONFTEST = """
pytest_plugins = ["tests.live.plugin"]
def pytest_addoption(parser):
    parser.addoption("--live", action="store_true")
"""


class Checkout:
    """A copy of the lab in a temporary folder, with one sample test and a fake npm."""

    def __init__(self, root):
        self.root = root
        ignore = shutil.ignore_patterns("test_*", "__pycache__")
        shutil.copytree(Path(__file__).parent, root / "tests" / "live", ignore=ignore)
        (root / "tests" / "__init__.py").touch()
        (root / "tests" / "conftest.py").write_text(CONFTEST)
        (root / "pytest.ini").write_text("[pytest]\ntestpaths = tests\nmarkers = live\n")
        self.program("npm", "#!/bin/sh\necho no such package >&2\nexit 1\n")

    def program(self, name, text):
        path = self.root / "tools" / name
        path.parent.mkdir(exist_ok=True)
        path.write_text(text)
        path.chmod(0o755)
        return path

    def publish_pi(self, version=PI.version):
        pi = self.program("fake-pi", FAKE_PI.format(python=os.path.realpath(sys.executable), version=version))
        self.program("npm", FAKE_NPM.format(root=self.root, pi=pi))
        self.program("micromamba", FAKE_MICROMAMBA)

    def pytest(self, body, *args):
        sample = f"import pytest\n@pytest.mark.parametrize('n', [1, 2])\ndef test_it(pi, n):\n    {body}\n"
        (self.root / "tests" / "live" / "test_sample.py").write_text(sample)
        env = {"PATH": f"{self.root}/tools:{os.environ['PATH']}", "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
        # In the user's temp folder, this run would end by deleting all that earlier runs of the whole suite left there.
        argv = [sys.executable, "-m", "pytest", "-p", "xdist.plugin", "-rs", f"--basetemp={self.root}/tmp", *args]
        # A group of its own: a signal that escapes the lab must fail one test, not end this suite.
        done = subprocess.run(
            argv, cwd=self.root, env=env, capture_output=True, text=True, timeout=300, start_new_session=True
        )
        return done.returncode, done.stdout + done.stderr


@pytest.fixture
def checkout(tmp_path):
    return Checkout(tmp_path)


@pytest.fixture
def working(checkout):
    """A checkout whose fake pi gets as far as the namespaces."""
    if sys.platform != "linux" or not all(map(shutil.which, ["unshare", "setpriv", "git"])):
        pytest.skip("the lab needs Linux, unshare, setpriv and git")
    for name, path in namespaces.find_tools().items():
        if not path:
            if name == "ip":
                pytest.skip("the lab needs ip")
            checkout.program(name, "#!/bin/sh\nexit 1\n")  # The fake pi uses none of the others.
    probe = subprocess.run(namespaces.command(["true"], []), cwd="/", capture_output=True, text=True)
    if probe.stderr.startswith("unshare:"):
        pytest.skip(f"no namespaces for this user: {probe.stderr.strip()}")
    checkout.publish_pi()
    return checkout


def test_without_the_flag_live_tests_skip_with_a_reason(checkout):
    status, output = checkout.pytest("assert False")
    assert status == 0, output
    assert "2 skipped" in output
    assert "use bin/test --live" in output


def test_a_sample_run_keeps_its_temporary_files_to_itself(checkout):
    plain = f"def test_plain(tmp_path): assert tmp_path.is_relative_to({str(checkout.root)!r})\n"
    (checkout.root / "tests" / "test_plain.py").write_text(plain)
    status, output = checkout.pytest("pass", "-k", "test_plain")
    assert status == 0, output


def test_a_harness_that_cannot_be_installed_fails_by_name_and_version(checkout):
    status, output = checkout.pytest("pass", "--live")
    assert status == 1
    assert f"pi {PI.version} could not be installed:\nno such package" in output


def test_a_wrong_version_fails(checkout):
    checkout.publish_pi(f"{PI.version}0")
    status, output = checkout.pytest("pass", "--live")
    assert status == 1
    assert f"pi {PI.version} is pinned, but it reports '{PI.version}0'" in output


def test_install_scripts_get_a_scratch_home_and_none_of_the_callers_variables(checkout):
    checkout.publish_pi("0")
    checkout.pytest("pass", "--live")
    env = dict(line.split("=", 1) for line in (checkout.root / "environment-of-scripts").read_text().splitlines())
    assert env["HOME"] == env["TMPDIR"] and not os.path.exists(env["HOME"])
    assert "PYTEST_DISABLE_PLUGIN_AUTOLOAD" not in env


@pytest.mark.parametrize(
    "script",
    ["echo native binary missing\nexit 1", "kill 0"],
    ids=["left unusable by its install", "signals its group"],
)
def test_a_harness_that_cannot_tell_its_version_fails_by_name(checkout, script):
    checkout.publish_pi()
    checkout.program("fake-pi", f"#!/bin/sh\n{script}\n")
    status, output = checkout.pytest("pass", "--live")
    assert status == 1
    assert f"pi {PI.version} does not run" in output


@pytest.mark.parametrize("workers", ["0", "2"])
def test_a_run_that_selects_no_live_test_fails(checkout, workers):
    (checkout.root / "tests" / "test_plain.py").write_text("def test_plain(): pass\n")
    status, output = checkout.pytest("pass", "--live", "-k", "test_plain", "-n", workers)
    assert status == 1
    assert "1 passed" in output
    assert "--live checked nothing" in output
    assert f"pi {PI.version}: not run" in output


def test_a_run_in_which_every_live_test_skips_fails(working):
    status, output = working.pytest("pytest.skip('not today')", "--live", "-k", "1")
    assert status == 1
    assert "not today" in output
    assert "--live checked nothing" in output


def test_a_test_whose_harness_never_reaches_the_model_fails(working):
    status, output = working.pytest("pi.cli('--version')", "--live", "-k", "1")
    assert status == 1
    assert f"pi {PI.version} never reached the mock API" in output


def test_a_failure_inside_comes_out_with_the_conversation(working):
    status, output = working.pytest("assert len(pi.play().requests) == 7", "--live", "-k", "1")
    assert status == 1
    assert "assert 1 == 7" in output
    assert "pi < user: 'lab-script-1'" in output


def test_a_test_that_dies_inside_fails(working):
    status, output = working.pytest("pi.play(); __import__('os')._exit(0)", "--live", "-k", "1")
    assert status == 1
    assert f"the lab for pi {PI.version} did not start or did not finish" in output


def test_a_group_signal_inside_the_lab_stays_there(working):
    body = "import os, signal; pi.play(); signal.signal(signal.SIGTERM, signal.SIG_IGN); os.kill(0, signal.SIGTERM)"
    status, output = working.pytest(body, "--live", "-k", "1")
    assert status == 0, output


def test_a_program_that_signals_its_group_ends_itself_and_not_the_test(working):
    body = "pi.play(); assert pi.lab.run('sh', '-c', 'kill 0', check=False).returncode == -15"
    status, output = working.pytest(body, "--live", "-k", "1")
    assert status == 0, output


@pytest.mark.usefixtures("working")
@pytest.mark.parametrize("name", ["SIGTERM", "SIGKILL"])
def test_the_lab_ends_with_the_run_that_started_it(name):
    lab = namespaces.command(["sh", "-c", "echo ready; exec sleep 300"], [])
    run = [sys.executable, "-c", "import subprocess, sys; subprocess.run(sys.argv[1:])", *lab]
    with subprocess.Popen(run, cwd="/", stdout=subprocess.PIPE, start_new_session=True) as runner:
        assert runner.stdout.readline() == b"ready\n"
        inside = psutil.Process(runner.pid).children(recursive=True)
        os.killpg(runner.pid, signal.Signals[name])
    assert inside
    eventually(lambda: all(is_gone(each.pid) for each in inside))


def test_two_workers_install_once_and_the_summary_counts_both(working):
    status, output = working.pytest("assert pi.play().requests", "--live", "-m", "live", "-n", "2")
    assert status == 0, output
    assert f"pi {PI.version}: 2 passed, 0 failed, 0 skipped, 2 model requests" in output
    assert (working.root / "installs").read_text() == f"{PI.package}@{PI.version} --before={AS_OF}\n"
