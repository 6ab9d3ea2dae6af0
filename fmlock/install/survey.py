"""What is registered already, and what the machine can tell about it."""

import os
import re
import shutil
import subprocess
import tomllib
from collections.abc import Mapping
from contextlib import suppress
from functools import cache, partial

from attrs import evolve

from fmlock.agents import supported
from fmlock.agents.base import Harness
from fmlock.agents.setup import (
    SERVER_NAME,
    TEAM_MARK,
    Approval,
    Hooks,
    Json,
    Plugin,
    Probe,
    Registration,
    Server,
    Site,
    TomlServer,
    is_ours,
)
from fmlock.core.findings import Finding
from fmlock.errors import FmlockError, GitRefused
from fmlock.git import worktrees
from fmlock.git.checkout import Checkout
from fmlock.git.repository import Git
from fmlock.git.worktrees import same_folder_in_main
from fmlock.home.locate import own_state
from fmlock.install import changes, launcher, team, toml_server
from fmlock.install.json_text import JsonText
from fmlock.system.machine import System

_VERSION_SECONDS = 10


def checkout_of(system: System, project: str) -> Checkout | None:
    """The git checkout around the project. None if there is none, or if git refuses to work in it."""
    checkout = Checkout.around(system.files, project)
    return None if checkout is None or refusal_of(system, checkout) else checkout


def refusal_of(system: System, checkout: Checkout) -> GitRefused | None:
    """The error with which git refuses to work in this checkout, if it does."""
    try:
        Git(checkout, system.environ).run("rev-parse")
    except GitRefused as refusal:
        return refusal
    return None


def site_of(system: System, project: str, worktree: Checkout | None, *, user: bool) -> Site:
    """The Site of a project or of the user's settings. Without `worktree`, it has no facts from git."""
    doorbell = own_state(project).doorbell
    site = Site(project, user, system.environ, os.path.relpath(doorbell, project) if user else doorbell)
    if not launcher.why_unavailable(system.environ, project):
        site = evolve(site, launcher=launcher.program(system.environ))
    if worktree is None:
        return site

    def is_tracked(path: str) -> bool:
        name = worktree.relative(path)
        return bool(name and os.path.exists(path) and Git(worktree, system.environ).run("ls-files", "--", name))

    main = worktrees.main_root(system, worktree) or worktree.root
    return evolve(site, repository=main, worktree=worktree.root, is_tracked=cache(is_tracked))


def as_team(site: Site, source: str = "") -> Site:
    """The site as `init --team` registers it, with no path of this machine in its hooks."""
    doorbell = os.path.relpath(own_state(site.project).doorbell, site.project).replace(os.sep, "/")
    return evolve(site, shared="team", doorbell=doorbell, source=source or site.source)


def is_teams(entry: Registration, site: Site) -> bool:
    """Is this entry in the committed part of a team's set-up?"""
    return bool(site.shared) and bool(entry.events if isinstance(entry, Hooks) else isinstance(entry, Plugin))


def text_of(system: System, path: str) -> str:
    """A file's text, or "" if it is missing or cannot be read."""
    with suppress(FmlockError):
        return changes.read(system.files, path).before or ""
    return ""


def is_present(system: System, entry: Registration) -> bool:
    """Does the file hold such an entry, from any installation? It need not be a valid file."""
    text = text_of(system, entry.file)
    if isinstance(entry, Approval) or not is_ours(text):
        return False
    if isinstance(entry, Plugin):
        return True
    try:
        if isinstance(entry, TomlServer):
            return toml_server.is_registered(text, entry)
        document = JsonText(text, comments=True)
    except ValueError:
        return isinstance(entry, Hooks | TomlServer)
    return is_ours(document.get((*entry.keys, SERVER_NAME) if isinstance(entry, Server) else ("hooks",)))


def registered(system: System, harness: Harness, site: Site) -> Site | None:
    """The site as it was set up, or None if the harness has nothing of fmlock's there."""
    for entry in [] if site.user else harness.entries(shared := as_team(site)):
        if is_teams(entry, shared) and TEAM_MARK in (text := text_of(system, entry.file)):
            site = as_team(site, team.source_in(text))
    present = [entry for entry in harness.entries(site) if is_present(system, entry)]
    return evolve(site, mcp=any(isinstance(each, Server | TomlServer) for each in present)) if present else None


def set_up_agents(system: System, home_path: str) -> list[Harness]:
    """The agents that have fmlock's hooks for this checkout, for its main checkout or for the user."""
    projects = dict.fromkeys((home_path, same_folder_in_main(system, home_path)))
    sites = [site_of(system, each, checkout_of(system, each), user=False) for each in projects]
    sites.append(site_of(system, home_path, None, user=True))
    return [
        harness
        for harness in supported()
        if any(registered(system, harness, site) for site in sites)
        or harness.plugin_removal_command(sites[0], probe(system))
    ]


def local_hook_files(system: System, project: str) -> list[str]:
    """The hook files that an agent started in another worktree would look for there, relative to the root."""
    if (checkout := Checkout.around(system.files, project)) is None:
        return []
    site = site_of(system, project, checkout, user=False)
    entries = [entry for harness in supported() if not harness.finds_main_hooks for entry in harness.entries(site)]
    files = (entry.file for entry in entries if isinstance(entry, Hooks | Plugin) and is_present(system, entry))
    return [name for file in dict.fromkeys(files) if (name := checkout.relative(file))]


def advice(system: System, agents: Mapping[Harness, Site]) -> list[Finding]:
    """Each agent's findings on what keeps its registered hooks from running."""
    asked = probe(system)
    return [finding for harness, site in agents.items() for finding in harness.advice(site, asked)]


def probe(system: System) -> Probe:
    """A Probe of this machine's settings files and programs."""
    return Probe(partial(_settings, system), cache(partial(_version, system)))


def _settings(system: System, path: str) -> Json:
    """A JSON or TOML file's content, or {} if it cannot be read or parsed."""
    text = text_of(system, path)
    with suppress(ValueError, RecursionError):
        return tomllib.loads(text) if path.endswith(".toml") else dict(JsonText(text, comments=True).data)
    return {}


def _version(system: System, name: str) -> tuple[int, ...]:
    """The version that `name --version` prints, or () if that fails."""
    program = shutil.which(name, path=system.environ.get("PATH", ""))
    if program is None:
        return ()
    try:
        done = subprocess.run(
            [program, "--version"],
            env=system.environ,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=_VERSION_SECONDS,
        )
    except (OSError, subprocess.TimeoutExpired):
        return ()
    # A command that fails may print another program's version, such as that of a Node which is too old for it.
    output = b"" if done.returncode else done.stdout or done.stderr
    found = re.search(rb"(\d{1,9})\.(\d{1,9})\.(\d{1,9})", output)
    return tuple(map(int, found.groups())) if found else ()
