"""Proposing a project's set-up, check and included files, from its lock files and manifests.

tools.py lists the package managers. None of them is run to find out, and a manifest's text gets into a proposed
command only as a quoted word.
"""

import os
import posixpath
import re
from collections.abc import Sequence

from attrs import frozen

from fmlock.git.repository import Git
from fmlock.recipes import local_files, node, python, shell, workspaces
from fmlock.recipes.scripts import CalledScripts
from fmlock.recipes.sources import ASIDE, Folder, Sources, table
from fmlock.recipes.tools import ECOSYSTEMS, NODE, PIP, PYTHON, RUST, UV, Ecosystem, Steps

_FILL_SUBMODULES = "git submodule update --init --recursive"
_MAKEFILES = ("GNUmakefile", "makefile", "Makefile")
_TEST_RULE = re.compile(r"(?m)^(?:[^\s:=#]+ +)*test(?: +[^\s:=#]+)* *::?(?![:=])(?: *[^\s#=][^=\n]*$|.*\n+\t)")
_MAKE_WATCHES = re.compile(r"\b(ptw|pytest-watch(er)?|watchexec|entr|cargo watch)\b|--looponfail")
# Tools that the set-up does not provide. If `make test` needs one, the ecosystem's own command is the safer check.
_MAKE_NEEDS_MORE = re.compile(r"\b(docker|docker-compose|podman|tox|nox|sudo|golangci-lint)\b|(?<![.\w])v?env/bin/")
_NO_PROJECTS = re.compile(r"(^|/)(tests?|e2e|bench(es|marks?)?|fuzz|website|scripts|tools|hack|ci|playgrounds?)/")
_DEPTH, _MOST_PROJECTS = 2, 8


@frozen(slots=False)
class Recipe:
    """A proposal for one project: its set-up, its check, and the ignored files to copy into worktrees."""

    setup: str  # a shell line, for the project's folder; empty if there is nothing sensible
    check: str
    include: tuple[str, ...]  # lines for .worktreeinclude, at the checkout's top
    sources: tuple[str, ...]  # the files that the proposal is based on, relative to the project's folder


def propose(folder: str, git: Git) -> Recipe:
    """Propose a recipe for the project in this folder of git's checkout. Raises GitRefused."""
    here = Folder(Sources(git), path_in(git, folder))
    found = _parts(here)
    setup = [shell.within(here, each, steps.setup) for _, each, steps in found]
    if here.sources.submodules and (top := Folder(here.sources, "")).has(".gitmodules"):
        top.use(".gitmodules")
        setup.insert(0, _FILL_SUBMODULES)
    checks = [(ecosystem, shell.within(here, each, steps.check)) for ecosystem, each, steps in found if steps.check]
    check = shell.line(_with_make(here, checks))
    used = tuple(here.way_to(Folder(here.sources, path)) for path in here.sources.used)
    return Recipe(shell.line(setup), check, tuple(local_files.patterns(here.path, git)), used)


def set_up_after(changed: Sequence[str], folder: str, git: Git) -> str:
    """A shell line for `folder` that installs what these manifests, named from the checkout's top, now ask for."""
    here, projects = Folder(Sources(git), path_in(git, folder)), dict[tuple[Ecosystem, str], None]()
    for path in changed:
        name, start = posixpath.basename(path), Folder(here.sources, posixpath.dirname(path))
        for ecosystem in ECOSYSTEMS:
            if re.fullmatch(ecosystem.inputs, name) or (ecosystem is PYTHON and start.path.endswith("requirements")):
                owner = next((each for each in (start, *start.above) if each.has(*ecosystem.manifests)), None)
                if owner and owner.path.isprintable():
                    top = workspaces.top_of(owner, ecosystem)
                    projects[ecosystem, top.path] = None
    folders = ((ecosystem, Folder(here.sources, path)) for ecosystem, path in projects)
    return shell.line(shell.within(here, each, _steps(each, ecosystem).setup) for ecosystem, each in folders)


def path_in(git: Git, folder: str) -> str:
    """A folder's path from the checkout's top, as git spells it. Empty for the top."""
    path = os.path.relpath(os.path.realpath(folder), os.path.realpath(git.checkout.root))
    return "" if path == os.curdir else path.replace(os.sep, "/")


def _parts(here: Folder) -> list[tuple[Ecosystem, Folder, Steps]]:
    """Each project in or just below the folder, with its ecosystem and its commands."""
    near = [path for path in here.files if path.count("/") <= _DEPTH and path.isprintable()]
    near = [path for path in near if not ASIDE.search(path) and not _NO_PROJECTS.search(path)]
    found = [(ecosystem, *part) for ecosystem in ECOSYSTEMS for part in _projects(here, ecosystem, near)]
    tools = {folder: python.tool_of(folder) for ecosystem, folder, _ in found if ecosystem is PYTHON}
    for number, (ecosystem, folder, _) in enumerate(found):
        if ecosystem is PYTHON and tools[folder] is PIP and UV in tools.values():
            found[number] = (PYTHON, folder, python.in_own_environment(folder))
    if not any(steps.setup or steps.check for _, _, steps in found) and not here.has(*PYTHON.manifests):
        return [(PYTHON, here, python.without_manifest(here))]
    return found


def _projects(here: Folder, ecosystem: Ecosystem, near: list[str]) -> list[tuple[Folder, Steps]]:
    """One ecosystem's projects: the folder's own, and any close below that it does not cover, such as `backend`."""
    own = [(here, _steps(here, ecosystem))] if here.has(*ecosystem.manifests) else []
    found, before = list(own), dict(here.sources.used)
    names = {posixpath.dirname(path) for path in near if posixpath.basename(path) in ecosystem.manifests}
    for each in map(here.at, sorted(names - {""})):
        outer = [steps for other, steps in found if not other.way_to(each).startswith("../")]
        has_lock = any(each.has(*tool.locks) for tool in ecosystem.tools)
        is_covered = any(steps.check for steps in outer) or (outer and workspaces.top_of(each, ecosystem) is not each)
        if has_lock or not is_covered:
            found.append((each, _steps(each, ecosystem)))
        if len(found) > _MOST_PROJECTS:  # a collection, of which nobody needs every part
            here.sources.used = before
            return own
    return found


def _steps(folder: Folder, ecosystem: Ecosystem) -> Steps:
    """The set-up and check commands for the project in one folder."""
    if ecosystem is PYTHON:
        return python.steps(folder)
    if ecosystem is NODE:
        return node.steps(folder)
    manifest, top = ecosystem.manifests[0], workspaces.top_of(folder, ecosystem)
    if manifest.endswith((".toml", ".json")) and folder.data(manifest) is None:
        return Steps()
    folder.use(manifest)
    setup = workspaces.install(top, tool := ecosystem.tools[0])
    suited = (each for each in ecosystem.tests if folder.matching(each.files))
    check = next((each.command for each in suited if not each.needs or folder.has(each.needs)), "")
    if check and ecosystem is RUST:
        if "workspace" in table(folder.data(manifest)):
            check += " --workspace"
        if top.has(*tool.locks):
            check += " --locked"
    return Steps((setup,) if setup else (), (check,) if check else ())


def _with_make(here: Folder, checks: list[tuple[Ecosystem, str]]) -> list[str]:
    """The check commands, with `make test` in place of those whose work it does.

    A Makefile's `test` rule is preferred as the project's own choice, unless it watches or needs more than the set-up.
    """
    usual = [command for _, command in checks]
    makefile = next(filter(here.has, _MAKEFILES), "")
    if not makefile or not _TEST_RULE.search(here.text(makefile)):
        return usual
    text = CalledScripts(here.full_path, ["make", "test"]).text
    if node.WATCHES.search(text) or _MAKE_WATCHES.search(text) or (usual and _MAKE_NEEDS_MORE.search(text)):
        return usual
    here.use(makefile)
    make = shell.with_flag("CI", "make test") if any(each is NODE for each, _ in checks) else "make test"
    if len(checks) == 1:
        return [make]
    return [make, *(command for ecosystem, command in checks if not re.search(ecosystem.runners, text))]
