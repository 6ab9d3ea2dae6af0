"""The record of what was empty before `init`, which is all that `--uninstall` cannot tell from the files themselves."""

import json
import os
from contextlib import suppress

from attrs import define, field

from fmlock.agents.setup import Site
from fmlock.core import codec
from fmlock.home import FOLDER
from fmlock.install.merging import Empties
from fmlock.system.user_folders import user_state_folder


@define
class InitRecord:
    """The files, containers and folders that were empty before `init`.

    Paths are relative to the project, or absolute for the user's settings.
    """

    files: dict[str, Empties] = field(factory=dict)
    folders: list[str] = field(factory=list)

    @classmethod
    def parse(cls, text: str | None) -> "InitRecord":
        with suppress(ValueError):
            return codec.loads(text or "{}", cls)
        return cls()

    def text(self) -> str | None:
        """The record as JSON. None, for no file, in the usual case that there is nothing to remember."""
        files = {name: empties for name, empties in self.files.items() if empties}
        return json.dumps({"files": files, "folders": self.folders}) + "\n" if files or self.folders else None


def path_for(site: Site) -> str:
    if site.user:
        return os.path.join(user_state_folder(site.environ), "init.json")
    return site.in_project(FOLDER, "init.json")
