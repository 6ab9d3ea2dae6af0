"""Trying again until a deadline. Callers give their error in the try that has no time left."""

import pytest

from fmlock.system.machine import System


class Clocked(System):
    time = 0.0

    def monotonic(self):
        return self.time

    def sleep(self, seconds):
        assert seconds >= 0
        self.time += seconds


@pytest.mark.parametrize(
    ("seconds", "cost", "told"),
    [(0, 0, [0]), (2, 0, [2, 1, 0]), (2, 1, [2, 0]), (2, 2, [2, 0]), (2, 5, [2, -3]), (3, 1.5, [3, 0.5, -1])],
)
def test_the_last_try_and_no_other_has_no_time_left_however_long_each_takes(seconds, cost, told):
    system, seen = Clocked(), []
    for left in system.tries(seconds, 1):
        seen.append(left)
        system.sleep(cost)
    assert seen == told
