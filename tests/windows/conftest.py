import sys

import pytest

from tests.windows.desk import Desk

collect_ignore_glob = [] if sys.platform == "win32" else ["test_*.py"]


@pytest.fixture
def desk(tmp_path):
    desk = Desk(tmp_path)
    yield desk
    desk.close()


@pytest.fixture(scope="module")
def shared_desk(tmp_path_factory):
    """For a module whose tests change nothing, since a process is slow to start."""
    desk = Desk(tmp_path_factory.mktemp("shared"))
    yield desk
    desk.close()
