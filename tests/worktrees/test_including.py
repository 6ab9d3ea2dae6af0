"""The ignored files that a new worktree gets: those of `.worktreeinclude`, and the hooks of other agents."""

import json
import stat
from pathlib import Path

import pytest

from tests.worktrees.repository import Repository

AGENTS = [f"--agent={name}" for name in ("claude", "codex", "copilot", "gemini", "opencode", "pi")]
CODEX, GEMINI = ".codex/hooks.json", ".gemini/settings.json"
HOOKS = [CODEX, GEMINI, ".github/hooks/fmlock.json", ".opencode/plugins/fmlock.js", ".pi/extensions/fmlock.js"]


@pytest.fixture
def repo(world):
    return Repository(world)


def put(repo, ignored, listed, *files):
    (repo.root / ".git/info/exclude").write_text("\n".join([".worktreeinclude", *ignored, ""]))
    (repo.root / ".worktreeinclude").write_text("\n".join([*listed, ""]))
    for name in files:
        (repo.root / name).parent.mkdir(parents=True, exist_ok=True)
        (repo.root / name).write_text(name)


def test_a_file_must_match_and_be_ignored(repo):
    wanted = [".env", ":odd [1]\n.key", "app/.env", "certs/deep/a.pem", "top.local"]
    others = ["app/top.local", "big.key", "notes.txt", "unlisted.log"]
    listed = ["# secrets", ".env", "certs/", "/top.local", "*.key", "!big.key", "notes.txt", ".gitignore"]
    put(repo, ["certs/", "*.local", "*.key", "*.log"], listed, *wanted, *others)
    repo.sh("echo '# edited' >> .gitignore")
    made = repo.make("a")
    assert made["copied"] == wanted and repo.status(made["path"]) == []
    assert [name for name in wanted + others if Path(made["path"], name).exists()] == wanted


def test_everything_leaves_out_the_state_and_the_other_worktrees(world, repo):
    put(repo, [], ["*"], ".env")
    world.owner()
    assert repo.make("a")["copied"] == repo.make("b")["copied"] == [".env", ".worktreeinclude"]


def test_modes_stay_and_links_lead_to_the_same_content(world, repo):
    put(repo, ["keys/", "*.link"], ["keys/", "*.link", ".env"], ".env", "keys/id", "keys/run")
    repo.sh("chmod 700 keys; chmod 400 keys/id; chmod 755 keys/run; mkfifo keys/pipe; mkdir ../shared")
    repo.sh("ln -s .env in.link; ln -s ../shared out.link; ln -s nowhere broken.link")
    path = repo.worktree("a")
    modes = [stat.S_IMODE((path / name).stat().st_mode) for name in ("keys", "keys/id", "keys/run")]
    assert modes == [0o700, 0o400, 0o755] and not (path / "keys/pipe").exists()
    aims = [(path / f"{name}.link").resolve() for name in ("in", "out", "broken")]
    assert aims == [path / ".env", world.root / "shared", path / "nowhere"]


def test_nothing_is_copied_over_through_or_into_the_sight_of_the_branch(world, repo):
    repo.sh("git switch -qc old; mkdir ../far; ln -s ../../../far a; touch b; echo old > c; git rm -q .gitignore")
    repo.sh("git add .; git commit -qm old; git switch -q main")
    put(repo, ["/a/", "/b/", "/c"], ["a/", "b/", "c", ".env"], "a/x", "b/x", "c", ".env")
    made = repo.make("new", "--from", "old")
    assert made["copied"] == [] and made["warnings"] == ["Not copied, since this branch does not ignore them: .env."]
    assert repo.status(made["path"]) == [] and not any((world.root / "far").iterdir())


def test_a_copy_is_made_once_and_a_worktree_hands_on_its_own(repo):
    put(repo, [], [".env"], ".env")
    (path := repo.worktree("a")).joinpath(".env").write_text("mine")
    assert repo.make("a")["copied"] == [] and (repo.worktree("b", cwd=path) / ".env").read_text() == "mine"


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_list_from_windows_is_read(repo, encoding):
    put(repo, ["*.key"], [], ".env", "é.key")
    (repo.root / ".worktreeinclude").write_bytes(".env\r\né.key".encode(encoding))
    assert repo.make("a")["copied"] == [".env", "é.key"]


def test_an_unreadable_list_is_named_with_the_way_to_finish(repo):
    put(repo, [], [], ".env")
    (repo.root / ".worktreeinclude").write_bytes(b".env\n\xe9.key\n")
    failed = repo.fmlock("worktree")
    assert failed.status == 1 and ".worktreeinclude: line 2 is not UTF-8" in failed.err
    put(repo, [], [".env"])
    assert "Copied .env." in repo.sh(failed.err.partition("finish it: ")[2])


def test_hooks_are_copied_and_go_again_with_fmlock(world, repo):
    exclude = (repo.root / ".git/info/exclude").read_text()
    repo.fmlock("init", "--mcp", *AGENTS)
    made = repo.make("a")
    path = Path(made["path"])
    assert made["copied"] == HOOKS and repo.status(path) == [] and made["warnings"] == []
    world.owner(path).kill()
    assert repo.fmlock("init", "--uninstall").status == 0
    assert sorted(each.name for each in path.iterdir()) == [".git", ".gitignore"] and repo.status() == []
    assert "no project" in repo.fmlock("status", cwd=path).out
    repo.sh("git worktree remove .worktrees/a; fmlock init; fmlock init --uninstall")
    assert (repo.root / ".git/info/exclude").read_text() == exclude


def test_init_renews_the_copies_and_keeps_what_else_they_hold(repo):
    repo.fmlock("init", "--agent=gemini")
    copy = repo.worktree("a") / GEMINI
    fresh = json.loads(copy.read_text())
    copy.write_text(json.dumps(fresh | {"theme": "dark"}).replace("/bin/python", "/gone/python"))
    repo.fmlock("init", "--agent=codex")
    assert json.loads(copy.read_text()) == fresh | {"theme": "dark"}
    assert repo.make("a")["copied"] == [CODEX]
    repo.fmlock("init", "--uninstall", "--agent=gemini")
    assert json.loads(copy.read_text()) == {"theme": "dark"} and (copy.parent.parent / CODEX).exists()


def test_a_worktree_that_was_set_up_by_itself_or_has_a_broken_copy_is_left_alone(repo):
    repo.fmlock("init", "--agent=codex")
    own, broken, plain = map(repo.worktree, "abc")
    repo.fmlock("init", "--agent=codex", cwd=own)
    (broken / CODEX).write_text(text := (broken / CODEX).read_text() + "}")
    assert repo.fmlock("init", "--uninstall").status == 0
    assert (own / CODEX).exists() and (broken / CODEX).read_text() == text and not (plain / CODEX).exists()
