"""What only pi has: trust, PowerShell, and two package names."""

import json

import pytest

from fmlock.agents import recognise
from fmlock.core.values import Process
from tests.agents.test_agents import Session


def advice(world, *options, version=""):
    env = {}
    if version:  # the old package says it on standard error
        (world.user / "pi").write_text(f"#!/bin/sh\necho {version} >&2\n")
        (world.user / "pi").chmod(0o755)
        env["PATH"] = f"{world.user}:{world.terminal.env['PATH']}"
    findings = world.terminal.fmlock("init", "--agent=pi", "--json", *options, env=env).json["findings"]
    return " ".join(each["fix"] for each in findings if each["subject"] == "pi")


@pytest.mark.parametrize(
    "script", ["@mariozechner/pi-coding-agent/dist", "@earendil-works/pi-coding-agent/dist/bundle"]
)
def test_both_packages_are_recognised(script):
    process = Process(7, 1, 1, "node", "/usr/bin/node", ("node", f"/lib/node_modules/{script}/cli.js"))
    assert recognise(process).name == "pi"


def test_powershell_and_a_file_url_are_judged(world):
    world.owner()
    reader = Session("pi", world.agent("pi"))
    assert reader.refusal("powershell", {"command": "Get-Content src\\a.txt"}) == ""
    assert "read-only" in reader.refusal("powershell", {"command": "Remove-Item a.txt"})
    assert reader.edit((world.user / "a b").as_uri()) == ""
    assert "read-only" in reader.edit(f"file://{world.root}/%70roject/a")


@pytest.mark.parametrize(
    ("saved", "default", "cure"),
    [
        ({}, None, 'and choose "Trust"'),
        ({"{root}": True, "{root}/project": None}, "never", ""),
        ({"{root}": True, "{root}/project": False}, "always", "type `/trust`"),
        ({"{root}/pro": True}, "never", "type `/trust`"),
        ({}, "always", ""),
    ],
)
def test_the_nearest_saved_decision_or_else_the_default_says_whether_it_is_trusted(world, saved, default, cure):
    (folder := world.user / ".pi/agent").mkdir(parents=True)
    (folder / "trust.json").write_text(json.dumps({key.format(root=world.root): saved[key] for key in saved}))
    (folder / "settings.json").write_text(json.dumps({"defaultProjectTrust": default}))
    found = advice(world)
    assert cure in found and bool(found) == bool(cure)


def test_the_users_extension_needs_no_trust(world):
    assert advice(world, "--user", "--mcp") == ""
    server = json.loads((world.user / ".pi/agent/mcp.json").read_text())["mcpServers"]["fmlock"]
    assert (server["args"], server["exposure"]) == (["mcp"], "direct")


def test_the_old_package_needs_no_trust_and_has_no_mcp_client(world):
    assert advice(world, version="0.73.1") == ""
    assert "@earendil-works/pi-coding-agent" in advice(world, "--mcp", version="0.73.1")
