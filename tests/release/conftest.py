import os
import shutil
import sys

import pytest
from filelock import FileLock

from tests.release.installation import FIRST, RELEASES, Installation, build


@pytest.fixture(scope="session")
def builds(tmp_path_factory):
    base = tmp_path_factory.getbasetemp()
    folder = (base.parent if "PYTEST_XDIST_WORKER" in os.environ else base) / "release"
    with FileLock(f"{folder}.lock"):
        if not (folder / "complete").exists():
            shutil.rmtree(folder, ignore_errors=True)
            build(folder)
            (folder / "complete").touch()
    return folder


@pytest.fixture(params=RELEASES, ids=lambda commit: commit[:7])
def installed(request, builds, tmp_path):
    """Each release in turn, until the test upgrades it."""
    if request.param == FIRST and sys.version_info >= (3, 15):
        pytest.skip("the first release's hooks do not run on this Python")
    return Installation(tmp_path.resolve() / "installed", builds, request.param)
