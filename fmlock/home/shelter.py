"""Keeping the state directory out of git's sight and out of its reach.

`git clean -xfd` and `git stash -a` take ignored files too, but leave a nested repository alone. So the directory holds
the least that git takes for one. Git then no longer reads the `.gitignore` inside, and needs a line of its own.
"""

import os
from contextlib import suppress

from fmlock.errors import StateError
from fmlock.home import FOLDER, Home, LockedHome
from fmlock.home.locate import own_state
from fmlock.system.git import Checkout

LINES = f"# fmlock keeps its state here\n**/{FOLDER}/state/\n".encode()


def exclude_file(home: Home) -> str | None:
    checkout = Checkout.around(home.files, home.path)
    return os.path.join(checkout.common_dir, "info", "exclude") if checkout else None


def provide(home: LockedHome) -> None:
    """Never raises: without it a cleaning is a wipe, from which the home also recovers."""
    files, state = home.files, home.state
    if state.root != own_state(home.path).root:
        return
    with suppress(StateError, ValueError):
        if not files.read_part(state.ignore, 0, 1):
            files.publish(state.ignore, b"*\n", durable=False)
        if (path := exclude_file(home)) is None:
            return
        text = files.read(path, 1 << 20, follow=True) or b""
        if LINES.splitlines()[1] not in text.splitlines():
            files.make_directory(os.path.dirname(path), parents=False)
            files.append(files.real_path(path), b"\n" * (text[-1:] not in (b"", b"\n")) + LINES)
        if not files.info(head := os.path.join(state.shelter, "HEAD")):
            for name in ("", "objects", "refs"):
                files.make_directory(os.path.join(state.shelter, name), parents=False)
            files.publish(head, b"ref: refs/heads/not-a-repository\n", durable=False)
