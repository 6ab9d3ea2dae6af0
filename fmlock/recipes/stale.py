"""Saying what to run in a checkout whose manifests or lock files a landing has changed."""

import os
import re
from collections.abc import Iterable
from contextlib import suppress

from fmlock.core.text import comma_list, one_line
from fmlock.errors import GitRefused
from fmlock.git.repository import Git
from fmlock.home import Home, trust
from fmlock.recipes import ecosystems, proposing
from fmlock.recipes.scripts import shell_line
from fmlock.recipes.sources import concerns

# Test data, and prose or code that is only named like a list of requirements.
_INSTALLS_NOTHING = re.compile(r"(^|/)(_*fixtures?_*|testdata)/|(^|/)requirements.*\.(?!(txt|in|lock|ya?ml)$)\w+$")
_COMMAND_CHARACTERS = 400


def advice(home: Home, git: Git, changed: Iterable[str]) -> str:
    """Advice to reinstall the dependencies of the project in `home`, after these paths changed in git's checkout.

    Empty if none is a manifest.
    """
    manifests = [path for path in changed if ecosystems.is_manifest(path) and not _INSTALLS_NOTHING.search(path)]
    folder = proposing.path_in(git, home.path)
    if not (manifests := [path for path in manifests if concerns(path, folder)]):
        return ""
    fact = f"{comma_list(manifests, 3)} changed, so the dependencies in {one_line(home.path, 300)} may be out of date."
    home, command = home.with_fresh_settings(), ""  # the landing may have changed the settings too
    if home.settings.worktree_setup and trust.is_approved(home):
        command = shell_line(home.settings.worktree_setup).strip()
        if not _can_show_whole(command):
            return f"{fact} Run the `[worktree] setup` of {one_line(home.settings_file, 300)} there."
    else:
        with suppress(GitRefused):
            command = proposing.set_up_after(manifests, home.path, git)
    if command and _can_show_whole(command):
        return f"{fact} Run there: {command}"
    if any(os.path.lexists(os.path.join(git.checkout.root, path)) for path in manifests):
        return f"{fact} Install them again."
    return ""


def _can_show_whole(command: str) -> bool:
    """Whether the command can be shown as it is. Shortening it or joining its lines would change what it does."""
    return command.isprintable() and len(command) <= _COMMAND_CHARACTERS
