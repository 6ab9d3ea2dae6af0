"""The set-up and the check of a Python project."""

import os
import posixpath
import re
import sys
from collections.abc import Iterable, Mapping
from configparser import ConfigParser, Error
from contextlib import suppress
from fnmatch import translate

from fmlock.recipes import shell, workspaces
from fmlock.recipes.sources import Folder, strings, table
from fmlock.recipes.tools import PIP, PIPENV, POETRY, PYTHON, UV, Steps, Tool

_MANIFEST = "pyproject.toml"
# Names of the extras and dependency groups that development needs.
_DEVELOPMENT_NAME = re.compile(r"(?i)(unit[-_]?)?test(s|ing)?|dev(el(op(ment)?)?)?")
_NAME = re.compile(r"[A-Za-z0-9][\w.-]*", re.ASCII)
_PYTEST = re.compile(r"(?im)^[^#\n]*\bpytest\b")  # also matches plugins, which install pytest too
_REQUIREMENTS = re.compile(
    r"(requirements([-_./](base|common|main|local|dev|development|tests?|testing))?"
    r"|(dev|tests?)[-_/]requirements)\.txt"
)
_PYTEST_SECTIONS = {"pytest.ini": "pytest", ".pytest.ini": "pytest", "tox.ini": "pytest", "setup.cfg": "tool:pytest"}
_TEST_FILE = re.compile(r"(^|/)(test_[^/]*|tests?|[^/]*_test)\.py$")
_HAS_TEST = re.compile(r"(?m)^(async )?def test|^[ \t]+(async )?def test\w*\(\s*self\b")
_SAMPLED_TESTS = 50
_UV_PIP = "uv pip install"


def steps(folder: Folder) -> Steps:
    """The commands that install a Python project's dependencies and run its tests."""
    top = workspaces.top_of(folder, PYTHON)
    if any(each.has(_MANIFEST) and each.data(_MANIFEST) is None for each in (folder, top)):
        return Steps()
    tool = _tool(top)
    if tool is PIP:
        return _with_pip(folder, _UV_PIP if _shows_uv(top) else PIP.unlocked)
    folder.use(_MANIFEST, "Pipfile")
    members = workspaces.members(top, PYTHON) if tool is UV else []
    options, installed = ([], [folder.text("Pipfile")]) if tool is PIPENV else _options([folder, top, *members], tool)
    if members:
        options.insert(0, "--all-packages")
    if tool is POETRY and not _has_poetry_package(folder):
        options.append("--no-root")
    setup, checks = [" ".join([workspaces.install(top, tool), *options])], []
    for each in _test_folders(folder, members):
        if test := _test(each, installed):
            checks.append(shell.within(folder, each, [f"{tool.run} python {test}"]))
        if missing := _missing_test_tools(each, test, installed):
            setup.append(" ".join([_UV_PIP if tool is UV else f"{tool.run} pip install", *missing]))
    return Steps(tuple(setup), tuple(checks))


def _options(folders: list[Folder], tool: Tool) -> tuple[list[str], list[str]]:
    """The options that install the test tools of these projects, and the requirements that are then installed."""
    manifests = [table(each.data(_MANIFEST)) for each in folders]
    extras = _merged(map(_extras, manifests))
    groups = _merged(_groups(each, tool) for each in manifests)
    always = _default_groups(manifests[0], tool, groups)
    installed = [*map(_dependencies, manifests), *(groups[name] for name in always)]
    if any(table(each, "tool", "uv").get("conflicts") for each in manifests):  # uv refuses conflicting extras or groups
        if any(map(_PYTEST.search, installed)):
            return [], installed
        extras, groups = (
            {name: text for name, text in each.items() if _PYTEST.search(text)} for each in (extras, groups)
        )
    chosen_extras, chosen_groups = _choose_extras_and_groups(extras, groups, installed)
    options = [f"{tool.extra} {name}" for name in chosen_extras]
    options += [f"{tool.group} {name}" for name in chosen_groups if name not in always]
    return options, [*installed, *(extras[name] for name in chosen_extras), *(groups[name] for name in chosen_groups)]


def _merged(tables: Iterable[Mapping[str, str]]) -> dict[str, str]:
    """Merge the tables, joining the texts of equal keys with newlines."""
    found: dict[str, str] = {}
    for each in tables:
        found |= {name: f"{found.get(name, '')}\n{text}" for name, text in each.items()}
    return found


def _test_folders(folder: Folder, members: list[Folder]) -> list[Folder]:
    """The folders to run tests in: each workspace member, unless `folder` has tests or pytest settings itself.

    Members each have their own settings, and a package called `tests`, which one run cannot import twice.
    """
    inner = [each for each in members if not folder.way_to(each).startswith(".")]
    if not inner or _pytest_settings(folder) or folder.matching(r"^tests?/.*\.py$"):
        return [folder]
    return inner


def without_manifest(folder: Folder) -> Steps:
    """The steps for a folder of scripts that has tests but names no dependencies."""
    return _with_pip(folder, PIP.unlocked)


def in_own_environment(folder: Folder) -> Steps:
    """The steps for a pip project beside a uv project, with a .venv of its own.

    Such a checkout has no environment that pip could use.
    """
    found = _with_pip(folder, f"{_UV_PIP} --python .venv")
    if not found.setup:
        return found
    checks = tuple(f"uv run --no-project --python .venv {each}" for each in found.check)
    return Steps(("uv venv --allow-existing", *found.setup), checks)


def tool_of(folder: Folder) -> Tool:
    """The package manager of the project, or of the workspace that it is in."""
    return _tool(workspaces.top_of(folder, PYTHON))


def _shows_uv(top: Folder) -> bool:
    """Whether the project shows signs of uv: a uv.lock, tracked or not, or a `[tool.uv]` table."""
    in_use = os.path.exists(os.path.join(top.full_path, "uv.lock"))
    return in_use or "uv" in table(top.data(_MANIFEST), "tool")


def _tool(top: Folder) -> Tool:
    """The package manager: by tracked lock file, else by manifest, else pip."""
    manifest = table(top.data(_MANIFEST))
    if (tool := workspaces.tool_by_lock_file(top, PYTHON)) and top.has("Pipfile" if tool is PIPENV else _MANIFEST):
        return tool
    # `uv sync` writes a lock file, which would be uncommitted work in each worktree unless git ignores it.
    if _shows_uv(top) and "project" in manifest and top.ignores("uv.lock"):
        return UV
    if table(manifest, "tool", "poetry"):
        return POETRY
    return PIPENV if top.has("Pipfile") else PIP


def _with_pip(folder: Folder, install: str) -> Steps:
    """The steps for a project that is installed with `install`, which is `pip install` or uv's equivalent."""
    manifest = table(folder.data(_MANIFEST))
    files = list(filter(_REQUIREMENTS.fullmatch, folder.files))
    is_package = folder.has("setup.py") or (
        ("project" in manifest or "build-system" in manifest) and _can_be_built(folder, manifest)
    )
    installed = [_dependencies(manifest), *(_requirements(folder, name) for name in files)]
    installed.append(_ini(folder, "setup.cfg", "options").get("install_requires", ""))
    extras = _extras(manifest) | _setuptools_extras(folder)
    groups = _groups(manifest, PIP)
    chosen_extras, chosen_groups = _choose_extras_and_groups(extras, groups, installed)
    installed += [*(extras[name] for name in chosen_extras), *(groups[name] for name in chosen_groups)]
    words = [f"{PIP.group} {name}" for name in chosen_groups]
    if is_package:
        words.insert(0, "-e " + shell.quote(f".[{','.join(chosen_extras)}]" if chosen_extras else "."))
    else:
        listed = strings(table(manifest, "project").get("dependencies"))
        listed += [each for name in chosen_extras for each in extras[name].split("\n")]
        words += [shell.quote(each) for each in listed if _NAME.match(each) and each.isprintable()]
    test = _test(folder, installed)
    words += _missing_test_tools(folder, test, installed)
    # A file with hashes makes pip demand them of everything else on its command line.
    hashed = [name for name in files if "--hash" in _requirements(folder, name)]
    words = [*(f"-r {name}" for name in files if name not in hashed), *words]
    setup = [f"{install} -r {name}" for name in hashed]
    if words:
        setup.append(" ".join([install, *words]))
    if chosen_groups and install == PIP.unlocked:
        setup.insert(0, f"python -m pip install {shell.quote('pip>=25.1')}")  # the first pip with --group
    if setup or test:
        folder.use(_MANIFEST, "setup.py", "setup.cfg", *files)
    # Only a set-up gives the checkout an environment, and with it a `python`.
    python = "python" if setup or sys.platform == "win32" else "python3"
    return Steps(tuple(setup), (f"{python} {test}",) if test else ())


def _can_be_built(folder: Folder, manifest: Mapping[str, object]) -> bool:
    """Whether the project can be installed as a package.

    An application often has a `[project]` only to list its dependencies, and a layout that setuptools refuses.
    """
    if table(manifest, "tool", "uv").get("package") is False:
        return False
    if "build-system" in manifest or table(manifest, "tool", "setuptools"):
        return True
    return bool(folder.matching(r"^src/.*\.py$")) or folder.has(f"{_module_name(manifest)}/__init__.py")


def _module_name(manifest: Mapping[str, object]) -> str:
    name = table(manifest, "project").get("name") or table(manifest, "tool", "poetry").get("name")
    return re.sub(r"[-_. ]+", "_", str(name)).lower()


def _has_poetry_package(folder: Folder) -> bool:
    """Whether Poetry can find the project's own package, or is told that there is none. Otherwise it fails."""
    manifest = table(folder.data(_MANIFEST))
    settings, name = table(manifest, "tool", "poetry"), re.escape(_module_name(manifest))
    is_configured = "packages" in settings or settings.get("package-mode") is False
    return is_configured or any(map(re.compile(rf"(?i)(src/)?{name}(/|\.py$)").match, folder.files))


def _dependencies(manifest: Mapping[str, object]) -> str:
    """The requirements that are installed without any extra or group, one to a line."""
    names = strings(table(manifest, "project").get("dependencies"))
    names += strings(table(manifest, "tool", "uv").get("dev-dependencies"))
    names += table(manifest, "tool", "poetry", "dev-dependencies")
    required = table(manifest, "tool", "poetry", "dependencies")
    return "\n".join([*names, *(name for name in required if not table(required, name).get("optional"))])


def _extras(manifest: Mapping[str, object]) -> dict[str, str]:
    """The manifest's extras, each with its requirements, one to a line."""
    found = table(manifest, "project", "optional-dependencies") | table(manifest, "tool", "poetry", "extras")
    return {name: "\n".join(strings(listed)) for name, listed in found.items()}


def _setuptools_extras(folder: Folder) -> dict[str, str]:
    """The extras in setup.cfg, and those that can be guessed from the text of setup.py."""
    found = _ini(folder, "setup.cfg", "options.extras_require")
    # setup.py is a program, and is not run to find out. Pip only warns of an extra that is not there.
    code = folder.text("setup.py").partition("extras_require")[2]
    return found | dict(re.findall(r"""["']?(\w+)["']?\s*[:=]\s*(\[[^\]]*|\w+)""", code))


def _groups(manifest: Mapping[str, object], tool: Tool) -> dict[str, str]:
    """The manifest's dependency groups, each with its requirements, one to a line."""
    found = {name: "\n".join(strings(listed)) for name, listed in table(manifest, "dependency-groups").items()}
    if tool is POETRY:
        for name, group in table(manifest, "tool", "poetry", "group").items():
            found[name] = "\n".join([found.get(name, ""), *table(group, "dependencies")])
    return found


def _default_groups(manifest: Mapping[str, object], tool: Tool, groups: Mapping[str, str]) -> list[str]:
    """The groups that the tool installs by default."""
    if tool is POETRY:
        return [name for name in groups if not table(manifest, "tool", "poetry", "group", name).get("optional")]
    default = table(manifest, "tool", "uv").get("default-groups", ["dev"])
    return [name for name in groups if default == "all" or name in strings(default)]


def _choose_extras_and_groups(
    extras: Mapping[str, str], groups: Mapping[str, str], installed: list[str]
) -> tuple[list[str], list[str]]:
    """Choose the extras and the groups that development needs: by name, and the first with pytest if it is lacking."""
    kinds = [{name: text for name, text in each.items() if _NAME.fullmatch(name)} for each in (extras, groups)]
    chosen = [list(filter(_DEVELOPMENT_NAME.fullmatch, each)) for each in kinds]
    texts = [*installed, *(each[name] for each, names in zip(kinds, chosen, strict=True) for name in names)]
    if not any(map(_PYTEST.search, texts)):
        for each, names in zip(kinds, chosen, strict=True):
            if having := [name for name, text in each.items() if _PYTEST.search(text)]:
                names.append(having[0])
                break
    return chosen[0], chosen[1]


def _requirements(folder: Folder, name: str) -> str:
    """A requirements file's text, with that of the files that it names."""
    names = [name]
    for each in names:  # the list grows as the loop runs
        for other in re.findall(r"(?m)^(?:-r|--requirement)[ =]*(\S+)", folder.text(each)):
            if (path := posixpath.normpath(posixpath.join(posixpath.dirname(each), other))) not in names:
                names.append(path)
    return "\n".join(map(folder.text, names))


def _ini(folder: Folder, name: str, section: str) -> dict[str, str]:
    """One section of an INI file. Empty if it is missing or the file is malformed."""
    parser = ConfigParser(interpolation=None, strict=False)
    with suppress(Error, KeyError):
        parser.read_string(folder.text(name))
        return dict(parser[section])
    return {}


def _pytest_settings(folder: Folder) -> Mapping[str, object]:
    own = table(folder.data(_MANIFEST), "tool", "pytest")
    found = (_ini(folder, name, section) for name, section in _PYTEST_SECTIONS.items())
    return table(own, "ini_options") or own or next(filter(None, found), {})


def _test(folder: Folder, installed: list[str]) -> str:
    """The interpreter's arguments that run the tests. Empty if there are none, since either runner then fails."""
    settings = _pytest_settings(folder)
    patterns = " ".join(strings(settings.get("python_files"))).split() or ["test*.py", "*_test.py"]
    names = "|".join(translate(posixpath.basename(each)) for each in patterns)
    texts = {path: folder.text(path) for path in folder.matching(rf"(^|/)(?=[^/]*\.py$)({names})")[:_SAMPLED_TESTS]}
    if "python_functions" not in settings:
        texts = {path: text for path, text in texts.items() if _HAS_TEST.search(text)}
    if "python_files" not in settings:  # a testing.py holds helpers
        texts = {path: text for path, text in texts.items() if _TEST_FILE.search(path) or "TestCase" in text}
    if not texts:
        return ""
    if folder.has("manage.py") and not re.search(r"pytest[-_]django", "\n".join(installed)):
        return "manage.py test"
    text = "\n".join(texts.values())
    asks_for_pytest = settings or any(map(_PYTEST.search, installed)) or folder.matching(r"(^|/)conftest\.py$")
    if asks_for_pytest or re.search(r"(?m)^((async )?def test|(import|from) pytest|class Test\w*:)", text):
        return _pytest(list(texts), has_own_patterns="python_files" in settings)
    return _unittest(folder, list(texts))


def _pytest(paths: list[str], *, has_own_patterns: bool) -> str:
    """The interpreter's arguments that run these test files with pytest."""
    if has_own_patterns or any(re.search(r"(^|/)test_[^/]*$|_test\.py$", path) for path in paths):
        return "-m pytest"
    return " ".join(["-m pytest", *map(shell.quoted_path, paths)])  # pytest does not find a tests.py itself


def _unittest(folder: Folder, paths: list[str]) -> str:
    """The interpreter's arguments that run these test files with unittest, or with pytest if unittest cannot.

    Unittest's discovery enters only packages, and so has to start in the one folder that holds them.
    """
    starts = set()
    for path in paths:
        start = posixpath.dirname(path)
        while start and folder.has(f"{start}/__init__.py"):
            start = posixpath.dirname(start)
        starts.add(start)
    if len(starts) > 1 or not all(posixpath.basename(path).startswith("test") for path in paths):
        return _pytest(paths, has_own_patterns=False)
    start = starts.pop()
    return f"-m unittest discover -s {shell.quoted_path(start)}" if start else "-m unittest"


def _missing_test_tools(folder: Folder, test: str, installed: list[str]) -> list[str]:
    """Pip's arguments for the test tools of a project that names them only to tox, or nowhere."""
    if not test.startswith("-m pytest") or any(map(_PYTEST.search, installed)):
        return []
    lines = [each.strip() for each in _ini(folder, "tox.ini", "testenv").get("deps", "").split("\n")]
    found = [each for each in lines if re.fullmatch(r"[A-Za-z0-9][\w.\[\],<>=!~ -]*", each, re.ASCII)]
    if found:
        folder.use("tox.ini")
    if not any(map(_PYTEST.search, found)):
        found.append("pytest")
    if "--cov" in " ".join(strings(_pytest_settings(folder).get("addopts"))) and "pytest-cov" not in " ".join(found):
        found.append("pytest-cov")
    return list(map(shell.quote, found))
