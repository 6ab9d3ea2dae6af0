"""`doctor` doubts an agent's untested version until a hook has fired on it."""

import json
from pathlib import Path

import pytest

from fmlock.agents import supported
from fmlock.agents.versions import version_at
from fmlock.system.files import Files
from tests.live.pins import PINS

pytestmark = pytest.mark.real


def install(world, version):
    """Of the Codex that `doctor` finds and that puppets run. Only `--version` is a script of its own."""
    (world.user / "codex").write_text(f"#!/bin/sh\necho codex-cli {version}\n")
    (world.user / "codex").chmod(0o755)
    package = Path(world.program("codex")).with_name("package.json")
    package.write_text(json.dumps({"name": "@openai/codex", "version": version}))


def doubts(world):
    env = {"PATH": f"{world.user}:{world.terminal.env['PATH']}"}
    findings = world.terminal.fmlock("doctor", "--json", env=env).json["findings"]
    return [each for each in findings if "to fire on version" in each["message"]]


def start(puppet, session="s1"):
    assert puppet.hook("session-start", "--agent", "codex", session_id=session).status == 0


def test_each_adapter_names_the_version_that_the_live_tests_pin():
    assert {each.name: each.tested_version for each in supported()} == {
        each.name: each.version for each in PINS.values()
    }


def test_each_upgrade_is_doubted_until_a_new_process_has_fired_a_hook(world):
    install(world, "9.0.0")
    assert doubts(world) == []  # it is not set up
    world.terminal.fmlock("init", "--agent=codex")
    (doubt,) = doubts(world)
    assert (doubt["level"], doubt["subject"]) == ("warning", "Codex")
    assert "9.0.0" in doubt["message"] and "Start `codex` afresh" in doubt["fix"]
    start(running := world.agent("codex"))
    assert doubts(world) == []

    install(world, "9.1.0")
    start(running, "s2")
    assert "9.1.0" in doubts(world)[0]["message"]
    start(world.agent("codex"))
    assert doubts(world) == []


def test_the_tested_version_and_an_agent_that_is_not_installed_raise_no_doubt(world):
    world.terminal.fmlock("init", "--agent=codex", "--user")
    assert doubts(world) == []
    install(world, PINS["codex"].version)
    assert doubts(world) == []
    install(world, "9.0.0")
    assert len(doubts(world)) == 1


def test_a_lone_executable_is_known_by_its_file(world):
    world.terminal.fmlock("init", "--agent=codex")
    program = Path(world.program("codex"))
    first, rest = program.read_text().split("\n", 1)
    source = f"{first}\nimport sys\nif '--version' in sys.argv: print('{{}}'); sys.exit()\n"
    program.unlink()
    program.write_text(source.format("9.0.0") + rest)
    program.chmod(0o755)
    (world.user / "codex").symlink_to(program)
    assert len(doubts(world)) == 1
    start(world.agent("codex"))
    assert doubts(world) == []
    program.write_text(source.format("10.0.0") + rest)
    assert len(doubts(world)) == 1


def test_a_session_starts_though_nothing_can_be_recorded(world):
    install(world, "9.0.0")
    (folder := world.user / ".local/state/fmlock").mkdir(parents=True)
    (folder / "hooks-seen").touch()
    assert "this session owns" in world.agent("codex").hook("session-start", "--agent", "codex", session_id="s").context


@pytest.mark.parametrize(
    ("program", "package", "version"),
    [
        ("claude/versions/2.1.9", {}, "2.1.9"),
        ("releases/1.2.3-x86_64-linux/bin/claude", {}, "1.2.3"),
        ("pkg/vendor/triple/bin/claude", {"name": "@x/claude-linux", "version": "1.2.3-linux-x64"}, "1.2.3"),
        ("pkg/bin/claude", {"name": "my-site", "version": "1.2.3"}, ""),
        ("pkg/bin/claude", {"name": "claude", "version": "../../1.2.3"}, ""),
        ("pkg/bin/claude", [], ""),
    ],
)
def test_the_version_comes_from_the_package_or_a_folders_name(tmp_path, program, package, version):
    (tmp_path / "pkg").mkdir()
    (tmp_path / "pkg/package.json").write_text(json.dumps(package))
    assert version_at(Files(), "claude", str(tmp_path / program)) == version
