"""What a landing says of dependencies that it leaves out of date, and of a check that is not set."""

import pytest

from tests.hooks.turns import idle_owner, work
from tests.support import FMLOCK

NPM = {"package.json": "{}\n", "package-lock.json": "{}\n"}
SET_UP = "[worktree]\nsetup = 'echo install'"


def test_the_owner_is_told_what_to_run_after_a_lock_file_lands(shop):
    shop.commit(shop.main, **NPM)
    owner = idle_owner(shop.world)
    landed = shop.land(shop.worktree("w", **{"package-lock.json": "{ }\n"}))
    advice = f"package-lock.json changed, so the dependencies in {shop.main} may be out of date. Run there: npm ci"
    told = work(owner)
    assert advice in told.context and advice in told.notice and advice in landed.out


def test_an_agent_is_told_only_if_nobody_owns_the_target(shop):
    shop.commit(shop.main, **NPM)
    agent, folder = shop.world.claude(), shop.worktree("w", **{"package-lock.json": "{ }\n"})
    assert "Run there: npm ci" in agent.run(FMLOCK, "land", cwd=folder).out
    owner = idle_owner(shop.world)
    shop.commit(folder, **{"package-lock.json": "{  }\n"})
    landed = agent.run(FMLOCK, "land", cwd=folder)
    assert landed.status == 0 and "Run there" not in landed.out and "Run there: npm ci" in work(owner).context


@pytest.mark.parametrize(("is_approved", "command"), [(True, "echo install"), (False, "npm ci")])
def test_the_projects_own_set_up_is_named_if_it_is_approved(shop, is_approved, command):
    owner = idle_owner(shop.world)
    assert shop.land(shop.worktree("w", **NPM)).status == 0
    shop.check("true", SET_UP, trust=is_approved)
    assert f"Run there: {command}\n" in work(owner).context


def test_a_manifest_in_a_subfolder_is_installed_there(shop):
    (folder := shop.worktree("w")).joinpath("docs").mkdir()
    shop.commit(folder, **{f"docs/{name}": text for name, text in NPM.items()})
    assert "Run there: (cd docs && npm ci)\n" in shop.land(folder).out


def test_a_worktree_that_gets_the_targets_lock_file_is_told_too(shop):
    folder = shop.worktree("w", a="new\n")
    shop.commit(shop.main, **NPM)
    (warning,) = shop.land(folder, "--json").json["warnings"]
    assert f"the dependencies in {folder} may be out of date. Run there: npm ci" in warning


def test_an_unknown_package_manager_gets_no_command(shop):
    assert "out of date. Install them again." in shop.land(shop.worktree("w", **{"mix.lock": "a\n"})).out


def test_nothing_is_said_if_no_manifest_changed(shop):
    shop.commit(shop.main, **NPM)
    shop.check("true", SET_UP)
    owner = idle_owner(shop.world)
    landed = shop.land(shop.worktree("w", **{"requirements.md": "be fast\n"}))
    told = work(owner).context
    assert "w landed on main" in told and "dependencies" not in told + landed.out


def test_a_landing_without_a_check_says_how_to_get_one(shop):
    assert "To get a check" not in shop.land(shop.worktree("checked", c="c\n")).out
    shop.world.settings("")
    said = shop.land(shop.worktree("person", a="new\n")).out
    assert "To get a check, run `fmlock init` in the main checkout" in said and "`fmlock trust`" in said
    said = shop.world.claude().run(FMLOCK, "land", cwd=shop.worktree("agent", b="new\n")).out
    assert "To get a check, ask the user to run `fmlock init`" in said
