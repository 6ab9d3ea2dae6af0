import random
import subprocess

import pytest

from tests.proof.safeguards import SAFEGUARDS, failing_test, without


@pytest.mark.slow
@pytest.mark.parametrize("safeguard", SAFEGUARDS, ids=lambda each: each.name)
def test_the_table_matches_the_source(safeguard):
    if safeguard.source.endswith(".sh"):
        subprocess.run(["sh", "-n"], input=without(safeguard), text=True, check=True)
    else:
        assert compile(without(safeguard), safeguard.source, "exec")


@pytest.mark.parametrize("safeguard", random.Random(1).sample(SAFEGUARDS[:10], 3), ids=lambda each: each.name)
@pytest.mark.slow
def test_without_a_safeguard_a_test_fails(safeguard):
    assert failing_test(safeguard)


@pytest.mark.slow
def test_a_change_that_removes_nothing_fails_no_test():
    assert failing_test(SAFEGUARDS[0]._replace(removed=SAFEGUARDS[0].present)) is None
