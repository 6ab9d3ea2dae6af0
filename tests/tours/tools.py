"""The real programs of a tour, installed on demand into the checkout's .cache/."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

from filelock import FileLock

from fmlock.git.repository import LEAST_VERSION
from tests.support.world import CHECKOUT, FMLOCK

CACHE = CHECKOUT / ".cache" / "tours"
GITS = {"oldest": "git={}.{}".format(*LEAST_VERSION), "newest": "git"}
UV = "uv==0.9.*"
# How this machine reaches its registries. Nothing else of the caller's environment is passed on.
_NETWORK = ("SSL_CERT_", "PIP_CERT", "PIP_INDEX", "UV_INDEX", "NODE_EXTRA_CA", "REQUESTS_CA", "NPM_CONFIG_REGISTRY")


def _needed(name):
    path = shutil.which(name)
    assert path, f"the tours need {name}: see .ci/run"
    return path


def _installed(name, *commands):
    """The folder that these commands fill. `{}` in a word stands for it."""
    folder = CACHE / name
    CACHE.mkdir(parents=True, exist_ok=True)
    with FileLock(f"{folder}.lock"):
        if not (done := folder / "installed").exists():
            shutil.rmtree(folder, ignore_errors=True)
            for words in commands:
                ran = subprocess.run([str(each).format(folder) for each in words], capture_output=True, text=True)
                assert ran.returncode == 0, ran
            done.touch()
    return folder


def environment(git, programs):
    """Variables under which this version of git and the other tools are found, through links in `programs`."""
    source = ["--override-channels", "--channel", "conda-forge", GITS[git]]
    places = ["--root-prefix", CACHE / f"micromamba-{git}", "--prefix", "{}"]
    gits = _installed(f"git-{git}", [_needed("micromamba"), "create", "--yes", "--quiet", *places, *source])
    python = os.path.realpath(sys.executable)
    uv = _installed("uv", [python, "-m", "venv", "{}"], ["{}/bin/python", "-m", "pip", "install", "-q", UV])
    links = {"git": gits / "bin/git", "uv": uv / "bin/uv", "python3": python, "fmlock": FMLOCK}
    links |= {name: _needed(name) for name in ("node", "npm", "npx", "git-lfs", "git-crypt")}
    programs.mkdir()
    for name, path in links.items():
        Path(programs, name).symlink_to(path)
    passed = {name: value for name, value in os.environ.items() if name.upper().startswith(_NETWORK)}
    passed |= {name: value for name, value in os.environ.items() if name.upper().endswith("_PROXY")}
    caches = {"PIP_CACHE_DIR": CACHE / "pip", "UV_CACHE_DIR": CACHE / "uv-cache", "npm_config_cache": CACHE / "npm"}
    quiet = {"PIP_DISABLE_PIP_VERSION_CHECK": 1, "UV_PYTHON_DOWNLOADS": "never", "npm_config_prefer_offline": "true"}
    quiet |= {f"npm_config_{name}": "false" for name in ("audit", "fund", "update_notifier")}
    return {**passed, **caches, **quiet, "PATH": f"{programs}:/usr/bin:/bin"}
