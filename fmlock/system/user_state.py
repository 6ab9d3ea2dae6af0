"""fmlock's folder in the user's own state, which no project and no sandboxed agent can write."""

import os

from fmlock.errors import Misuse

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping


def user_state_folder(environ: "Mapping[str, str]") -> str:
    folders = [environ.get("XDG_STATE_HOME", ""), environ.get("LOCALAPPDATA", "")]
    folders.append(os.path.join(environ.get("HOME", ""), ".local", "state"))
    # A relative path would land in the project, where the agent can write.
    folder = next(filter(os.path.isabs, folders), None)
    if folder is None:
        raise Misuse("there is no folder for the user's own state", "Set HOME or XDG_STATE_HOME.")
    return os.path.join(folder, "fmlock")
