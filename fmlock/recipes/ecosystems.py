"""Recognising package managers' manifests, and the files and folders that build tools can make again."""

import os
import re
from fnmatch import translate


def _any_of(patterns: str) -> re.Pattern[str]:
    """A regular expression that matches any of these space-separated globs."""
    return re.compile("|".join(map(translate, patterns.split())))


# The files that say which dependencies are installed.
MANIFEST = _any_of(
    "*.lock *-lock.json *-lock.yaml *.lockb *.lockfile npm-shrinkwrap.json package.json pnpm-workspace.yaml .npmrc "
    ".yarnrc.yml pyproject.toml setup.py setup.cfg requirements* constraints*.txt pylock*.toml Pipfile tox.ini "
    "noxfile.py environment.y*ml .python-version .nvmrc .tool-versions Cargo.toml go.mod go.sum go.work Gemfile "
    "*.gemspec composer.json pom.xml *.gradle *.gradle.kts mix.exs *.csproj Podfile Package.resolved"
)
PYTHON_PROJECTS = ("pyproject.toml", "setup.py", "setup.cfg")
# Folders of installed dependencies: by their name, or by a file that their tool puts in them.
_DEPENDENCY_FOLDER = _any_of("node_modules bower_components __pypackages__ .tox .nox .pixi .pnpm-store .eggs Pods")
_VENV_MARKS = ("pyvenv.cfg", "conda-meta")
_VENV_PART = _any_of(
    "bin lib lib64 include share etc man Scripts Lib Include pyvenv.cfg .gitignore .lock CACHEDIR.TAG LICENSE* README*"
)
_DEPENDENCY_MARKS = {"vendor": ("autoload.php", "modules.txt"), "bundle": ("ruby",), ".yarn": ("install-state.gz",)}
_CACHE_FOLDER = _any_of(
    "__pycache__ .*_cache .hypothesis *.egg-info .parcel-cache .sass-cache .turbo .next .nuxt .svelte-kit .vite "
    ".angular .astro .docusaurus .nyc_output .gradle .dart_tool .zig-cache"
)
_CACHE_MARKS = {
    "coverage": ("lcov.info", "coverage-final.json"),
    "htmlcov": ("status.json",),
    "target": (".rustc_info.json", "maven-status"),
    "_": ("husky.sh",),
}
_CACHE_FILE = _any_of(
    "*.pyc *.pyo *.o *.class *.tsbuildinfo .coverage .coverage.* .eslintcache .stylelintcache .pnp.cjs .pnp.loader.mjs "
    ".DS_Store Thumbs.db"
)


def _has(folder: str, names: tuple[str, ...]) -> bool:
    return any(os.path.lexists(os.path.join(folder, name)) for name in names)


def is_manifest(path: str) -> bool:
    """Whether the file says which dependencies are installed."""
    folder, name = os.path.split(path)
    return bool(MANIFEST.match(name)) or os.path.basename(folder) == "requirements"


def is_venv(folder: str) -> bool:
    """Whether the folder is a Python environment, made by venv or conda."""
    return _has(folder, _VENV_MARKS)


def holds_dependencies(folder: str) -> bool:
    """Whether the folder holds installed dependencies, as node_modules or a venv does."""
    name = os.path.basename(folder)
    return bool(_DEPENDENCY_FOLDER.match(name)) or _has(folder, _VENV_MARKS + _DEPENDENCY_MARKS.get(name, ()))


def is_remade_folder(folder: str) -> bool:
    """Whether a tool can make all of this ignored folder again.

    A venv's top folder does not count, since people keep files of their own beside its parts.
    """
    name = os.path.basename(folder)
    if _has(folder, ("pyvenv.cfg",)):
        return False
    if _is_venv_part(folder):
        return True
    is_cache = _CACHE_FOLDER.match(name) or _has(folder, ("CACHEDIR.TAG", *_CACHE_MARKS.get(name, ())))
    return bool(is_cache) or holds_dependencies(folder)


def is_remade_file(path: str) -> bool:
    """Whether a tool can make this ignored file again."""
    return bool(_CACHE_FILE.match(os.path.basename(path))) or _is_venv_part(path)


def _is_venv_part(path: str) -> bool:
    folder, name = os.path.split(path)
    return bool(_VENV_PART.match(name)) and _has(folder, ("pyvenv.cfg",))
