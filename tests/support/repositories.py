"""Git repositories that are built once in each process, and copied for each test."""

import functools
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

# Without the last, each commit starts a second git to find out that there is nothing to do.
SETTINGS = {"user.name": "t", "user.email": "t@example.com", "maintenance.auto": "false"}
GIT_OPTIONS = [word for name, value in SETTINGS.items() for word in ("-c", f"{name}={value}")]
ENVIRONMENT = {
    "PATH": "/usr/bin:/bin",
    "GIT_CONFIG_COUNT": str(len(SETTINGS)),
    **{f"GIT_CONFIG_KEY_{number}": name for number, name in enumerate(SETTINGS)},
    **{f"GIT_CONFIG_VALUE_{number}": value for number, value in enumerate(SETTINGS.values())},
    # So that no test depends on how long ago another one had its repository built.
    **dict.fromkeys(("GIT_AUTHOR_DATE", "GIT_COMMITTER_DATE"), "2025-01-01T00:00Z"),
}


@functools.cache
def _built(script):
    """A folder, which lasts as long as this process, with `script` run in its subfolder `checkout`."""
    folder = tempfile.TemporaryDirectory(prefix="fm-git-")
    (checkout := Path(folder.name, "checkout")).mkdir()
    subprocess.run(["sh", "-ec", script], cwd=checkout, env=ENVIRONMENT, check=True, stdin=subprocess.DEVNULL)
    for sample in Path(folder.name).rglob("hooks/*.sample"):
        sample.unlink()
    return folder


def copy_repository(script, checkout):
    """Give `checkout`, and the folder above it, what `script` makes when it runs in an empty folder."""
    built, checkout = Path(_built(script).name).resolve(), Path(checkout)
    for original in built.iterdir():
        copy = checkout if original.name == "checkout" else checkout.with_name(original.name)
        shutil.copytree(original, copy, dirs_exist_ok=True, copy_function=shutil.copy)
        # A clone names its remote by its whole path.
        for config in filter(Path.is_file, (copy / "config", copy / ".git/config")):
            text = config.read_text().replace(str(built / "checkout"), str(checkout))
            config.write_text(text.replace(str(built), str(checkout.parent)))
        if (original / ".git").exists() and os.listdir(original) != [".git"]:
            # The index still describes the original's files.
            subprocess.run(["git", "-C", copy, "update-index", "--refresh"], env=ENVIRONMENT, check=True)
