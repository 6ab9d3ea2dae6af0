"""Whatever fmlock uses of Python's or a library's insides may change or go without harm."""

import ast
import json
import sys
from types import SimpleNamespace

import pytest

from fmlock.system import psutil_table
from fmlock.system.own_command import BOOTSTRAP, PACKAGE_PARENT
from tests.support.world import CHECKOUT

# `json` is loaded first, as a later Python's would fit its own `_json`.
CHANGES = {
    "gone": "sys.modules['_json'] = None",
    "wants another option": "_json.make_scanner = lambda options: options.later_hook",
    "takes other arguments": "_json.make_scanner = lambda one, two: None",
}


@pytest.mark.real
@pytest.mark.parametrize("change", CHANGES)
def test_the_hooks_work_when_the_private_json_module_changes(world, change):
    def hook(session, name, **payload):
        command = (sys.executable, "-EPS", "-c", f"import sys, json, _json; {CHANGES[change]}; {BOOTSTRAP}")
        stdin = json.dumps({"session_id": session.session, **payload})
        return session.run(*command, PACKAGE_PARENT, "hook", name, stdin=stdin)

    owner, write = world.claude(), {"tool_name": "Write", "tool_input": {"file_path": "é"}}
    assert "this session owns" in hook(owner, "session-start").context
    assert hook(owner, "pre-tool", **write).silent
    assert "`é`" in hook(world.claude(), "pre-tool", **write).reason


@pytest.mark.parametrize(
    ("insides", "token"),
    [
        ({"_proc": SimpleNamespace(create_time=lambda monotonic: 1.5)}, 1500),
        ({"_proc": SimpleNamespace(create_time=lambda: 1.5)}, 2500),
        ({}, 2500),
    ],
)
def test_off_linux_a_start_time_falls_back_to_psutils_public_one(monkeypatch, insides, token):
    monkeypatch.setattr(psutil_table, "_LINUX", False)
    assert psutil_table._start(SimpleNamespace(create_time=lambda: 2.5, **insides)) == token


def test_no_other_private_module_is_imported():
    found = set()
    for path in (CHECKOUT / "fmlock").rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Import | ast.ImportFrom):
                names = [f"{getattr(node, 'module', '')}.{alias.name}" for alias in node.names]
                found |= {
                    (path.name, name) for name in names if "._" in f".{name}" and not name.startswith(("fmlock", "__"))
                }
    assert found == {("payload.py", "_json.make_scanner")}
