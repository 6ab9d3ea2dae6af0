"""The examples in docs/library.md and docs/mcp.md run as written."""

import re
import sys
from pathlib import Path

import pytest

from tests.support.serving import serve

pytestmark = pytest.mark.real

DOCS = Path(__file__).parents[2] / "docs"
TEXT = (DOCS / "library.md").read_text() + (DOCS / "mcp.md").read_text()
BLOCKS = re.findall(r"^```(\w+)\n(.*?)^```", TEXT, re.MULTILINE | re.DOTALL)
FILES = {code.split()[1]: code for language, code in BLOCKS if language != "sh"}


@pytest.fixture
def project(world):
    for name, code in FILES.items():
        (world.home / name).write_text(code)
    return world.home


def test_no_example_is_without_a_test():
    assert set(FILES) == {"stamp.py", "diary.py", "test_handover.py", ".fmlock/config.toml"}


def test_the_script_writes_for_the_owner_alone(world, project):
    owner = world.claude()
    assert owner.run(sys.executable, "stamp.py").status == 0
    assert (project / "STAMP").read_text() == "built in tenure 1\n"
    (project / "STAMP").unlink()
    assert world.claude().run(sys.executable, "stamp.py").err == f"pid {owner.pid} owns the project\n"
    assert not (project / "STAMP").exists()


@pytest.mark.slow
def test_the_third_party_server_attributes_its_writes_and_the_setting_guards_it(world, project):
    world.owner()
    agent = world.claude(session="first")
    # From elsewhere, as under `uv --directory`.
    options = {"env": {"CLAUDE_PID": None, "CLAUDE_PROJECT_DIR": project}, "cwd": world.user}
    with serve(agent, sys.executable, project / "diary.py", **options) as diary:
        assert "cannot tell which session" in diary.refusal("add", text="too early")
        agent.begin()
        diary.text("add", text="one")
        agent.use_session("second")
        assert agent.hook("pre-tool", tool_name="mcp__diary__add", tool_input={}).decision == "deny"
        agent.begin("clear")
        assert agent.hook("pre-tool", tool_name="mcp__diary__add", tool_input={}).silent
        diary.text("add", text="two")
    assert (project / "diary.txt").read_text() == "first: one\nsecond: two\n"


def test_the_test_on_the_fake_machine_passes():
    names = {}
    exec(FILES["test_handover.py"], names)
    (test,) = [value for name, value in names.items() if name.startswith("test_")]
    test()


def test_the_note_commands_reach_the_owner(world):
    (commands,) = [code for language, code in BLOCKS if language == "sh" and "fmlock note" in code]
    owner = world.owner()
    assert world.claude().run("sh", "-ec", commands).status == 0
    context = owner.hook("prompt", prompt="go").context
    assert "| the flaky test is in test_io.py" in context and "| half done: see TODO.md" in context


@pytest.mark.slow
def test_the_examples_type_check_against_the_lazy_exports(tmp_path):
    from mypy import api

    (tmp_path / "stamp.py").write_text(FILES["stamp.py"] + "fmlock.misspelt\nproject.fenced('text')\n")
    config = tmp_path / "mypy.ini"
    config.write_text(f"[mypy]\nstrict = true\nmypy_path = {DOCS.parent}\nfollow_imports = silent\n")
    report = api.run(
        ["--config-file", str(config), "--cache-dir", str(tmp_path / "cache"), str(tmp_path / "stamp.py")]
    )[0]
    assert re.findall(r"error: .*\[([a-z-]+)\]", report) == ["attr-defined", "arg-type"], report
