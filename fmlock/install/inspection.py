"""Are the hooks registered, current and able to run? For `doctor`."""

import json
import os
import re
import shlex
import tomllib
from collections.abc import Iterator
from contextlib import suppress

from fmlock import harnesses
from fmlock.core.findings import Finding
from fmlock.errors import FmlockError
from fmlock.harnesses.base import Harness
from fmlock.harnesses.setup import (
    MARK,
    SERVER_NAME,
    Approval,
    Hooks,
    Plugin,
    Registration,
    Server,
    Site,
    TomlServer,
    own_hooks,
)
from fmlock.home.checkouts import main_of
from fmlock.install import changes, git_findings, installation, survey, toml_server
from fmlock.install.json_text import JsonText
from fmlock.install.merging import merge
from fmlock.install.plan import is_wanted
from fmlock.system import System
from fmlock.system.own_command import own_command


def inspect(system: System, home_path: str) -> list[Finding]:
    main = main_of(system.files, home_path)
    worktree, probe = survey.checkout_of(system, home_path), survey.probe(system)
    sites = [survey.site_of(system, home_path, worktree, user=user) for user in (False, True)]
    in_main = survey.site_of(system, main, survey.checkout_of(system, main), user=False) if main != home_path else None
    findings, any_server = list[Finding](), False
    for harness in survey.supported():
        found = list(filter(None, (survey.registered(system, harness, site) for site in sites)))
        if not found and in_main and (site := survey.registered(system, harness, in_main)):
            found += [site] if harness.finds_main_hooks else []
            findings += git_findings.unseen_in_worktrees(system, harness, site)
        for site in found:
            findings += [*_registration(system, harness, site), *harness.advice(site, probe)]
            any_server |= site.mcp
    findings += git_findings.refused(system, home_path) if findings else []
    if not findings:
        fix = f"Run `fmlock init {shlex.quote(home_path)}`, with `--agent NAME` for any but {harnesses.DEFAULT.title}."
        findings.append(Finding("problem", "hooks", "no agent has fmlock's hooks for this project", fix))
    return list(dict.fromkeys(findings + installation.shortcomings(mcp=any_server)))


def _registration(system: System, harness: Harness, site: Site) -> Iterator[Finding]:
    words = ["fmlock", "init", site.project, *(["--user"] if site.user else []), "--agent", harness.name]
    fix = f"Run `{shlex.join(words)}`."
    for entry in filter(is_wanted, harness.entries(site)):
        subject = f"{harness.title} {'hooks' if isinstance(entry, Hooks | Plugin) else 'MCP server'}"
        try:
            text = changes.read(system.files, entry.file).before
            text = toml_server.without_markers(text) if text and isinstance(entry, TomlServer) else text
            current = merge(text, entry, {}) == text
        except (FmlockError, ValueError) as error:
            reason = getattr(error, "reason", error)
            yield Finding("problem", subject, f"cannot use {entry.file}: {reason}", f"Correct the file. Then: {fix}")
            continue
        if current:
            if site.is_tracked(entry.file):
                yield git_findings.tracked(harness, site, entry.file)
            elif not isinstance(entry, Approval):
                yield Finding("ok", subject, f"registered in {entry.file}")
            continue
        programs = {(argv[0], argv[4]) for argv in _commands(entry, text or "") if len(argv) > 4}
        needed = [path for python, parent in programs for path in (python, os.path.join(parent, "fmlock", "launch.py"))]
        if gone := sorted(path for path in needed if os.path.isabs(path) and not os.path.exists(path)):
            yield Finding("problem", subject, f"{entry.file} points at {gone[0]}, which is gone", fix)
        elif lacking := _lacking(system, entry, text or ""):
            yield Finding("problem", subject, f"{entry.file} lacks {lacking}", fix)
        elif others := programs - {(own_command()[0], own_command()[4])}:
            yield Finding("warning", subject, f"{entry.file} runs another installation, at {min(others)[1]}", fix)
        else:
            yield Finding("warning", subject, f"what {entry.file} registers is outdated or was edited", fix)


def _lacking(system: System, entry: Registration, text: str) -> str:
    if not survey.is_present(system, entry):
        return "the server's approval" if isinstance(entry, Approval) else "fmlock's entries"
    if not isinstance(entry, Hooks):
        return ""
    found = [event for event, _, _ in own_hooks(JsonText(text, comments=True).data)]
    wanted = [event for event, _, _ in own_hooks({"hooks": entry.events})]
    needed = [event for event in entry.events if event not in entry.optional]
    short = [event for event in needed if found.count(event) < wanted.count(event)]
    return f"fmlock's hooks for {', '.join(short)}" if short else ""


def _commands(entry: Registration, text: str) -> Iterator[list[str]]:
    """The command lines that the file registers, in exec form, in shell form or as a list in a plugin."""
    with suppress(ValueError, TypeError, KeyError):
        if isinstance(entry, Hooks | Server):
            document = JsonText(text, comments=True)
            if isinstance(entry, Hooks):
                found = [document.data["hooks"][event][at]["hooks"][n] for event, at, n in own_hooks(document.data)]
            else:
                found = [document.get((*entry.keys, SERVER_NAME))]
            for each in found:
                command = each["command"]
                argv = [command, *each["args"]] if "args" in each else command
                yield shlex.split(argv) if isinstance(argv, str) else list(map(str, argv))
        elif isinstance(entry, TomlServer):
            server = tomllib.loads(text)[entry.table][SERVER_NAME]
            yield list(map(str, [server["command"], *server["args"]]))
        elif isinstance(entry, Plugin):
            yield from (json.loads(found) for found in re.findall(rf'\[".*{MARK}.*"\]', text))
