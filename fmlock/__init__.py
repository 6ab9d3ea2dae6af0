"""One acting AI agent session per project. docs/library.md describes these names.

Every hook imports this package, so each name is loaded only when it is first used.
"""

TYPE_CHECKING = False
if TYPE_CHECKING:
    from fmlock.api import Project, find_project
    from fmlock.core.values import Snapshot
    from fmlock.errors import (
        Busy,
        Damaged,
        Fenced,
        FmlockError,
        Held,
        Misuse,
        NoHome,
        NotOwner,
        StateError,
        Unidentified,
    )
    from fmlock.home.state_dir import StateDir
    from fmlock.sessions.resolution import Session, Unresolved

__all__ = [
    "Busy",
    "Damaged",
    "Fenced",
    "FmlockError",
    "Held",
    "Misuse",
    "NoHome",
    "NotOwner",
    "Project",
    "Session",
    "Snapshot",
    "StateDir",
    "StateError",
    "Unidentified",
    "Unresolved",
    "find_project",
]

# The module that defines each public name. Names not listed are in `errors`.
_MODULES = {
    "Project": "api",
    "find_project": "api",
    "Session": "sessions.resolution",
    "Unresolved": "sessions.resolution",
    "Snapshot": "core.values",
    "StateDir": "home.state_dir",
}

if not TYPE_CHECKING:  # a type checker would take any misspelt name for valid

    def __getattr__(name):
        if name not in __all__:
            raise AttributeError(f"module 'fmlock' has no attribute {name!r}")
        module = __import__(f"fmlock.{_MODULES.get(name, 'errors')}", fromlist=[name])
        return globals().setdefault(name, getattr(module, name))

    def __dir__():
        return sorted({*globals(), *__all__})
