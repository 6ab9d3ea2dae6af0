"""The set-up and the check of a project with a package.json."""

import os
import re
import shutil

from fmlock.recipes import shell, workspaces
from fmlock.recipes.sources import Folder, table
from fmlock.recipes.tools import BUN, NODE, NPM, PNPM, YARN, YARN_BERRY, Steps, Tool

_MANIFEST = "package.json"
_SCRIPTS = ("test", "test:ci", "test:run", "test:once", "test:unit")
# The parts of a script that do nothing. A script made only of these, as `npm init` writes, is no test.
_PLACEHOLDER = re.compile(r"""\s|&&|\|\||;|echo\b("[^"]*"|'[^']*'|[^&|;"'])*|exit\s*\d*|true|false|:""")
_TEST_FILE = r"(^|/)(__tests__|tests?|specs?)/.*\.\w*[jt]sx?$|(^|[/._-])(test|spec)s?\.[cm]?[jt]sx?$"
_NEEDS_TESTS = re.compile(r"\b(jest|vitest|mocha|ava|jasmine|karma|tap|(react-scripts|craco|ng|bun) test)\b")
# Matches a command that keeps watching for changes, and so never exits.
WATCHES = re.compile(
    r"--watch(All)?(?![\w-]|[= ]false)|\b(vitest (watch|dev)|nodemon)\b"
    r"|\bng test\b(?!.*-(no-watch|watch.false))"
    r"|\b(mocha|vitest|ava)\b[^&|;\n]* -w\b|\bkarma start\b(?!.*--single-?[rR]un)"
)
# These need browsers and a running application, which no set-up provides.
_END_TO_END = re.compile(r"\b(playwright test|cypress (run|open))\b")
# The options that make each test runner exit after one run, whatever came before on its command line.
_RUN_ONCE_OPTIONS = {
    r"\b(jest|(react-scripts|craco) test)\b": "--watch=false --watchAll=false",
    r"\bvitest\b": "--run",
    r"\bng test\b": "--watch=false",
    r"\bkarma start\b": "--single-run",
}


def steps(folder: Folder) -> Steps:
    """The commands that install a Node project's dependencies and run its tests, or its workspace members' tests."""
    top = workspaces.top_of(folder, NODE)
    if folder.data(_MANIFEST) is None or (top.has(_MANIFEST) and top.data(_MANIFEST) is None):
        return Steps()
    tool = _tool(top)
    launcher = "corepack " if _needs_corepack(top, tool) else ""
    top.use(_MANIFEST)
    folder.use(_MANIFEST)
    install = workspaces.install(top, tool)
    if (
        install == YARN_BERRY.locked
        and _declared_manager(top)[0] != tool.name
        and "yarnPath" not in top.text(".yarnrc.yml")
    ):
        install += " --frozen-lockfile"  # version 1 may run instead, and would rewrite the file in its own format
    setup = shell.within(folder, top, [launcher + install])
    # Vitest and react-scripts watch unless they find this variable.
    start = shell.with_flag("CI", launcher)
    if own := _test_command(folder, tool):
        return Steps((setup,), (start + own,))
    members = [each for each in workspaces.members(folder, NODE) if _scripts(each).keys() & _SCRIPTS]
    tests = [(each, _test_command(each, tool)) for each in members]
    if tool.test_all and {test for _, test in tests} == {f"{tool.run} test"}:
        return Steps((setup,), (start + tool.test_all,))
    return Steps((setup,), tuple(shell.within(folder, each, [start + test]) for each, test in tests if test))


def _declared_manager(top: Folder) -> tuple[str, str]:
    """The package manager that the manifest names, and its version."""
    manifest = table(top.data(_MANIFEST))
    engine = table(manifest, "devEngines", "packageManager")
    text = manifest.get("packageManager") or f"{engine.get('name', '')}@{engine.get('version', '')}"
    name, _, version = str(text).partition("@")
    return name, version.lstrip("^~>=")


def _tool(top: Folder) -> Tool:
    """The package manager: the one that the manifest names, else by lock file, else by settings file, else npm."""
    name, version = _declared_manager(top)
    tool = next((each for each in NODE.tools if each.name == name), None) or workspaces.tool_by_lock_file(top, NODE)
    if tool is None:
        signs = {"pnpm-workspace.yaml": PNPM, ".yarnrc.yml": YARN, "bunfig.toml": BUN}
        tool = next((each for sign, each in signs.items() if top.has(sign)), NPM)
    if tool is not YARN:
        return tool
    if name == YARN.name and version:
        return YARN if version.startswith(("0.", "1.")) else YARN_BERRY
    is_berry = "\n__metadata:" in top.text("yarn.lock") if top.has("yarn.lock") else top.has(".yarnrc.yml")
    return YARN_BERRY if is_berry else YARN


def _needs_corepack(top: Folder, tool: Tool) -> bool:
    """Is Node's own launcher the only way to the package manager that the manifest names?"""
    path = top.sources.git.environ.get("PATH", os.defpath)
    if tool in (NPM, BUN) or _declared_manager(top)[0] != tool.name or not shutil.which("corepack", path=path):
        return False
    # The `yarn` that npm installs is version 1, which hands over only to a release that the project tracks.
    return not shutil.which(tool.name, path=path) or (tool is YARN_BERRY and "yarnPath" not in top.text(".yarnrc.yml"))


def _scripts(folder: Folder) -> dict[str, str]:
    return {name: text for name, text in table(folder.data(_MANIFEST), "scripts").items() if isinstance(text, str)}


def _script_texts(scripts: dict[str, str], name: str) -> list[str]:
    """The text of a script, then of every script that it runs, including pre- and post- scripts."""
    names = [name]
    for each in names:  # the list grows as the loop runs
        calls = re.findall(r"\b(?:npm|pnpm|yarn|bun run|run-[sp])\b([^&|;]*)", scripts[each])
        words = [f"pre{each}", f"post{each}", *re.findall(r"[\w:.-]+", " ".join(calls))]
        names += [word for word in dict.fromkeys(words) if word in scripts and word not in names]
    return [scripts[each] for each in names]


def _test_command(folder: Folder, tool: Tool) -> str:
    """A command that runs the package's tests once. Empty if there is none."""
    scripts, has_tests = _scripts(folder), bool(folder.matching(_TEST_FILE))
    usable = {name: _script_texts(scripts, name) for name in _SCRIPTS if _PLACEHOLDER.sub("", scripts.get(name, ""))}
    usable = {name: texts for name, texts in usable.items() if not any(map(_END_TO_END.search, texts))}
    if not has_tests:
        usable = {name: texts for name, texts in usable.items() if not any(map(_NEEDS_TESTS.search, texts))}
    for name, texts in usable.items():
        if not any(map(WATCHES.search, texts)):
            return f"{tool.run} {name}"
    for name, (own, *called) in usable.items():
        # Arguments reach only the script's last command.
        *before, last = re.split(r"[&|;]+", own)
        options = next((options for runner, options in _RUN_ONCE_OPTIONS.items() if re.search(runner, last)), "")
        if options and "nodemon" not in last and not any(map(WATCHES.search, [*before, *called])):
            return f"{tool.run} {name} -- {options}" if tool is NPM else f"{tool.run} {name} {options}"
    return "bun test" if tool is BUN and not usable and folder.matching(r"[._](test|spec)\.[jt]sx?$") else ""
