"""A stand-in for a firstmate checkout: its file names and formats, and none of its code."""

import os
from pathlib import Path

from tests.support.commands import git

FILES = {
    "AGENTS.md": "The stand-in's instructions.\n",
    ".gitignore": "state/\ndata/\n.fm-secondmate-home\n",
    "bin/fm-lock.sh": '#!/bin/sh\necho "their lock"\n',
    "bin/fm-session-lock-lib.sh": "fm_session_lock_owned_by_self() { false; }\nfm_inner() { :; }\n",
    "bin/fm-sessionstart-nudge.sh": '#!/bin/sh\necho "their nudge"\n',
    "bin/fm-session-start.sh": "#!/bin/sh\nbin/fm-lock.sh && cp state/.lock state/.session-start-complete\n",
    "bin/fm-claude-stop-autoarm.sh": "#!/bin/sh\n# fm_inner\nfm_session_lock_owned_by_self state\n",
}


def make_checkout(world, path):
    for name, text in FILES.items():
        (path / name).parent.mkdir(parents=True, exist_ok=True)
        (path / name).write_text(text)
        (path / name).chmod(0o755 if text.startswith("#!") else 0o644)
    git(world, "init", "-q", "-b", "main", cwd=path)
    git(world, "add", ".", cwd=path)
    git(world, "commit", "-q", "-m", "first", cwd=path)
    return path


def set_up(world):
    """Makes `world.home` such a checkout after `init --firstmate`."""
    (world.home / ".fmlock").rmdir()
    make_checkout(world, world.home)
    assert (done := world.terminal.fmlock("init", "--firstmate")).status == 0, done
    world.state = world.open_home().state


def claim(path, pid):
    directory = Path(f"{path}.owner.abc")
    directory.mkdir(parents=True)
    if pid:
        (directory / "pid").write_text(f"{pid}\n")
    os.symlink(directory, path)


def start_sweep(world):
    """As firstmate's startup worker does, which holds the claim until it is done. Returns its process."""
    worker = world.agent("shell")
    claim(world.state.firstmate_claim, worker.pid)
    Path(world.state.firstmate_worker).write_text(f"pid=0\nstate=running\npid={worker.pid}\n")
    return worker
