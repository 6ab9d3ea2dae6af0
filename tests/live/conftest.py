import os

import pytest

from tests.live import namespaces
from tests.live.drivers import DRIVERS
from tests.live.lab import Lab
from tests.live.plugin import LAB, VERDICT_FD


def pytest_configure(config):
    config.pluginmanager.import_plugin("tests.live.plugin")


@pytest.fixture
def lab(request):
    assert VERDICT_FD in os.environ, "the lab exists only inside a live test's namespaces"
    lab = request.node.stash[LAB] = Lab(namespaces.ROOT, namespaces.search_path())
    yield lab
    if lab.model.faults:
        pytest.fail("the mock model could not answer:\n" + "\n".join(lab.model.faults), pytrace=False)


def _driver_fixture(name):
    @pytest.fixture(name=name)
    def driver(lab):
        driver = DRIVERS[name](lab)
        lab.commands.clear()  # Set-up is not evidence.
        return driver

    return driver


claude, codex, copilot, gemini, opencode, pi = map(_driver_fixture, sorted(DRIVERS))


@pytest.fixture
def agent(request, lab):
    """The driver named by an indirect parameter."""
    return request.getfixturevalue(request.param)
