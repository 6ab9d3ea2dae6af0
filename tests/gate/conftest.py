import pytest

from tests.gate.scratch import Scratch


@pytest.fixture(scope="session")
def scratch(tmp_path_factory):
    """Shared, so for judging only. A test that changes files builds its own."""
    return Scratch(tmp_path_factory.mktemp("gate")).build()
