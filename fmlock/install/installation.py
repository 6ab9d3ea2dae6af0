"""Whether this installation of fmlock is fit to be registered."""

import importlib.util
import os
import shlex
import subprocess
import sys
from contextlib import suppress

from fmlock.core.findings import Finding
from fmlock.system.own_command import PACKAGE_PARENT

_COMPILE_SECONDS = 120


def compile_bytecode() -> list[Finding]:
    """Some installers compile nothing, and a hook that cannot write its cache would compile at every call."""
    package = os.path.join(PACKAGE_PARENT, "fmlock")
    # In a process of its own, which like a hook ignores PYTHONPYCACHEPREFIX and PYTHONOPTIMIZE.
    argv = [sys.executable, "-EPS", "-m", "compileall", "-qq", package]
    with suppress(OSError, subprocess.TimeoutExpired):
        if not subprocess.run(argv, stdin=subprocess.DEVNULL, capture_output=True, timeout=_COMPILE_SECONDS).returncode:
            return []
    fix = f"As a user who can write there, run: {shlex.join(argv)}"
    return [Finding("warning", "bytecode", f"{package} could not be compiled, so every hook starts slowly", fix)]


def shortcomings(*, mcp: bool) -> list[Finding]:
    findings = []
    if mcp and importlib.util.find_spec("mcp") is None:
        command = shlex.join([sys.executable, "-m", "pip", "install", "mcp>=2.4,<3"])
        fix = f"Install fmlock again with its extra, as `fmlock[mcp]`, or run: {command}"
        findings.append(Finding("problem", "MCP server", "it cannot start without the `mcp` package", fix))
    if f"{os.sep}archive-v0{os.sep}" in sys.prefix:
        message = "this fmlock runs from uv's cache, and its hooks stop working when that is cleaned"
        fix = "Install it with `uv tool install` or `pipx install`, and run `fmlock init` again."
        findings.append(Finding("warning", "installation", message, fix))
    return findings
