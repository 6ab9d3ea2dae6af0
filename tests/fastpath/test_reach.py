"""The quick look at an owner's command lets through nothing in which the gate would find another home."""

from itertools import product

import pytest

from fmlock.gate.paths.survey import Survey
from fmlock.gate.shell import judge_command
from fmlock.home import index
from fmlock.home.locate import Homes, locate
from fmlock.system.machine import System
from tests.fastpath.agreement import may_reach_other_home
from tests.gate.scratch import TABLES, Scratch, load
from tests.support import slow_cases

PATHS = [
    *("../project", "../proj*", "../{project,x}", "../pro'ject'", "../link", "/project", "~/../project", "$OTHER"),
    *("${OTHER}", "$PWD/../project", "${PWD%/sibling}/project", '"$(dirname $PWD)/project"', "$up/project", "$name"),
    *(".worktrees", ".worktrees/nested", ".work*/*", ".worktrees/nest$end", "src/../.worktrees/nested", "door"),
    *("'a door'", "a\\ door", "d[o]or", "src", ".", "..", "nested", "project", "../sibling", "docs/guide.md"),
]
FORMS = [
    *("touch {}/x", "rm -rf {}", "cd {} && make", "git -C {} stash", "make -C {}", "echo >{}/x", "mv {} /tmp/x"),
    *("find {} -delete", "cp README.md {}", "for d in {}; do rm $d/x; done", "DEST={} make", "ruff format {}"),
    *("git worktree remove {}", "git clean -ffd {}", "tar xf /tmp/a.tar --directory={}", "fmlock --home {} acquire"),
]
STARTS = ["", "cd ..; ", "cd .worktrees; ", "up=..; ", "name=door; end=ed; ", "cd; "]


@pytest.fixture(scope="module")
def scratch(tmp_path_factory):
    scratch = Scratch(tmp_path_factory.mktemp("reach")).build()
    for folder, target in ((scratch.home, "../sibling"), (scratch.root / "sibling", "../project")):
        for name in ("door", "a door"):
            (folder / name).symlink_to(target)
    for home in "user/project", "sibling", "project/.worktrees/nested":  # as the owner of each would have
        (scratch.root / home / ".fmlock").mkdir(parents=True)
    index.introduce(locate(System(scratch.environ), start=str(scratch.home)))
    return scratch


def looks(scratch, command, place):
    """What the quick look says, and whether the gate finds another home."""
    command, cwd = scratch.spell(command), str(scratch.root / place)
    system = System(scratch.environ | {"OTHER": str(scratch.home)})
    homes = Homes(system, locate(system, start=cwd) if place else None)
    judge_command(command, cwd, survey := Survey(homes), environ=system.environ)
    return may_reach_other_home(system, homes.own, command, cwd), bool({*survey.entered, *survey.swept} - {homes.own})


@pytest.mark.parametrize("place", ["project", *slow_cases("sibling", "project/.worktrees/nested")])
def test_on_the_gates_own_tables_and_most_need_no_parser(scratch, place):
    found = {command: looks(scratch, command, place) for _, command in load(*TABLES)}
    assert [command for command, answers in found.items() if answers == (False, True)] == []
    everyday = [found[command][0] for _, command in load("everyday")]
    assert sum(everyday) < len(everyday) / 3


@pytest.mark.slow
@pytest.mark.parametrize("place", ["project", "sibling", ""])
def test_on_every_way_to_spell_a_path(scratch, place):
    commands = [start + form.format(path) for start, form, path in product(STARTS, FORMS, PATHS)]
    assert [command for command in commands if looks(scratch, command, place) == (False, True)] == []


@pytest.mark.parametrize("form", ["cp README.md {}", "ruff format {}"])
def test_a_glob_that_matches_the_home_leaves_its_nested_worktree_alone_as_its_name_does(scratch, form):
    for path in ("../project", "../proj*"):
        assert looks(scratch, form.format(path), "project") == (False, False)
