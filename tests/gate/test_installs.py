"""An install in a worktree whose folder of dependencies is a link to the main checkout's."""

import pytest

from fmlock.gate.paths.home_judge import HomeJudge
from fmlock.gate.paths.survey import Survey
from fmlock.gate.shell import judge_command
from fmlock.home import index
from fmlock.home.locate import Homes, locate
from fmlock.system.machine import System
from tests.fastpath.agreement import may_reach_other_home
from tests.support.commands import add_worktree, make_repository

REFUSED = {
    "node_modules": """npm ci; npm install; npm i left-pad; npm uninstall x; npm clean-install; npm prune; npm audit fix
        npm --prefix . ci; pnpm install; pnpm --filter web add x; yarn; yarn --frozen-lockfile; yarn remove x
        yarn workspace web add x; bun install; bun remove x; corepack pnpm i; npx yarn@1 install; cd src && npm ci
        npm run setup; sh -c 'npm ci'; timeout 60 npm ci 2>&1 | tail; fmlock run -- npm ci""",
    ".venv": """uv sync; uv add x; uv run pytest; uv venv; uv pip install x; pip install -e .; pip3 uninstall -y x
        python3 -m pip install x; .venv/bin/pip install x; .venv/bin/python -m pip install x; cd src && uv sync
        . .venv/bin/activate && pip install x; poetry install; poetry sync; poetry run pip install x; pdm sync
        pipenv install""",
    "vendor": "bundle; bundle install; bundle clean; composer install; composer require x; composer dump-autoload",
    "vendor/bundle": "bundle install",
}
PASSED = """npm test; npm ls; npm run build; npm ci --dry-run; npm i -g x; npm i --package-lock-only; npm audit; yarn -v
    yarn test; npx jest; uv lock; uv run --no-sync pytest; uv pip list; uv venv other; pip install --target lib x
    pip list; .venv/bin/pytest; poetry lock; bundle exec rspec; composer show; cd tool && npm ci; rm -rf node_modules
    rm node_modules && npm ci; unlink .venv && uv sync; rm vendor && composer install"""


def commands(text):
    return [each.strip() for each in text.replace("\n", ";").split(";")]


@pytest.fixture
def worktree(world):
    make_repository(world)
    folder = add_worktree(world)
    (folder / "src").mkdir()
    (folder / "tool").mkdir()
    (folder / "tool/package.json").write_text("{}")
    (folder / "package.json").write_text('{"scripts": {"setup": "npm ci", "test": "jest", "build": "tsc"}}')
    return folder


def link(world, worktree, name):
    (world.home / name).mkdir(parents=True)
    (world.home / name / "installed").touch()
    (worktree / name).parent.mkdir(parents=True, exist_ok=True)
    (worktree / name).symlink_to(world.home / name)


def objection(world, worktree, command):
    """The main checkout's, by the steps of the hook. Empty if one of them lets the command through."""
    system, cwd = System({"HOME": str(world.user)}), str(worktree)
    homes, main = Homes(system, locate(system, start=cwd)), locate(system, start=str(world.home))
    (worktree / ".fmlock").mkdir(exist_ok=True)
    index.introduce(main)
    judge_command(command, cwd, survey := Survey(homes), environ=system.environ)
    if not (
        may_reach_other_home(system, homes.own, command, cwd) and main.path in [each.path for each in survey.entered]
    ):
        return ""
    verdict = judge_command(command, cwd, HomeJudge(main), environ=system.environ)
    return "" if verdict.answer == "pass" else f"{verdict.answer}: {verdict.reason}"


@pytest.mark.parametrize("name", REFUSED)
def test_an_install_through_a_link_is_refused_with_the_cure(world, worktree, name):
    assert [each for each in commands(REFUSED[name]) if objection(world, worktree, each)] == []
    link(world, worktree, name)
    found = {each: objection(world, worktree, each) for each in commands(REFUSED[name])}
    wanted = f"{name}`, then install"
    assert {each: said for each, said in found.items() if not (said.startswith("deny") and wanted in said)} == {}


def test_using_the_link_and_removing_it_pass(world, worktree):
    for name in ("node_modules", ".venv", "vendor"):
        link(world, worktree, name)
    assert {each: said for each in commands(PASSED) if (said := objection(world, worktree, each))} == {}


def test_emptying_it_by_hand_is_refused(world, worktree):
    link(world, worktree, "node_modules")
    link(world, worktree, "vendor")
    assert "only the link" in objection(world, worktree, "rm -rf node_modules/")
    others = "rm -rf node_modules/*; rm -rf node_modules/ && npm ci; find node_modules/ -delete; go mod vendor"
    assert [each for each in commands(others) if not objection(world, worktree, each).startswith("deny")] == []


def test_a_link_in_any_member_of_a_workspace_counts(world, worktree):
    link(world, worktree, "apps/web/node_modules")
    (worktree / "apps/web/package.json").write_text("{}")
    assert not objection(world, worktree, "pnpm install")
    (worktree / "pnpm-workspace.yaml").touch()
    assert "`rm apps/web/node_modules`" in objection(world, worktree, "pnpm install")


def test_a_link_that_the_line_itself_makes_is_a_question(world, worktree):
    (world.home / "node_modules").mkdir()
    assert objection(world, worktree, f"ln -s {world.home}/node_modules node_modules && npm ci").startswith("ask")


def test_an_owner_without_links_needs_no_parser(world, worktree):
    system = System({"HOME": str(world.user)})
    (worktree / "node_modules").mkdir()
    (worktree / ".fmlock").mkdir(exist_ok=True)
    index.introduce(own := locate(system, start=str(worktree)))
    assert not any(
        may_reach_other_home(system, own, each, str(worktree)) for each in ("npm ci", "uv sync", "bundle install")
    )


def test_the_owner_of_the_worktree_is_refused_while_another_session_owns_the_main_checkout(world, worktree):
    link(world, worktree, "node_modules")
    owner, session = world.owner(), world.owner(worktree)
    refusal = session.bash("npm ci")
    assert refusal.decision == "deny" and "`rm node_modules`" in refusal.reason and f"pid {owner.pid}" in refusal.reason
    assert session.bash("rm node_modules && npm ci").silent and session.bash("npm test").silent
