"""Everything that the release offered is still offered. `python -m tests.release.record` makes the listings."""

import pytest

from tests.release.facts import Facts, broken_promises, listing
from tests.release.tours import TOURS


@pytest.mark.parametrize("part", TOURS)
def test_the_released_surface_is_kept(world, current, part):
    facts = Facts(current)
    TOURS[part](world, facts)
    released = set(listing(part).read_text(encoding="utf-8").splitlines())
    assert released
    broken = broken_promises(released, facts.lines)
    assert not broken, "\n".join(broken)


def test_a_release_may_add_and_relax_but_not_remove_or_demand():
    released = {"f()", "f() takes a", "f() requires a"}
    assert broken_promises(released, {"f()", "f() takes a", "f() takes b", "g()", "g() requires c"}) == []
    assert broken_promises(released, {"f()", "f() requires b"}) == ["no longer: f() takes a", "now: f() requires b"]
