"""When Gemini CLI is given a question. Anywhere else it would wait for ever, or go on unasked."""

import json
import os

import pytest

from tests.agents.test_agents import Session

pytestmark = pytest.mark.real

UNSURE = {"tool_name": "run_shell_command", "tool_input": {"command": "./unknown-program"}}


@pytest.fixture
def reader(world):
    """Starts a Gemini of some version, whose input and output are a terminal unless `streams` moves them."""
    world.owner()
    ours, theirs = os.openpty()

    def start(*arguments, version="0.72.0", streams=""):
        package = {"name": "@google/gemini-cli", "version": version}
        with open(os.path.join(os.path.dirname(world.program("gemini")), "package.json"), "w") as file:
            json.dump(package, file)
        script = f'exec "$@" <{os.ttyname(theirs)} >{os.ttyname(theirs)} {streams}'
        return Session("gemini", world.agent("gemini", *arguments, through=("sh", "-c", script, "sh")))

    yield start
    os.close(ours)
    os.close(theirs)


@pytest.mark.parametrize("arguments", [(), ("--yolo",), ("--approval-mode", "plan", "-i", "fix it")])
def test_its_terminal_ui_asks_where_the_gate_is_unsure_and_denies_a_known_write(reader, arguments):
    session = reader(*arguments)
    answer = session.hook("pre-tool", **UNSURE).json
    assert answer["decision"] == "ask" and "read-only" in answer["systemMessage"]
    assert "read-only" in session.edit()


@pytest.mark.parametrize(
    ("arguments", "options", "env"),
    [
        (["-p", "go"], {}, {}),
        (["-yp", "go"], {}, {}),
        (["--prompt=go"], {}, {}),
        (["--acp"], {}, {}),
        ([], {"streams": "</dev/null"}, {}),
        (["go"], {"streams": ">/dev/null"}, {}),
        (["go"], {}, {"CI": "true"}),
        ([], {"version": "0.30.0"}, {}),
        ([], {"version": "unknown"}, {}),
    ],
)
def test_with_nobody_to_ask_or_a_version_that_may_not_it_denies(reader, arguments, options, env):
    assert reader(*arguments, **options).hook("pre-tool", env=env, **UNSURE).json["decision"] == "deny"


def test_it_denies_the_calls_for_which_gemini_would_skip_the_question(reader):
    session, origin = reader(), {"server_name": "fs", "tool_name": "write_file"}
    mcp = {"tool_name": "mcp_fs_write_file", "mcp_context": origin, "tool_input": {"path": "a"}}
    nested = {"tool_name": "run_shell_command", "tool_input": {"command": "./unknown-program; gemini"}}
    assert [session.hook("pre-tool", **call).json["decision"] for call in (mcp, nested)] == ["deny", "deny"]
