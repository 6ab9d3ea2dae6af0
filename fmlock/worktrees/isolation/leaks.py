"""The ways by which a command could still reach another checkout's code, once its variables no longer lead there."""

import os
import re
import shutil
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

from fmlock.core.text import one_line
from fmlock.home.locate import is_within
from fmlock.recipes import ecosystems
from fmlock.recipes.scripts import read_start, words_of
from fmlock.system import folders, quoting
from fmlock.system.files import lineage
from fmlock.worktrees.isolation import pythons
from fmlock.worktrees.isolation.environment import Environment
from fmlock.worktrees.isolation.variables import PROGRAMS
from fmlock.worktrees.tree import Stopped

_CODE = re.compile(r"\.(py|[cm]?[jt]sx?|rb|php|sh|go|rs|c|cc|cpp|h|so|dylib|dll|node|jar|wasm)$")
# The files that may name where code is loaded from, beside the manifests.
_LOADERS = re.compile(r"\.env(rc|\..*)?$|pytest\.ini$|conftest\.py$|[jt]sconfig.*\.json$|config\.toml$")
# The words before a folder that make it the one to work in, or to load from.
_ENTERS = r"(\bcd|\bpushd|-C|--prefix|--project|--directory|--cwd|--rootdir|pytest|PATH)[\s=]+(\S*:)?"
_SET_UP = "Have `[worktree] setup` install or build it in the checkout where it runs"


class NotIsolated(Stopped):
    """A set-up or a check could load or change another checkout's code."""


def _holds_code(path: str) -> bool:
    return os.path.isdir(path) or os.access(path, os.X_OK) or bool(_CODE.search(path))


def _spelt_out(environment: Environment, argv: Sequence[str]) -> str:
    """The command and its scripts, with the variables that hold a path filled in, and without quotes."""
    variables = environment.variables(argv)

    def filled(found: re.Match[str]) -> str:
        value = variables.get(found[1] or found[2] or "HOME", "")
        return value if os.path.isabs(value) else found[0]

    text = re.sub(r"""["']""", "", environment.text_of(argv))
    return re.sub(r"\$+[{(](\w+)[})]|\$+(\w+)|(?<![\w/])~(?=/)", filled, text)


def require_own_venv(environment: Environment, argv: Sequence[str]) -> None:
    """Raises NotIsolated if a set-up names another checkout's Python environment.

    It may copy from another checkout, but must not install there.
    """
    for path in environment.elsewhere.paths_in(_spelt_out(environment, argv)):
        if venv := next(filter(ecosystems.is_venv, lineage(os.path.normpath(path))), None):
            hint = "Ask the user to make it a plain `pip install` or `uv sync`, which gets an environment of its own."
            raise NotIsolated(f"the set-up uses {venv}, which is another checkout's Python environment", hint)


def require_own_dependencies(environment: Environment) -> None:
    """Raises NotIsolated if a folder such as `node_modules` is a link into another checkout.

    A set-up would empty or change the folder behind the link.
    """
    elsewhere = environment.elsewhere
    links = (each for top in {environment.folder, elsewhere.own} for each in folders.entries(top) if each.is_symlink())
    for link in (each.path for each in links if ecosystems.holds_dependencies(each.path)):
        if other := elsewhere.holder(os.path.realpath(link)):
            fact = f"{link} is a link into {other}, whose dependencies the set-up would change"
            raise NotIsolated(fact, f"Remove the link: rm {quoting.quote(link)}\n")


def tied_venvs(environment: Environment) -> Iterator[str]:
    """The caller's own Python environments into which a set-up has installed this checkout, by some unseen way."""
    own = environment.elsewhere.own
    for venv in (each for each in environment.venvs if not is_within(each, own)):
        sources = (path for folder in pythons.package_folders(venv) for path in pythons.installed_from(folder))
        if any(is_within(os.path.realpath(path), own) for path in sources):
            yield venv


def copied_dependencies(environment: Environment, argv: Sequence[str]) -> list[str]:
    """The other checkouts' dependency folders that a set-up names."""
    return list(filter(ecosystems.holds_dependencies, environment.elsewhere.paths_in(_spelt_out(environment, argv))))


def require_isolated(
    environment: Environment, argv: Sequence[str], files: Iterable[os.DirEntry[str]], *, has_python: bool
) -> bool:
    """Raises NotIsolated, with the cure, if a check could load another checkout's code. Call it after the set-up.

    `files` are those of the checkout to examine. `has_python` says whether the other files include Python.
    Returns whether any file does.
    """
    variables = environment.variables(argv)
    _require_none(_in_command(environment, argv, variables["FMLOCK_MAIN"]))
    _require_none(_in_programs(environment, argv, variables))
    for entry in files:
        has_python = has_python or entry.name.endswith(".py")
        if entry.is_symlink():
            _require_none(_in_link(environment, entry.path))
        elif entry.name == "pyvenv.cfg":
            _require_none(_in_venv(environment, os.path.dirname(entry.path)))
        elif ecosystems.MANIFEST.match(entry.name) or _LOADERS.match(entry.name):
            _require_none(_in_text(environment, entry.path))
    if has_python:
        _require_none(_in_interpreters(environment, argv, variables))
    return has_python


def _require_none(routes: Iterator[tuple[str, str]]) -> None:
    """Raises NotIsolated for the first route, if any. Each is a way into another checkout, and its cure."""
    for route, cure in routes:
        raise NotIsolated(f"the check could load another checkout's code, so it was not run: {route}", cure)


def _in_command(environment: Environment, argv: Sequence[str], main: str) -> Iterator[tuple[str, str]]:
    """Yields the routes through paths that the command or its scripts name."""
    text, elsewhere = _spelt_out(environment, argv), environment.elsewhere
    for path in filter(_holds_code, elsewhere.paths_in(text)):
        is_project = os.path.normpath(path) in (elsewhere.holder(path), main)
        # A project's folder alone may be only a value to print.
        if not is_project or re.search(_ENTERS + re.escape(path) + r"(?![\w/.-])", text):
            cure = f"Ask the user to name it from the project's folder. {_SET_UP}, or list it in .worktreeinclude."
            yield f"it names {one_line(path)}", cure


def _programs(environment: Environment, argv: Sequence[str], variables: Mapping[str, str], *also: str) -> list[str]:
    """The paths of the programs that the command and its scripts name, and of those in `also`."""
    names = [word for word in words_of(environment.text_of(argv)) if os.sep not in word or os.path.isabs(word)]
    return list(filter(None, (shutil.which(name, path=variables["PATH"]) for name in [*names, *also])))


def _in_programs(
    environment: Environment, argv: Sequence[str], variables: Mapping[str, str]
) -> Iterator[tuple[str, str]]:
    """Yields the routes through programs and Node packages linked into the user's own folders, as by `npm link`."""
    paths = _programs(environment, argv, variables)
    for folder in filter(os.path.isdir, variables.get("NODE_PATH", "").split(os.pathsep)):
        paths += [str(each) for pattern in ("*", "@*/*") for each in Path(folder).glob(pattern)]
    for path in filter(environment.elsewhere.holder, paths):
        yield (
            f"{one_line(path)} is a link to {one_line(os.path.realpath(path))}",
            "Ask the user to add `npm link` or its like to `[worktree] setup`, or to remove the link.",
        )


def _shown(environment: Environment, path: str) -> str:
    return one_line(os.path.relpath(path, environment.elsewhere.own))


def _in_link(environment: Environment, path: str) -> Iterator[tuple[str, str]]:
    """Yields the route through this symbolic link, if it leads to another checkout's code."""
    elsewhere, aim = environment.elsewhere, os.path.normpath(os.path.join(os.path.dirname(path), os.readlink(path)))
    # A link that stays inside can lead out only by another link, which is examined separately.
    if not is_within(aim, elsewhere.own) and elsewhere.holder(aim) and _holds_code(aim):
        cure = f"Make the link relative, or drop it. {_SET_UP}, or list it in .worktreeinclude."
        yield f"{_shown(environment, path)} is a link to {one_line(aim)}", cure


def _in_venv(environment: Environment, venv: str) -> Iterator[tuple[str, str]]:
    """Yields the route through this Python environment, if it loads another checkout's code or is a copy from one."""
    elsewhere = environment.elsewhere
    copied_from = elsewhere.paths_in(read_start(os.path.join(venv, PROGRAMS, "activate")))
    if found := pythons.foreign_code(pythons.package_folders(venv), elsewhere) or "".join(copied_from[:1]):
        yield f"{_shown(environment, venv)} loads {one_line(found)}", f"{_SET_UP}, from that checkout's own files."


def _in_text(environment: Environment, path: str) -> Iterator[tuple[str, str]]:
    """Yields the routes through paths that this manifest or configuration file names."""
    if f"{os.sep}node_modules{os.sep}" in path or f"{os.sep}site-packages{os.sep}" in path:
        return
    text = re.sub(r"(?m)^\s*(#|//).*", "", read_start(path))
    if os.path.basename(path).startswith(".env"):  # whose other variables name data
        text = "\n".join(re.findall(r"(?m)^.*(?:PATH|NODE_OPTIONS|RUBYLIB|PERL5LIB)\s*=.*", text))
        text = "\n".join(line for line in text.split("\n") if not re.search(r"(?<!NODE)_PATH\s*=", line))
    for found in filter(
        _holds_code, environment.elsewhere.paths_in(text.replace("file://", " ").replace("file:", " "))
    ):
        yield f"{_shown(environment, path)} names {one_line(found)}", "Make that path relative."


def _in_interpreters(
    environment: Environment, argv: Sequence[str], variables: Mapping[str, str]
) -> Iterator[tuple[str, str]]:
    """Yields the routes through what the machine's own Pythons have installed.

    Those Pythons cannot be left out as an environment can.
    """
    found = map(pythons.interpreter_of, _programs(environment, argv, variables, "python3", "python", "pytest"))
    # Interpreters in one folder that are the same file have the same modules.
    for python in {(os.path.dirname(each), os.path.realpath(each)): each for each in found if each}.values():
        modules = pythons.search_path(python, variables, environment.folder)
        if source := pythons.foreign_code(modules, environment.elsewhere):
            cure = (
                "Ask the user to have `[worktree] setup` install the project and its test tools, "
                "as `fmlock init` proposes, which gives each checkout its own. "
                f"Or `{quoting.quote(python)} -m pip uninstall` takes it out."
            )
            yield f"{one_line(python)} has {one_line(source)} installed", cure
