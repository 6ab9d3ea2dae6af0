import pytest

from tests.worktrees.shop import Shop


@pytest.fixture
def shop(world):
    return Shop(world)
