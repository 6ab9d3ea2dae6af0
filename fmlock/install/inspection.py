"""Are the hooks registered, current and able to run? For `doctor`."""

import os
from collections.abc import Iterator

from fmlock import agents
from fmlock.agents.base import Harness
from fmlock.agents.setup import Approval, Hooks, Plugin, Registration, Site, TomlServer, own_hooks
from fmlock.core.findings import Finding
from fmlock.core.registration import LAUNCHER
from fmlock.errors import FmlockError
from fmlock.git.worktrees import same_folder_in_main
from fmlock.install import changes, git_findings, installation, launcher, survey, toml_server
from fmlock.install.installation import THIS, named_in
from fmlock.install.json_text import JsonText
from fmlock.install.merging import merge
from fmlock.install.plan import is_wanted
from fmlock.system import quoting
from fmlock.system.machine import System


def inspect(system: System, home_path: str) -> list[Finding]:
    """Findings on each agent's registration for this home, on the launcher, and on this installation."""
    main = same_folder_in_main(system, home_path)
    worktree, probe = survey.checkout_of(system, home_path), survey.probe(system)
    sites = [survey.site_of(system, home_path, worktree, user=user) for user in (False, True)]
    in_main = survey.site_of(system, main, survey.checkout_of(system, main), user=False) if main != home_path else None
    findings, any_server, uses_launcher = list[Finding](), False, False
    for harness in agents.supported():
        found = list(filter(None, (survey.registered(system, harness, site) for site in sites)))
        if not found and in_main and (site := survey.registered(system, harness, in_main)):
            if harness.finds_main_hooks:
                found.append(site)
            findings += git_findings.unseen_in_worktrees(system, harness, site)
        for site in found:
            findings += [*_check_registration(system, harness, site), *harness.advice(site, probe)]
            any_server |= site.mcp
            texts = (survey.text_of(system, entry.file) for entry in harness.entries(site))
            uses_launcher |= any(LAUNCHER in text for text in texts)
        if harness.plugin_removal_command(sites[0], probe):
            findings.append(Finding("ok", f"{harness.title} hooks", "the plugin is turned on"))
            findings += harness.advice(sites[0], probe)
            uses_launcher = True
    if uses_launcher:
        findings.append(_check_launcher(system))
    if findings:
        findings += git_findings.refused(system, home_path)
    else:
        init = quoting.join(["fmlock", "init", home_path])
        fix = f"Run `{init}`, with `--agent NAME` for any but {agents.DEFAULT.title}."
        findings.append(Finding("problem", "hooks", "no agent has fmlock's hooks for this project", fix))
    return list(dict.fromkeys(findings + installation.shortcomings(mcp=any_server)))


def _check_launcher(system: System) -> Finding:
    """A finding on whether the launcher is there, is current, and runs this installation."""
    path, fix = launcher.path(system.environ), "Run `fmlock init --repair`."
    text = survey.text_of(system, path)
    if not ((named := launcher.installation(system.environ)) and os.access(launcher.program(system.environ), os.X_OK)):
        return Finding("problem", "launcher", f"{path} is missing or damaged, so sessions are not guarded", fix)
    if named.missing:
        return Finding("problem", "launcher", f"it points at {named.missing}, which is gone", fix)
    if named != THIS:
        return Finding("warning", "launcher", f"it runs another installation, at {named.folder}", fix)
    if text != launcher.text(system.environ):
        return Finding("warning", "launcher", f"{path} is outdated or was edited", fix)
    return Finding("ok", "launcher", f"{path} runs this installation")


def _check_registration(system: System, harness: Harness, site: Site) -> Iterator[Finding]:
    """Findings on whether each of an agent's entries at this site is as `init` would write it."""
    for entry in filter(is_wanted, harness.entries(site)):
        is_teams = survey.is_teams(entry, site)
        scope = ["--team"] if is_teams else ["--user"] if site.user else []
        fix = f"Run `{quoting.join(['fmlock', 'init', site.project, *scope, '--agent', harness.name])}`."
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
            if site.is_tracked(entry.file) and not is_teams:
                yield git_findings.tracked(harness, site, entry.file)
            elif not isinstance(entry, Approval):
                yield Finding("ok", subject, f"registered in {entry.file}")
            continue
        named = sorted(named_in(text or ""))
        if gone := [each.missing for each in named if each.missing]:
            yield Finding("problem", subject, f"{entry.file} points at {gone[0]}, which is gone", fix)
        elif lacking := _missing_part(system, entry, text or ""):
            yield Finding("problem", subject, f"{entry.file} lacks {lacking}", fix)
        elif others := [each for each in named if each != THIS]:
            yield Finding("warning", subject, f"{entry.file} runs another installation, at {others[0].folder}", fix)
        elif named and site.launcher:
            yield Finding("warning", subject, f"{entry.file} names this installation, and fails if that moves", fix)
        else:
            yield Finding("warning", subject, f"what {entry.file} registers is outdated or was edited", fix)


def _missing_part(system: System, entry: Registration, text: str) -> str:
    """Words for what the entry's file lacks of it, or "" if no required part is missing."""
    if not survey.is_present(system, entry):
        return "the server's approval" if isinstance(entry, Approval) else "fmlock's entries"
    if not isinstance(entry, Hooks):
        return ""
    found = [event for event, _, _ in own_hooks(JsonText(text, comments=True).data)]
    wanted = [event for event, _, _ in own_hooks({"hooks": entry.events})]
    needed = [event for event in entry.events if event not in entry.optional]
    short = [event for event in needed if found.count(event) < wanted.count(event)]
    return f"fmlock's hooks for {', '.join(short)}" if short else ""
