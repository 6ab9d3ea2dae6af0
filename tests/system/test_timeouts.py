import pytest

from fmlock.errors import Misuse
from fmlock.system.machine import System
from fmlock.system.timeouts import VARIABLE, Timeouts


def test_the_variable_changes_the_named_ones_alone():
    assert System({}).timeouts == System({VARIABLE: " "}).timeouts == Timeouts()
    assert System({VARIABLE: "guard=0  mutex=0.5"}).timeouts == Timeouts(guard=0, mutex=0.5)


@pytest.mark.parametrize("word", ["guard", "gard=1", "guard=-1", "guard=nan", "guard=1s", "guard=٣", "guard=99999"])
def test_a_word_that_is_no_time_out_is_named(word):
    with pytest.raises(Misuse, match=f"{VARIABLE} holds 'g"):
        _ = System({VARIABLE: f"mutex=1 {word}"}).timeouts
