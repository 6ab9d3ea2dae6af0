"""Python environments and interpreters: whether one would load another checkout's code."""

import glob
import os
import re
import shutil
import subprocess
import tomllib
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from urllib.parse import unquote

from fmlock.home.locate import is_within
from fmlock.recipes.scripts import read_start
from fmlock.worktrees.isolation.other_checkouts import OtherCheckouts

_PROBE_SECONDS = 30
_PROBE = "import sys; sys.stdout.write('\\0'.join(sys.path))"


def _normalized(name: str) -> str:
    """A package's name in the form in which two spellings compare equal."""
    return re.sub(r"[-_.]+", "_", name).lower()


def package_folders(venv: str) -> list[str]:
    top = glob.escape(venv)
    return [*glob.glob(f"{top}/lib/*/site-packages"), *glob.glob(f"{top}/Lib/site-packages")]


def search_path(python: str, environ: Mapping[str, str], cwd: str) -> list[str]:
    """Where this interpreter looks for modules. Nothing if it does not run."""
    with suppress(OSError, subprocess.TimeoutExpired):
        argv, null = [python, "-B", "-c", _PROBE], subprocess.DEVNULL
        done = subprocess.run(argv, env=environ, cwd=cwd, stdin=null, capture_output=True, timeout=_PROBE_SECONDS)
        return [each for each in os.fsdecode(done.stdout).split("\0") if os.path.isabs(each)]
    return []


def interpreter_of(program: str) -> str:
    """The Python that this program is, or runs in. Empty for any other program."""
    folder, name = os.path.split(program)
    if os.path.basename(folder) == "shims":  # a version manager's, whose programs all run in the version that it picks
        return shutil.which("python3", path=folder) or ""
    if re.fullmatch(r"python[\d.]*(\.exe)?", name):
        return program
    with suppress(OSError), open(program, "rb") as file:
        named = re.match(rb"#!\s*(/\S*/python[\d.]*)\s", file.read(512))
        return os.fsdecode(named[1]) if named else ""
    return ""


def foreign_code(folders: Iterable[str], elsewhere: OtherCheckouts) -> str:
    """The first place in another checkout that these folders of modules lead to, or nothing."""
    for folder in folders:
        for path in (folder, *installed_from(folder)):
            if elsewhere.holder(path):
                return path
        if other := _other_clone(folder, elsewhere.own):
            return other
    return ""


def installed_from(folder: str) -> Iterator[str]:
    """The places that editable installs, links and installs from a local folder name."""
    with suppress(OSError), os.scandir(folder) as entries:
        for entry in entries:
            if entry.is_symlink():
                yield entry.path
            elif entry.name.endswith(".dist-info"):
                yield from _source_of(entry.path)
            elif entry.name.endswith((".pth", ".egg-link")) or re.search(r"^_.*\.py$", entry.name):
                text = read_start(entry.path) if not entry.name.endswith(".py") or "editable" in entry.name else ""
                yield from re.findall(r"""['"]((?:/|[A-Za-z]:\\)[^'"\n\0]*)['"]""", text)
                lines = [] if entry.name.endswith(".py") else text.replace("\0", "").splitlines()
                yield from (os.path.join(folder, line) for line in lines if not re.match(r"#|import\s|\s*$", line))


def _source_of(dist_info: str) -> list[str]:
    """The local folder that a package was installed from, by its `direct_url.json`. Empty if there is none."""
    text = read_start(os.path.join(dist_info, "direct_url.json"))
    found = re.findall(r'"url":\s*"file://(?:/(?=\w:))?([^"]*)"', text) if '"dir_info"' in text else []
    return [unquote(each) for each in found]


def _other_clone(folder: str, own: str) -> str:
    """The folder outside the checkout `own` from which its package was installed into `folder`, if any.

    This finds a clone that git does not know as one of our checkouts.
    """
    with suppress(ValueError, KeyError, TypeError, OSError):
        name = _normalized(tomllib.loads(read_start(os.path.join(own, "pyproject.toml")))["project"]["name"])
        installed = (each for each in os.listdir(folder) if each.endswith(".dist-info"))
        for each in (each for each in installed if _normalized(each.partition("-")[0]) == name):
            for source in _source_of(os.path.join(folder, each)):
                if not is_within(os.path.realpath(source), own):
                    return source
    return ""
