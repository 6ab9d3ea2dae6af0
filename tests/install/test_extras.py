"""`bin/fmlock` fetches the MCP SDK only for the commands that need it."""

import os
import subprocess

import pytest

from tests.support.world import CHECKOUT


@pytest.fixture
def fetched(tmp_path):
    """The extras that the command would install in a ready environment, or None if it would install nothing."""
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/python").write_text('#!/bin/sh\n[ "$1" != -I ] || printf %s "$4" > "$3/fetched"\n')
    (tmp_path / "bin/python").chmod(0o755)
    (tmp_path / "ready").touch()

    def fetched(command):
        env = {**os.environ, "FMLOCK_VENV": str(tmp_path), "FMLOCK_PYTHON": str(tmp_path / "bin/python")}
        subprocess.run([CHECKOUT / "bin/fmlock", *command.split()], env=env, check=True)
        return (tmp_path / "fetched").read_text() if (tmp_path / "fetched").exists() else None

    return fetched


@pytest.mark.parametrize("command", ["mcp", "--home a mcp", "mcp --home=a", "init --mcp", "--json init . --mcp --user"])
def test_the_server_and_its_registration_fetch_the_sdk(fetched, command):
    assert fetched(command) == "mcp"


@pytest.mark.parametrize(
    "command",
    ["", "status", "init mcp", "--home mcp check", "run -- mcp", "exec -- x init --mcp", "init --mcp --uninstall"],
)
def test_nothing_else_does(fetched, command):
    assert fetched(command) is None


def test_a_new_environment_is_made_without_it(fetched, tmp_path):
    (tmp_path / "ready").unlink()
    assert fetched("init") == ""


def test_an_environment_that_has_it_already_needs_no_index(fetched, tmp_path):
    (tmp_path / "lib/python3.11/site-packages/mcp-2.4.1.dist-info").mkdir(parents=True)
    assert fetched("mcp") is None
