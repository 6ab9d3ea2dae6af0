"""The variables that a set-up or a check runs with. None of them but FMLOCK_MAIN leads into another checkout."""

import os
import re
import shutil
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from fmlock.core.codec import short_hash
from fmlock.git.runner import without_repository
from fmlock.home.settings.schema import SHELL
from fmlock.system import quoting
from fmlock.system.files import lineage
from fmlock.worktrees import ecosystems, pythons
from fmlock.worktrees.elsewhere import Elsewhere
from fmlock.worktrees.tree import Tree

VENV = ".venv"
# Each names one folder that all checkouts would build or install into, and take each other's results from.
_SHARED_OUTPUT = ("CARGO_TARGET_DIR", "CARGO_BUILD_TARGET_DIR", "UV_PROJECT_ENVIRONMENT", "PYTHONPYCACHEPREFIX")
_ACTIVE = ("VIRTUAL_ENV", "CONDA_PREFIX")
_ACTIVE_TOO = ("VIRTUAL_ENV_PROMPT", "CONDA_DEFAULT_ENV", "POETRY_ACTIVE", "PIPENV_ACTIVE", "UV_PYTHON")
_PIP = re.compile(r"\bpip[\d.]*[)}]?\s+(-\S+\s+)*(install|sync)\b|\bsetup\.py\s+(develop|install)\b|\bflit\s+install\b")
_MANAGERS = re.compile(r"\b(poetry|pdm|pipenv|hatch|maturin)\s")
_MAKES_VENV = re.compile(r"-m\s*venv\b|\bvirtualenv\s|\buv\s+(venv|sync)\b|\b(conda|mamba)\s")
_SCRIPTS = {"make": ("GNUmakefile", "Makefile", "makefile"), "just": ("justfile", "Justfile")}
_SCRIPT_BYTES = 1 << 18


def name_of(checkout_root: str, git_dir: str) -> str:
    """FMLOCK_NAME: no other checkout has it, and databases and Compose take it without quotes."""
    words = re.findall(r"[a-z0-9]+", os.path.basename(checkout_root).lower())
    stem = "_".join(words)[:32].lstrip("0123456789_").rstrip("_") or "checkout"
    return f"{stem}_{short_hash(git_dir)}"


def line_of(argv: Sequence[str]) -> str:
    return argv[-1] if tuple(argv[:-1]) == SHELL else quoting.command(argv)


def scripts_in(argv: Sequence[str]) -> list[str]:
    """The names of the files that may hold more of the command."""
    return [name for word in words_of(line_of(argv)) for name in _SCRIPTS.get(word, (word,))]


def words_of(text: str) -> list[str]:
    return list(dict.fromkeys(re.findall(r"""[^\s"'`;|&()<>=]+""", text)))


class Environment:
    """Of the commands that run in `place`, for the branch of the worktree `behalf`."""

    def __init__(self, place: Tree, behalf: Tree, branch: str) -> None:
        self.folder, self.elsewhere = place.home.path, Elsewhere(behalf, place.root)
        self._root, self._given = place.root, without_repository(place.environ)
        self._own = {
            "FMLOCK_MAIN": behalf.main.home.path,
            "FMLOCK_BRANCH": branch,
            "FMLOCK_NAME": name_of(place.root, place.checkout.git_dir),
            "PWD": self.folder,
        }
        listed = [os.path.dirname(each) for each in self._given.get("PATH", "").split(os.pathsep) if each]
        venvs = [
            each
            for each in dict.fromkeys([*filter(None, map(self._given.get, _ACTIVE)), *listed])
            if os.path.isabs(each)
        ]
        self._venvs = list(filter(ecosystems.is_venv, venvs))
        # The caller's Python environments that would load another checkout's code.
        self.left_out = [each for each in self._venvs if self._is_foreign(each)]

    def _is_foreign(self, venv: str) -> bool:
        return bool(self.elsewhere.holder(venv) or pythons.foreign_code(pythons.package_folders(venv), self.elsewhere))

    def text_of(self, argv: Sequence[str]) -> str:
        """The command, followed by the project's scripts that it names."""
        return "\n".join([line_of(argv), *map(self._script, scripts_in(argv))])

    def _script(self, name: str) -> str:
        with suppress(OSError, ValueError):
            if (path := Path(self.folder, name)).is_file() and path.stat().st_size < _SCRIPT_BYTES:
                text = "" if os.path.isabs(name) else path.read_text("utf-8")
                is_script = (
                    text.startswith("#!") or name.endswith(".sh") or any(name in each for each in _SCRIPTS.values())
                )
                return re.sub(r"(?m)^\s*#.*", "", text) if is_script else ""
        return ""

    @property
    def own_venv(self) -> str:
        """The checkout's own Python environment, once there is one."""
        usual = [os.path.join(folder, name) for folder in (self.folder, self._root) for name in (VENV, "venv")]
        candidates = [*(self.elsewhere.moved(each) for each in self.left_out if self.elsewhere.holder(each)), *usual]
        return next(filter(ecosystems.is_venv, candidates), "")

    def venv_command(self, argv: Sequence[str]) -> list[str]:
        """The command that makes the checkout's own environment, if this one would install into someone else's."""
        text = self.text_of(argv)
        # The line itself counts first: a script may make an environment for some other task.
        deciding = line_of(argv) if _PIP.search(line_of(argv)) else text
        if self.own_venv or not _PIP.search(deciding) or _MAKES_VENV.search(deciding):
            return []
        folders = [*(os.path.join(each, pythons.PROGRAMS) for each in self._venvs), self._given.get("PATH", "")]
        found = (shutil.which(name, path=os.pathsep.join(folders)) for name in ("python3", "python"))
        python = next(filter(None, found), "python3")
        is_uvs = not _PIP.search(re.sub(r"\buv\s+pip\b", "", deciding))
        return [python, "-m", "venv", *(["--without-pip"] if is_uvs else []), VENV]

    def variables(self, argv: Sequence[str]) -> dict[str, str]:
        """For this command, as the checkout is now."""
        text, given = self.text_of(argv), self._given
        installs, own = bool(_PIP.search(text) or _MANAGERS.search(text)), self.own_venv
        dropped = list(_SHARED_OUTPUT)
        if active := [name for name in _ACTIVE if given.get(name) in self.left_out or (installs and name in given)]:
            dropped += [*active, *_ACTIVE_TOO]
        found = {name: self.elsewhere.moved_in(value) for name, value in given.items() if name not in dropped}
        outside = [each for each in self.left_out if not self.elsewhere.holder(each)]
        path = [
            each for each in found.get("PATH", os.defpath).split(os.pathsep) if os.path.dirname(each) not in outside
        ]
        # Before it exists too, since the command may make it and then count on it.
        venv = own or os.path.join(self.folder, VENV)
        if own or installs:
            path.insert(0, os.path.join(venv, pythons.PROGRAMS))
        if own or ("uv pip" in text and self._has_venv_above()):
            found["VIRTUAL_ENV"] = venv
        if self.left_out and not own and not re.search(r"\b(conda|mamba)\s", text):
            found["PIP_REQUIRE_VIRTUALENV"] = "1"  # or a pip that we cannot see would change the machine's own Python
        return found | {"PATH": os.pathsep.join(path)} | self._own

    def _has_venv_above(self) -> bool:
        return any(ecosystems.is_venv(os.path.join(each, VENV)) for each in lineage(self._root)[1:])

    def lost_programs(self, argv: Sequence[str]) -> list[str]:
        """The installed programs that the command names, and that it would find in the main checkout but not here."""
        theirs, ours, found = self._given.get("PATH"), self.variables(argv)["PATH"], []
        for word in words_of(line_of(argv)):
            if "/" not in word:
                is_lost = bool(shutil.which(word, path=theirs) and not shutil.which(word, path=ours))
            else:
                there = os.path.join(self._own["FMLOCK_MAIN"], word)
                is_installed = os.path.isfile(there) and any(map(ecosystems.holds_dependencies, lineage(there)[1:]))
                is_lost = is_installed and not os.path.exists(os.path.join(self.folder, word))
            found += [os.path.basename(word)] if is_lost else []
        return found
