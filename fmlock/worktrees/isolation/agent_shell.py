"""What an agent's own shell has to change in a linked worktree: its ports and names, and no other checkout's programs.

Unlike a check, the shell is the agent's to use as it likes, so every other variable stays as it is. This runs before
each of its commands, often on its own earlier result and in a sandbox, so it starts no process and needs to write
nothing.
"""

import os
import sys

from fmlock.errors import StateError
from fmlock.firstmate import layout
from fmlock.git import repository, worktrees
from fmlock.git.checkout import Checkout, line_in
from fmlock.home import OWN_STATE, Home, ports
from fmlock.home.locate import is_within
from fmlock.settings import SETTINGS_BYTES
from fmlock.system.machine import System
from fmlock.worktrees.isolation import variables
from fmlock.worktrees.isolation.other_checkouts import OtherCheckouts
from fmlock.worktrees.isolation.variables import ACTIVE, PROGRAMS

Changes = dict[str, str | None]  # None unsets

# What activating an environment sets beside the variable that names it.
_SET_WITH = {
    "VIRTUAL_ENV": ("VIRTUAL_ENV_PROMPT", "POETRY_ACTIVE", "PIPENV_ACTIVE"),
    "CONDA_PREFIX": ("CONDA_DEFAULT_ENV",),
}
_NAMING_A_VENV = ("UV_PROJECT_ENVIRONMENT", "UV_PYTHON")
# An agent cannot work without these, wherever they are installed. The folder, in the git folder, has links to them.
_NEEDED, _NEEDED_FOLDER = ("fmlock", "git"), "fmlock-bin"


def changes(home: Home) -> Changes:
    """The variables that the caller's shell has to set or unset.

    Empty outside a linked worktree. Raises FmlockError.
    """
    system, checkout = home.system, Checkout.around(home.files, home.path)
    if not (checkout and checkout.is_linked and _has_worktrees(home)):
        return {}
    if checkout.linked(home.files, os.path.basename(checkout.git_dir)) != checkout:
        return {}  # a copy of a worktree, which would get the original's ports
    roots = [each.root for each in worktrees.others(system, checkout)]
    elsewhere = OtherCheckouts(home, checkout.root, roots)
    port = str(ports.of(system, checkout.git_dir))
    main = worktrees.main_root(system, checkout)
    wanted: Changes = {
        ports.VARIABLE: port,
        ports.USUAL_VARIABLE: port,
        "FMLOCK_NAME": variables.lasting_name(home.files, checkout),
        "FMLOCK_MAIN": main + home.path.removeprefix(checkout.root) if main else home.path,
        "FMLOCK_BRANCH": _branch(system, checkout) or None,
    }
    wanted |= _programs(home, checkout, elsewhere)
    return {name: value for name, value in wanted.items() if system.environ.get(name) != value}


def _has_worktrees(home: Home) -> bool:
    """A quicker `has_worktrees`: it skips the slow parsing of settings that do not mention firstmate."""
    files, named = home.files, home.system.environ.get(layout.HOME_VARIABLE)
    if home.state.root != os.path.join(home.path, OWN_STATE) or home.layout.is_beside:
        return False
    if named and files.real_path(named) == home.path:
        return False
    text = files.read_part(home.settings_file, 0, SETTINGS_BYTES, follow=True) or b""
    return b"firstmate" not in text or not home.settings.firstmate


def _branch(system: System, checkout: Checkout) -> str:
    """The checkout's branch, read without starting git where possible."""
    branch = line_in(system.files, checkout.git_dir, "HEAD").partition("ref: refs/heads/")[2]
    if branch not in ("", ".invalid"):
        return branch
    # Only git can read a reftable, and a detached head may be in the middle of a rebase.
    git = repository.Git(checkout, system.environ)
    return git.branch() or git.suspended_branch(system.files)


def _programs(home: Home, checkout: Checkout, elsewhere: OtherCheckouts) -> Changes:
    """The changes to the PATH and to the variables of the Python environment."""
    given = home.system.environ
    left_out = [each for each in variables.venvs_in(given) if variables.is_foreign(each, elsewhere)]
    found: Changes = {name: None for name in _NAMING_A_VENV if _leads_to(elsewhere, given.get(name, ""))}
    for name in ACTIVE:
        if given.get(name) in left_out or _leads_to(elsewhere, given.get(name, "")):
            found |= dict.fromkeys((name, *_SET_WITH[name]))
    before = given.get("PATH", os.defpath).split(os.pathsep)
    links = os.path.join(checkout.git_dir, _NEEDED_FOLDER)
    path = [kept for each in before if (kept := _own_entry(each, elsewhere, left_out, links)) is not None]
    # An environment that the agent has activated in this worktree stays active.
    chosen = [given.get(name, "") for name in ACTIVE if name not in found]
    own = variables.own_venv(home.path, elsewhere, left_out)
    if own and not elsewhere.holder(own) and not any(is_within(each, checkout.root) for each in chosen):
        found |= {"VIRTUAL_ENV": own, "VIRTUAL_ENV_PROMPT": None}
        path.insert(0, os.path.join(own, PROGRAMS))
    elif own and own in chosen and os.path.join(own, PROGRAMS) not in path:  # a shell's start-up files reset the PATH
        path.insert(0, os.path.join(own, PROGRAMS))
    if path == before:
        return found
    path += [_folder_with(home, program, links) for program in _lost_programs(before, path)]
    return found | {"PATH": os.pathsep.join(dict.fromkeys(path))}


def _leads_to(elsewhere: OtherCheckouts, path: str) -> bool:
    """Is this an absolute path into another checkout?"""
    return os.path.isabs(path) and bool(elsewhere.holder(path))


def _own_entry(entry: str, elsewhere: OtherCheckouts, left_out: list[str], links: str) -> str | None:
    """What takes the place of this folder on the PATH, if anything."""
    if entry == links or not os.path.isabs(entry):
        return entry
    if os.path.dirname(entry) in left_out or os.path.basename(entry) == _NEEDED_FOLDER:
        return None
    return elsewhere.moved(entry)


def _lost_programs(before: list[str], after: list[str]) -> list[str]:
    """The needed programs that only the old PATH has."""

    def find(name: str, path: list[str]) -> str:
        file = name + ".exe" if sys.platform == "win32" else name
        return next(filter(os.path.isfile, (os.path.join(each, file) for each in path if os.path.isabs(each))), "")

    return [program for name in _NEEDED if not find(name, after) and (program := find(name, before))]


def _folder_with(home: Home, program: str, links: str) -> str:
    """A folder for the end of the PATH that has this program: `links` if a link can be made, or else its own folder."""
    files, link = home.files, os.path.join(links, os.path.basename(program))
    if files.kind(link):
        return links
    try:
        files.make_directory(links, parents=False)
        files.remove(link)  # a broken link, left by a rename
        files.link(files.real_path(program), link)
    except StateError:
        return os.path.dirname(program)
    return links
