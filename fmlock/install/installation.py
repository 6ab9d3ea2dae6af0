"""Installations of fmlock: which ones a file names, and whether the running one is fit to be registered."""

import importlib.util
import json
import os
import re
import shlex
import subprocess
import sys
from contextlib import suppress

from attrs import frozen

from fmlock.core.findings import Finding
from fmlock.core.registration import DIRECT_MARK
from fmlock.system import quoting
from fmlock.system.own_command import PACKAGE_PARENT

_COMPILE_SECONDS = 120
_TEXT = r'"(?:[^"\\\n]|\\.)*"'  # a string, as JSON, JavaScript and TOML write it
_WORD = r"""(?:'[^']*'|"'"|[^\s'"])+"""  # a shell word, as `quoting.quote` writes it


@frozen(slots=False, order=True)
class Installation:
    """One installed copy of fmlock: its interpreter and its folder."""

    python: str
    folder: str  # the folder that holds the package

    @property
    def missing(self) -> str:
        """The first of its files that is gone, if any."""
        paths = (self.python, os.path.join(self.folder, "fmlock", "launch.py"))
        return next((path for path in paths if os.path.isabs(path) and not os.path.exists(path)), "")


THIS = Installation(sys.executable, PACKAGE_PARENT)


def named_in(text: str) -> set[Installation]:
    """The installations whose `own_command` is in this text.

    The command may be a list or a shell line in a settings file or a plugin, or a line of a script.
    """
    if DIRECT_MARK not in text:
        return set()
    texts, found = [], set()
    for quoted in [] if text.startswith("#!") else re.findall(_TEXT, text):
        with suppress(ValueError):
            texts.append(json.loads(quoted))
    words = [each for each in texts if each != "args"]
    for python, flags, _, code, folder in zip(*(words[at:] for at in range(5)), strict=False):
        if flags == "-EPS" and DIRECT_MARK in code:
            found.add(Installation(python, folder))
    for line in (each for each in texts or [text] if DIRECT_MARK in each):
        for pair in re.findall(rf"({_WORD}) -EPS -c '[^']*' ({_WORD})", line):
            found.add(Installation(*(shlex.split(word.removeprefix("$("))[0] for word in pair)))
    return found


def compile_bytecode() -> list[Finding]:
    """Compile the package, and return a warning if that fails.

    Some installers compile nothing, and a hook that cannot write its cache would compile at every call.
    """
    package = os.path.join(PACKAGE_PARENT, "fmlock")
    # In a process of its own, which like a hook ignores PYTHONPYCACHEPREFIX and PYTHONOPTIMIZE.
    argv = [sys.executable, "-EPS", "-m", "compileall", "-qq", package]
    with suppress(OSError, subprocess.TimeoutExpired):
        if not subprocess.run(argv, stdin=subprocess.DEVNULL, capture_output=True, timeout=_COMPILE_SECONDS).returncode:
            return []
    fix = f"As a user who can write there, run: {quoting.command(argv)}"
    return [Finding("warning", "bytecode", f"{package} could not be compiled, so every hook starts slowly", fix)]


def shortcomings(*, mcp: bool) -> list[Finding]:
    """Findings on this installation: it lacks the `mcp` package although `mcp` is set, or it is in uv's cache."""
    findings = []
    if mcp and importlib.util.find_spec("mcp") is None:
        command = quoting.command([sys.executable, "-m", "pip", "install", "mcp>=2.4,<3"])
        fix = f"Install fmlock again with its extra, as `fmlock[mcp]`, or run: {command}"
        findings.append(Finding("problem", "MCP server", "it cannot start without the `mcp` package", fix))
    if f"{os.sep}archive-v0{os.sep}" in sys.prefix:
        message = "this fmlock runs from uv's cache, and its hooks stop working when that is cleaned"
        fix = "Install it with `uv tool install` or `pipx install`, and run `fmlock init` again."
        findings.append(Finding("warning", "installation", message, fix))
    return findings
