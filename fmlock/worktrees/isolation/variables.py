"""What a set-up, a check and an agent's shell all know of a checkout: its name, and its Python environment."""

import os
import re
from collections.abc import Iterable, Mapping

from attrs import frozen

from fmlock.core.codec import Stored, short_hash
from fmlock.git.checkout import Checkout
from fmlock.home.state_dir import StateDir
from fmlock.recipes import ecosystems
from fmlock.system.files import Files
from fmlock.worktrees.isolation import pythons
from fmlock.worktrees.isolation.other_checkouts import OtherCheckouts

VENV = ".venv"
PROGRAMS = "Scripts" if os.name == "nt" else "bin"  # a Python environment's folder of programs
ACTIVE = ("VIRTUAL_ENV", "CONDA_PREFIX")


@frozen(slots=False)
class _Named(Stored):
    """The part of `origins.Origin` that keeps a worktree's name through a rename of its project."""

    name: str = ""


def name_of(checkout_root: str, git_dir: str) -> str:
    """The FMLOCK_NAME for these paths. No other checkout has it, and databases and Compose take it without quotes."""
    words = re.findall(r"[a-z0-9]+", os.path.basename(checkout_root).lower())
    stem = "_".join(words)[:32].lstrip("0123456789_").rstrip("_") or "checkout"
    return f"{stem}_{short_hash(git_dir)}"


def lasting_name(files: Files, checkout: Checkout) -> str:
    """The checkout's FMLOCK_NAME: the one on record, or else the one for its present path."""
    # A scratch checkout's state is a link to the main checkout's, and so is not its own record.
    record = files.read_record(StateDir.of_checkout(checkout.git_dir).origin, _Named) if checkout.is_linked else None
    return (record or _Named()).name or name_of(checkout.root, checkout.git_dir)


def venvs_in(environ: Mapping[str, str]) -> list[str]:
    """The Python environments that are active, or on the PATH."""
    listed = [os.path.dirname(each) for each in environ.get("PATH", "").split(os.pathsep) if each]
    named = dict.fromkeys([*filter(None, map(environ.get, ACTIVE)), *listed])
    return [each for each in named if os.path.isabs(each) and ecosystems.is_venv(each)]


def is_foreign(venv: str, elsewhere: OtherCheckouts) -> bool:
    """Does this Python environment lie in another checkout, or have another checkout's code installed?"""
    if elsewhere.holder(venv):
        return True
    return bool(pythons.foreign_code(pythons.package_folders(venv), elsewhere))


def own_venv(folder: str, elsewhere: OtherCheckouts, left_out: Iterable[str]) -> str:
    """The Python environment of the project in `folder`, if any. `left_out` are the caller's foreign environments."""
    usual = [os.path.join(each, name) for each in (folder, elsewhere.own) for name in (VENV, "venv")]
    candidates = [*(elsewhere.moved(each) for each in left_out if elsewhere.holder(each)), *usual]
    return next(filter(ecosystems.is_venv, candidates), "")
