"""Claude Code finds what `init` registers in its less usual places."""

import pytest

from tests.live.agents import OWNS


@pytest.mark.parametrize(("options", "scope"), [((), "Local"), (("--user",), "User")], ids=["local", "user"])
def test_the_mcp_server_loads_beside_a_tracked_mcp_file(lab, claude, options, scope):
    lab.write(".mcp.json", {"mcpServers": {}})
    lab.run("git", "add", ".mcp.json")
    lab.run("git", "commit", "-m", "Share servers")
    lab.fmlock("init", "--mcp", *options)
    said = claude.cli("mcp", "get", "fmlock").stdout
    assert f"Scope: {scope}" in said and "Connected" in said
    assert OWNS in claude.play().shown
    assert lab.run("git", "status", "--porcelain").stdout == ""
