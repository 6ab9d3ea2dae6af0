"""A home: the directory that one session owns, with its state, its settings and the machine it is on."""

from fmlock.lock.state_dir import StateDir
from fmlock.system.lean_os import os

TYPE_CHECKING = False
if TYPE_CHECKING:
    from fmlock.lock.mutex import Mutex
    from fmlock.settings import Settings
    from fmlock.system import System

FOLDER = ".fmlock"


class Home:
    def __init__(self, path: str, state: StateDir, system: "System", *, from_firstmate: bool = False) -> None:
        """`from_firstmate` says that one of firstmate's variables named the state directory."""
        self.path = path
        self.state = state
        self.system = system
        self.files = system.files
        self.from_firstmate = from_firstmate
        self._settings: Settings | None = None

    @property
    def settings_file(self) -> str:
        return os.path.join(self.path, FOLDER, "config.toml")

    @property
    def settings(self) -> "Settings":
        """Read once, on first use. The owner's common path never needs them."""
        if self._settings is None:
            from fmlock.settings import load

            self._settings = load(self.files, self.settings_file)
        return self._settings

    def afresh(self) -> "Home":
        """The same home with its settings unread, for a process that outlives an edit."""
        return Home(self.path, self.state, self.system, from_firstmate=self.from_firstmate)

    @property
    def shared_with_firstmate(self) -> bool:
        return self.from_firstmate or self.settings.firstmate

    def mutex(self) -> "Mutex":
        """Covers every change to the state directory. It is not re-entrant."""
        from fmlock.lock.mutex import Mutex

        return Mutex(self.system, self.state)

    def as_arguments(self) -> list[str]:
        """What a background process needs to open this same home: see `from_arguments`."""
        return [self.path, self.state.root, "firstmate" if self.from_firstmate else "own"]

    @classmethod
    def from_arguments(cls, arguments: list[str], system: "System") -> "Home":
        path, root, origin = arguments
        return cls(path, StateDir(root), system, from_firstmate=origin == "firstmate")
