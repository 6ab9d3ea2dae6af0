"""Which check a landing has to pass, when the settings are in git."""

import pytest

from tests.support import eventually
from tests.worktrees.shop import says

FILE = ".fmlock/config.toml"
STRICT = "[land]\ncheck = '! ls bad'\n"


@pytest.fixture(autouse=True)
def tracked(shop):
    shop.git("branch", "older")
    shop.world.settings(STRICT)
    shop.commit(shop.main, **{FILE: STRICT, ".gitignore": "state\n"})


def trust(shop, result):
    command = result.err.partition("user to run: ")[2].partition("\n")[0]
    assert shop.world.terminal.run("sh", "-c", f"{command} --yes").status == 0


@pytest.mark.real
def test_a_landing_that_waited_gets_the_check_that_is_in_force_at_its_turn(shop):
    go = shop.world.root / "go"
    stricter = f"[land]\ncheck = 'touch {go}.begun; until test -e {go}; do sleep 0.02; done; ! ls worse'\n"
    first, second = shop.worktree("first", **{FILE: stricter}), shop.worktree("second", worse="")
    trust(shop, shop.refused(first))
    ahead = shop.start(first)
    eventually(go.with_suffix(".begun").exists)
    says(behind := shop.start(second), "in the queue")
    go.touch()
    assert (ahead.result().status, behind.result().status, shop.files) == (0, 1, {FILE})


def test_a_target_that_is_not_checked_out_keeps_its_check(shop):
    tree = shop.worktree("w", bad="", **{FILE: ""})
    shop.git("switch", "-q", "older")
    assert shop.refused(tree, "--json").json["error"] == "CheckFailed"


def test_settings_that_would_stop_later_landings_do_not_land(shop):
    tree = shop.worktree("w", **{FILE: "[land\n"})
    assert "not valid TOML" in shop.refused(tree).err
    shop.commit(tree, **{FILE: "[land]\ncheck = 'false'\n"})
    trust(shop, shop.refused(tree))
    assert "`false` failed" in shop.refused(tree).err


def test_an_approved_check_replaces_one_that_cannot_pass(shop):
    shop.commit(shop.main, bad="")
    tree = shop.worktree("w", **{FILE: "[land]\ncheck = 'ls bad'\n"})
    trust(shop, shop.refused(tree))
    assert shop.land(tree).status == 0 and shop.land(shop.worktree("next", a="new\n")).status == 0


def test_each_project_whose_files_change_is_checked_in_its_folder(shop):
    (shop.main / "app/.fmlock").mkdir(parents=True)
    shop.commit(shop.main, **{f"app/{FILE}": "[land]\ncheck = '! ls wrong'\n"})
    shop.world.terminal.fmlock("trust", "--yes", cwd=shop.main / "app")
    assert shop.land(shop.worktree("top", wrong=""), "--json").json["check"] == "! ls bad"
    assert "`! ls wrong` failed" in shop.refused(shop.worktree("w", **{"app/wrong": ""})).err


def test_at_the_top_of_a_worktree_it_names_the_folder_of_the_project(shop):
    (shop.main / "app").mkdir()
    shop.git("mv", ".fmlock", "app")
    shop.git("commit", "-qm", "move")
    shop.world.terminal.fmlock("worktree", "w", cwd=shop.main / "app")
    tree = shop.worktrees / "w"
    assert shop.land(tree).err.endswith(f"Run this in {tree}/app.\n")
