"""The lines that fmlock writes in git's ignore files."""

import pytest

from fmlock.git.checkout import as_pattern
from tests.support.commands import git

NAMES = ["a", "a ", "a  ", "a b", "a*", "a?", "[a]", "a\\", "#a", "!a", "b\na", "c\r"]


@pytest.mark.parametrize("name", NAMES)
def test_git_ignores_that_path_and_no_other(world, name):
    (root := world.root / "names").mkdir()
    git(world, "init", "-q", cwd=root)
    for each in NAMES:
        (root / each).touch()
    (world.root / "ignored").write_text(as_pattern(name) + "\n", newline="")
    git(world, "-c", f"core.excludesFile={world.root}/ignored", "clean", "-fqX", cwd=root)
    assert {each for each in NAMES if not (root / each).exists()} == {name}
