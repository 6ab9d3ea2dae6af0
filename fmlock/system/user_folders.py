"""Where the user's own files are, as the environment says."""

import os
import sys
from collections.abc import Mapping

from fmlock.errors import Misuse

# Each variable, and the path from its value to fmlock's folder. The first that holds an absolute path counts, since a
# relative one would land in the project, where the agent can write.
STATE_FOLDERS = {"XDG_STATE_HOME": "fmlock", "LOCALAPPDATA": "fmlock", "HOME": ".local/state/fmlock"}


def profile_folder(environ: Mapping[str, str]) -> str:
    """The folder below which the agents keep the user's settings. On Windows they ignore HOME."""
    return environ.get("USERPROFILE" if sys.platform == "win32" else "HOME") or os.path.expanduser("~")


def user_state_folder(environ: Mapping[str, str]) -> str:
    """fmlock's folder in the user's own state, which no project and no sandboxed agent can write."""
    for name, below in STATE_FOLDERS.items():
        if os.path.isabs(top := environ.get(name, "")):
            return os.path.join(top, *below.split("/"))
    raise Misuse("there is no folder for the user's own state", "Set HOME or XDG_STATE_HOME.")
