import compileall
import sys

import pytest

from tests.macos.mac import Mac, RealMac
from tests.release.installation import FIRST, unpack


@pytest.fixture(scope="session")
def released(tmp_path_factory):
    """The folder that holds 0.1.0."""
    if sys.version_info >= (3, 15):
        pytest.skip("the hooks of 0.1.0 die on Python 3.15")
    folder = tmp_path_factory.mktemp("released")
    unpack(FIRST, folder, "fmlock")
    assert compileall.compile_dir(folder, quiet=1)
    return folder


@pytest.fixture
def mac(world):
    return RealMac(world) if sys.platform == "darwin" else Mac(world)
