"""Judges installs that go through a link, such as a `node_modules` that points into another checkout.

A package manager's command does not name the folder that it writes in, so the other rules would miss this.
"""

import os
from collections.abc import Iterator

from attrs import evolve

from fmlock.gate.marks import is_dynamic, plain
from fmlock.gate.paths.path_judge import PathJudge, locate
from fmlock.gate.paths.targets import Targets
from fmlock.gate.programs.call import SimpleCommand
from fmlock.gate.programs.packages import install_folders
from fmlock.gate.rules import rule as does
from fmlock.gate.rules.rule import Arguments
from fmlock.gate.verdict import DENY, Verdict, quote
from fmlock.system import quoting
from fmlock.system.files import lineage

# The folders in which package managers install. Their commands do not name them, and one may be a link.
NODE_MODULES, VENVS = ("node_modules",), (".venv", "venv")
INSTALLED_IN: dict[str, tuple[str, ...]] = {
    **dict.fromkeys(("npm", "pnpm", "yarn", "bun"), NODE_MODULES),
    **dict.fromkeys(("pip", "uv", "poetry", "pdm", "pipenv"), VENVS),
    "bundle": ("vendor", "vendor/bundle", "vendor/cache"),
    **dict.fromkeys(("composer", "go"), ("vendor",)),
}
NODE_INSTALLS = (
    "install i in isntall ci ic clean-install install-clean install-test it install-ci-test cit add a remove rm r "
    "uninstall un update up upgrade upgrade-interactive dedupe ddp prune link ln unlink rebuild rb focus fix"
)
_PYTHON_INSTALLS = "install uninstall sync add remove update clean"
# The verbs that change what is installed.
_VERBS = {
    **dict.fromkeys(("npm", "pnpm", "yarn", "bun"), NODE_INSTALLS),
    **dict.fromkeys(("pip", "poetry", "pdm", "pipenv"), _PYTHON_INSTALLS),
    "uv": f"{_PYTHON_INSTALLS} venv run",  # `uv run` syncs first, and so installs this checkout there
    "bundle": "install update add remove clean pristine cache package",
    "composer": "install i update u upgrade require r remove rm reinstall dump-autoload dumpautoload",
    "go": "vendor",
}
_INSTALL_WITHOUT_A_VERB = ("yarn", "bundle")
# With these options the project's folder of dependencies stays as it is.
_NO_INSTALL_OPTIONS = "-h --help --version --dry-run -g --global --package-lock-only --lockfile-only"
_NO_VENV_OPTIONS = "--no-sync --no-project --isolated --script --system --user -t --target --prefix"
# How many words come before the verb, as in `uv pip install` and `yarn workspace web add`.
_BEFORE_THE_VERB = {"pip": 1, "mod": 1, "workspace": 2, "workspaces": 1, "audit": 1}


def judge_install(
    label: str, effect: str, call: SimpleCommand, arguments: Arguments, targets: Targets
) -> Iterator[Verdict]:
    """Yields a verdict for each linked folder that a package manager's command would install in.

    `label` is the program with the verbs that its rules know, and `arguments` are what follows those.
    """
    if effect == does.READS or is_dynamic(call.cwd) or not _installs(label, arguments):
        return
    for link in filter(targets.is_link, _folders(label.split()[0], call, targets.path_judge)):
        if (verdict := targets.write(link, tree=True)).answer == DENY:
            name = quoting.nearer(link, targets.path_judge.resolve(plain(call.cwd)) or "")
            remedy = quote(f"rm {quoting.quote(name)}")
            reason = f"{quote(plain(label))} would change it through a link. Remove that with {remedy}, then install"
            verdict = evolve(verdict, reason=reason)
        yield verdict


def _installs(label: str, arguments: Arguments) -> bool:
    """Does the command change the packages that are installed in the project?"""
    program, *words = [*label.split(), *arguments.operands]
    if program not in _VERBS or arguments.first(_NO_INSTALL_OPTIONS):
        return False
    if program in ("uv", "pip") and arguments.first(_NO_VENV_OPTIONS):
        return False
    if not words:
        return program in _INSTALL_WITHOUT_A_VERB and not arguments.first("-v")
    if words[0] == "venv" and arguments.operands:  # it names its folder
        return False
    verb = words[min(_BEFORE_THE_VERB.get(words[0], 0), len(words) - 1)]
    return verb in _VERBS[program].split() or (verb == "audit" and bool(arguments.first("--fix")))


def _folders(program: str, call: SimpleCommand, path_judge: PathJudge) -> list[str]:
    """The folders, such as `node_modules` or `.venv`, that the package manager may install in."""
    names, here = INSTALLED_IN[program], path_judge.resolve(plain(call.cwd))
    if here is None:
        return []
    if names == NODE_MODULES:
        return [os.path.join(each, *names) for each in install_folders(path_judge, here)]
    if program == "pip" and (programs := os.path.dirname(call.words[0])):
        return [os.path.dirname(os.path.normpath(locate(plain(programs), here)))]
    # These tools use the nearest such folder. The gate cannot see whether a shell has activated it.
    for folder in lineage(here):
        paths = [os.path.join(folder, name) for name in names]
        is_top = path_judge.files.kind(os.path.join(folder, ".git"))
        if is_top or any(map(path_judge.files.kind, paths)):
            return paths
    return []
