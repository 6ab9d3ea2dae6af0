"""`init --team`: registrations that can be committed, and what tells a colleague where to get fmlock."""

import json
import re
from contextlib import suppress
from importlib import metadata
from urllib.parse import urlsplit

from fmlock.core.findings import OK, WARNING, Finding
from fmlock.errors import GitRefused, Misuse
from fmlock.git.checkout import Checkout
from fmlock.git.repository import Git
from fmlock.system import quoting
from fmlock.system.machine import System
from fmlock.system.own_command import PACKAGE_PARENT

# Git keeps no empty folder, and the folder is what makes a clone a project.
SETTINGS = "# fmlock's settings for this project. This file makes every clone an fmlock project, even while empty.\n"
# A source goes unquoted into a shell line, a JSON text and a command that people type, so few characters are safe.
_SOURCE = r"\w[\w@:/.+=~%-]*"


def source_in(text: str) -> str:
    """The `pipx install` source that a team's registration names, or ""."""
    found = re.search(rf"`pipx install ({_SOURCE})`", text)
    return found[1] if found else ""


def checked(source: str) -> str:
    """Return the value of `--from`, or raise Misuse if it is unfit to be committed."""
    if source and not _can_be_committed(source):
        raise Misuse(
            "--from takes what `pipx install` does, with no path of this machine, password, space or quote",
            "Example: --from git+https://example.com/tools/fmlock.git",
        )
    return source


def _can_be_committed(source: str) -> bool:
    """Can this source be committed? It must need no quoting, and hold no credentials or local path."""
    with suppress(ValueError):
        url = urlsplit(source)
        is_secret = url.password or (url.username and "ssh" not in url.scheme)
        return bool(re.fullmatch(_SOURCE, source, re.ASCII) and not (is_secret or "file" in url.scheme))
    return False


def own_source(system: System) -> str:
    """Where this installation came from, if others can fetch it there too."""
    url, checkout = "", Checkout.around(system.files, PACKAGE_PARENT)
    with suppress(GitRefused, metadata.PackageNotFoundError, ValueError, KeyError):
        if checkout and checkout.root == PACKAGE_PARENT:
            remote = Git(checkout, system.environ).answer("remote", "get-url", "origin")
            url = "git+" + re.sub(r"^([\w.-]+@[\w.-]+):/?", r"ssh://\1/", remote)
        else:
            origin = json.loads(metadata.distribution("fmlock").read_text("direct_url.json") or "{}")
            url = ("git+" if "vcs_info" in origin else "") + origin["url"]
    return url if "://" in url and _can_be_committed(url) else ""


def to_commit(project: str, names: list[str]) -> Finding:
    """The note that tells the user which files to commit."""
    # Many a .gitignore lists an agent's folder, and another worktree's `init` may have hidden a file from them all.
    add = quoting.join(["git", "-C", project, "add", "-f", *names])
    return Finding(OK, "team", "these files hold no path of this machine", f"Commit them: `{add}`.")


def no_server(path: str, project: str, agent: str) -> Finding:
    """The warning that a team's file gets no MCP server."""
    message = "it is the team's, and so has no MCP server, which would put a path of this machine in it"
    init = quoting.join(["fmlock", "init", project, "--agent", agent, "--user", "--mcp"])
    return Finding(WARNING, path, message, f"Register that in your own settings: `{init}`.")


def no_source() -> Finding:
    """The warning that the team's hooks do not say where to install fmlock from."""
    message = "a colleague without fmlock is told to install it, but not from where"
    return Finding(WARNING, "team", message, "Run this again with `--from git+URL`.")


def kept(path: str, project: str) -> Finding:
    """The note that an uninstall left the team's hooks in place."""
    cure = f"`fmlock init {quoting.quote(project)} --team --uninstall` takes them out for everyone."
    return Finding(OK, path, "kept: these hooks are the team's", cure)
