"""How a process that the fast path did not answer loads the rest of fmlock."""

import site
import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import LazyLoader
from types import ModuleType


class _OnFirstUse(PathFinder):
    """An import finder that loads fmlock's modules lazily, and leaves other modules to the usual finders."""

    @classmethod
    def find_spec(
        cls, fullname: str, path: Sequence[str] | None = None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        spec = super().find_spec(fullname, path, target) if fullname.startswith("fmlock.") else None
        # Not a package: it would start to run in the middle of importing one of its modules, which then runs twice.
        if spec and spec.loader and spec.submodule_search_locations is None:
            spec.loader = LazyLoader(spec.loader)
        return spec


def find_libraries() -> None:
    """Put site-packages on `sys.path` if Python was started with `-S`.

    Hook registrations use `-S` because the fast path needs no library.
    """
    if sys.flags.no_site:
        site.main()


def defer_modules() -> None:
    """From now on, `from fmlock.package import module` runs the module only when one of its names is first used.

    A hook uses less than half of what it imports, and loading is most of its time. This is not for a process in
    which several threads use fmlock, nor for one that must deliver a result even if fmlock is upgraded under it.
    """
    sys.meta_path.insert(0, _OnFirstUse)


def load_deferred() -> None:
    """Run each deferred module now, and those that it imports, so that an upgrade cannot mix two versions later."""
    done: set[str] = set()
    while names := {name for name in sys.modules if name.startswith("fmlock.")} - done:
        for name in names:
            vars(sys.modules[name])  # reading any attribute runs a lazy module
        done |= names
