"""Which of fmlock's own commands are for the user alone."""

import pytest

from fmlock.gate.paths.home_judge import HomeJudge
from fmlock.gate.shell import judge_command


def verdict_on(world, command):
    return judge_command(command, str(world.home), HomeJudge(world.open_home()), environ={})


@pytest.mark.parametrize(
    "command",
    [
        "fmlock init --yes",
        "fmlock init /elsewhere -y",
        "fmlock init /elsewhere $FLAG",
        "$FMLOCK init --yes",
        """python3 -c "import os; os.system('fmlock init --dry-run; fmlock init -y')" """,
    ],
)
def test_an_init_that_approves_commands_is_for_the_user(world, command):
    assert verdict_on(world, command).needs_person


@pytest.mark.parametrize(
    "command", ["fmlock init", """python3 -c "import os; os.system('fmlock init -y --dry-run')" """]
)
def test_one_that_approves_nothing_is_not(world, command):
    assert not verdict_on(world, command).needs_person


@pytest.mark.parametrize("command", ["fmlock init --yes --dry-run", "fmlock env --json", "fmlock worktree --move a"])
def test_these_pass(world, command):
    assert verdict_on(world, command).answer == "pass"
