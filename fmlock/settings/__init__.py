"""A home's settings. A fault in the file loses only the setting that it is in, and never disables the lock."""

from fmlock.errors import StateError
from fmlock.settings import parsing
from fmlock.settings.values import Settings
from fmlock.system.files import Files

SETTINGS_BYTES = 1024 * 1024


def load(files: Files, path: str) -> Settings:
    """Read a config.toml. A missing or unreadable file gives the defaults; faults are listed in `problems`."""
    try:
        data = files.read(path, SETTINGS_BYTES, follow=True)
    except StateError as error:
        return Settings(problems=(f"{error.fact}; the defaults apply",))
    if not data:
        return Settings()
    return parsing.parse(data, path)
