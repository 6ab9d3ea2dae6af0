"""Which interpreter the scripts in bin/ make their environment with."""

import shlex
import subprocess
import sys

import pytest

from tests.support.world import CHECKOUT


@pytest.fixture
def install(tmp_path):
    def install(name, version):
        """A Python that reports this version, and its own path in place of making an environment."""
        path = tmp_path / name
        path.parent.mkdir(exist_ok=True)
        pretend = f'exec {shlex.quote(sys.executable)} -ISc "import sys; sys.version_info = {version}; $2"'
        path.write_text(f'#!/bin/sh\n[ "$1" != -c ] || {pretend}\necho "made by $0"\n')
        path.chmod(0o755)
        return path

    return install


def set_up(tmp_path, **env):
    env["PATH"] = f"{tmp_path}/first:{tmp_path}/absent:{tmp_path}/the last"
    script = 'root=$1; . "$root/bin/environment.sh"; ensure_environment venv dev'
    done = subprocess.run(["/bin/sh", "-c", script, "sh", CHECKOUT], env=env, capture_output=True, text=True)
    return done.returncode, done.stderr.strip()


@pytest.mark.parametrize("minor", [11, 14, 100])
def test_any_python_that_is_new_enough_is_found_on_path(tmp_path, install, minor):
    install("first/python3", (3, 9))
    install("first/python3.10", (3, 10))
    install("first/python3.12-config", (3, 12))
    python = install(f"the last/python3.{minor}", (3, minor))
    assert set_up(tmp_path) == (0, f"made by {python}")


@pytest.mark.parametrize("name", ["python3", "python"])
def test_a_python_with_no_version_in_its_name_is_found(tmp_path, install, name):
    python = install(f"the last/{name}", (3, 12))
    assert set_up(tmp_path) == (0, f"made by {python}")


def test_the_named_python_is_taken_though_its_path_has_spaces(tmp_path, install):
    install("first/python3", (3, 12))
    python = install("my tools/my python", (3, 12))
    assert set_up(tmp_path, FMLOCK_PYTHON=str(python)) == (0, f"made by {python}")


@pytest.mark.parametrize("named", [False, True])
def test_an_old_python_is_refused(tmp_path, install, named):
    old = install("first/python3.10", (3, 10))
    if named:
        install("first/python3", (3, 12))
    status, message = set_up(tmp_path, FMLOCK_PYTHON=str(old) if named else "")
    assert status == 1 and "needs Python 3.11 or later" in message
