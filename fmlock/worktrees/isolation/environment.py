"""The variables that a set-up or a check runs with. None of them but FMLOCK_MAIN leads into another checkout."""

import os
import re
import shutil
from collections.abc import Sequence

from fmlock.git.runner import without_repository
from fmlock.home import ports
from fmlock.recipes import ecosystems
from fmlock.recipes.scripts import CalledScripts, read_start, shell_line, words_of
from fmlock.system.files import lineage
from fmlock.system.user_folders import profile_folder
from fmlock.worktrees.isolation.other_checkouts import OtherCheckouts
from fmlock.worktrees.isolation.variables import ACTIVE, PROGRAMS, VENV, is_foreign, lasting_name, own_venv, venvs_in
from fmlock.worktrees.tree import ProjectCheckout

# Each names one folder that all checkouts would build or install into, and take each other's results from.
_SHARED_OUTPUT = ("UV_PROJECT_ENVIRONMENT", "PYTHONPYCACHEPREFIX")
_CARGO_OUTPUT = ("CARGO_TARGET_DIR", "CARGO_BUILD_TARGET_DIR", "CARGO_BUILD_BUILD_DIR")
_ACTIVE_TOO = ("VIRTUAL_ENV_PROMPT", "CONDA_DEFAULT_ENV", "POETRY_ACTIVE", "PIPENV_ACTIVE", "UV_PYTHON")
# These tools keep an environment for each path, which would outlast a landing.
_IN_PROJECT = {"POETRY_VIRTUALENVS_IN_PROJECT": "true", "PIPENV_VENV_IN_PROJECT": "1", "PDM_VENV_IN_PROJECT": "true"}
# The words may also stand in a list, in a script.
_PIP = re.compile(
    r"""\bpip[\d.]*["',\s]+(-\S+\s+)*(install|sync)\b|\bsetup\.py\s+(develop|install)\b|\bflit\s+install\b"""
)
_UV_PIP = re.compile(r"\buv\s+pip\b")
_MANAGERS = re.compile(r"\b(poetry|pdm|pipenv|hatch|maturin)\s")
_CONDA = re.compile(r"\b(conda|mamba|micromamba)\s")
_MAKES_VENV = re.compile(rf"-m\s*venv\b|\bvirtualenv\s|\buv\s+(venv|sync)\b|{_CONDA.pattern}")
_NPM_LINK = re.compile(r"(?m)\bnpm\s+(link(\s+-\S+)*\s*($|[;&|)])|(i|install)\s+(-g|--global)\s+\.(\s|$))")


class Environment:
    """The environment of the commands that run in `place`, for the branch of the worktree `behalf`."""

    def __init__(self, place: ProjectCheckout, behalf: ProjectCheckout, branch: str) -> None:
        self.folder, self.elsewhere = place.home.path, OtherCheckouts(behalf, place.root)
        is_scratch = place.root != behalf.root
        port = ports.of(place.system, place.checkout.git_dir) if is_scratch or place.checkout.is_linked else None
        self._root, self._given = place.root, ports.with_port(without_repository(place.environ), port)
        self._npm_prefix = os.path.join(place.checkout.git_dir, "npm-global")
        self._own = {
            "FMLOCK_MAIN": behalf.main.home.path,
            "FMLOCK_BRANCH": branch,
            "FMLOCK_NAME": lasting_name(place.files, place.checkout),
            "PWD": self.folder,
        }
        if is_scratch:
            self._own |= _IN_PROJECT | {"HATCH_DATA_DIR": os.path.join(place.checkout.git_dir, "hatch")}
        if self._shares_cargos_output():
            self._own |= dict.fromkeys(_CARGO_OUTPUT, os.path.join(self.folder, "target"))
        self.venvs = venvs_in(self._given)  # the caller's
        self.left_out = [each for each in self.venvs if is_foreign(each, self.elsewhere)]

    def _shares_cargos_output(self) -> bool:
        """Is Cargo set to build into a shared folder?

        It then takes another checkout's build for this one's, if that is newer than the source.
        """
        home = self._given.get("CARGO_HOME") or os.path.join(profile_folder(self._given), ".cargo")
        text = "".join(read_start(os.path.join(home, name)) for name in ("config.toml", "config"))
        return any(name in self._given for name in _CARGO_OUTPUT) or bool(re.search(r"\b(target|build)-dir\b", text))

    def text_of(self, argv: Sequence[str]) -> str:
        """The text of a command and of the scripts that it calls."""
        return CalledScripts(self.folder, argv).text

    @property
    def own_venv(self) -> str:
        """The checkout's own Python environment, once there is one."""
        return own_venv(self.folder, self.elsewhere, self.left_out)

    def venv_command(self, argv: Sequence[str]) -> list[str]:
        """The command that makes the checkout's own Python environment, if `argv` would install into another."""
        text = self.text_of(argv)
        if self.own_venv or not _PIP.search(text) or _MAKES_VENV.search(text):
            return []
        folders = [*(os.path.join(each, PROGRAMS) for each in self.venvs), self._given.get("PATH", "")]
        found = (shutil.which(name, path=os.pathsep.join(folders)) for name in ("python3", "python"))
        needs_pip = _PIP.search(_UV_PIP.sub("", text))
        return [next(filter(None, found), "python3"), "-m", "venv", *([] if needs_pip else ["--without-pip"]), VENV]

    def variables(self, argv: Sequence[str]) -> dict[str, str]:
        """The variables to run this command with, given what the checkout holds now."""
        text, given = self.text_of(argv), self._given
        installs, own = bool(_PIP.search(text) or _MANAGERS.search(text)), self.own_venv
        dropped = list(_SHARED_OUTPUT)
        if active := [name for name in ACTIVE if given.get(name) in self.left_out or (installs and name in given)]:
            dropped += [*active, *_ACTIVE_TOO]
        found = {name: self.elsewhere.moved_in(value) for name, value in given.items() if name not in dropped}
        outside = [each for each in self.left_out if not self.elsewhere.holder(each)]
        path = found.get("PATH", os.defpath).split(os.pathsep)
        path = [each for each in path if os.path.dirname(each) not in outside]
        # Even before the environment exists, since the command may make it and then count on it.
        venv = own or os.path.join(self.folder, VENV)
        if own or installs:
            path.insert(0, os.path.join(venv, PROGRAMS))
        if own or (_UV_PIP.search(text) and self._has_venv_above()):
            found["VIRTUAL_ENV"] = venv
        if self.left_out and not own and not _CONDA.search(text):
            found["PIP_REQUIRE_VIRTUALENV"] = "1"  # or a pip that we cannot see would change the machine's own Python
        if _NPM_LINK.search(text) or os.path.isdir(self._npm_prefix):
            found["npm_config_prefix"] = found["NPM_CONFIG_PREFIX"] = self._npm_prefix
            path.insert(0, os.path.join(self._npm_prefix, "bin"))
        return found | {"PATH": os.pathsep.join(path)} | self._own

    def _has_venv_above(self) -> bool:
        return any(ecosystems.is_venv(os.path.join(each, VENV)) for each in lineage(self._root)[1:])

    def lost_programs(self, argv: Sequence[str]) -> list[str]:
        """The installed programs that the command names, and that it would find in the main checkout but not here."""
        theirs, ours, found = self._given.get("PATH"), self.variables(argv)["PATH"], []
        for word in words_of(shell_line(argv)):
            if "/" not in word:
                is_lost = bool(shutil.which(word, path=theirs) and not shutil.which(word, path=ours))
            else:
                there = os.path.join(self._own["FMLOCK_MAIN"], word)
                is_installed = shutil.which(there) and any(map(ecosystems.holds_dependencies, lineage(there)[1:]))
                is_lost = bool(is_installed) and not os.path.exists(os.path.join(self.folder, word))
            found += [os.path.basename(word)] if is_lost else []
        return found

    def lost_files(self) -> list[str]:
        """The variables that name a file in another checkout, which this one lacks."""
        paths = {name: value for name, value in self._given.items() if os.path.isabs(value) and os.path.isfile(value)}
        moved = {name: self.elsewhere.moved(path) for name, path in paths.items() if name != "_"}
        return [name for name, path in moved.items() if not os.path.lexists(path)]
