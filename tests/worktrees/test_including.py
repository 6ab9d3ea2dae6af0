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


def test_a_folder_is_whole(repo):
    put(repo, ["deps/", "tmp/"], ["deps/", "tmp/"], "deps/a/file")
    repo.sh("mkdir -p deps/empty/deeper tmp; chmod 750 deps/a; chmod 700 deps/empty; ln deps/a/file deps/twin")
    repo.sh("git clone -q . deps/clone; ln -s a deps/link")
    path = repo.worktree("a")
    listing = "find deps tmp -printf '%p %y %m %l\\n' | sort"
    assert repo.sh(listing, path) == repo.sh(listing) and repo.status(path) == []
    assert repo.sh("git rev-parse --show-toplevel; git status -s", path / "deps/clone") == str(path / "deps/clone")
    assert (path / "deps/twin").stat().st_nlink == 1


def test_a_clone_that_is_named_itself_is_copied_without_its_worktrees_and_locks(repo):
    put(repo, ["lib"], ["lib"])
    repo.sh("git clone -q . lib; git -C lib worktree add -q ../../side; touch lib/.git/index.lock")
    clone = repo.worktree("a") / "lib"
    repo.commit(clone)
    assert len(repo.sh("git worktree list", clone).splitlines()) == 1


def test_nothing_that_is_tied_to_its_place_is_copied(repo):
    put(repo, ["deps/"], ["deps/"], "deps/file", "deps/env/pyvenv.cfg", "deps/conda/conda-meta/a", "deps/.fmlock/a")
    repo.sh("git worktree add -q deps/ours; git clone -q . ../other; git -C ../other worktree add -q $PWD/deps/theirs")
    repo.sh("git init -q --separate-git-dir ../apart deps/apart")
    assert [each.name for each in (repo.worktree("a") / "deps").iterdir()] == ["file"]


def test_a_clone_comes_from_one_checkout_and_is_not_filled_up_later(repo):
    put(repo, ["deps/"], ["deps/"])
    repo.sh("git clone -q . deps/lib; git -C deps/lib branch old")
    repo.set_up_with("test -e ../go")
    assert repo.fmlock("worktree", "a").status == 1
    repo.sh("git -C a/deps/lib branch -qD old; touch go", repo.worktrees)
    first = repo.worktree("a")
    for path in (first, repo.worktree("b", cwd=first)):
        assert repo.sh("git branch --list old", path / "deps/lib") == ""


def test_a_folder_may_ignore_itself(repo):
    put(repo, [], ["cache/"], "cache/deep/a")
    repo.sh("printf '# by a tool\\n*\\n' > cache/.gitignore")
    made = repo.make("a")
    assert made["copied"] == ["cache/.gitignore", "cache/deep/a"] and made["warnings"] == []
    assert repo.status(made["path"]) == []


def test_exceptions_and_tracked_files_in_a_folder_are_respected(repo):
    names = ["data/a", "data/big/a", "data/deep/a", "data/seen", "data/tracked"]
    put(repo, ["data/*", "!data/seen"], ["data/*", "!data/big"], *names)
    repo.sh("git add -f data/tracked; git commit -qm data; echo edit >> data/tracked")
    made = repo.make("a")
    assert made["copied"] == ["data/a", "data/deep/a"] and repo.status(made["path"]) == []


def test_an_absolute_link_into_the_main_checkout_leads_into_the_worktree(repo):
    put(repo, ["deps/", "left"], ["deps/"], "deps/z", "left")
    repo.sh(f"ln -s $PWD/deps/z deps/a; ln -s $PWD/left deps/b; ln -s ../../{repo.root.name}/.gitignore deps/c")
    path = repo.worktree("a")
    assert [(path / "deps" / name).resolve() for name in "abc"] == [path / "deps/z", path / "left", path / ".gitignore"]


def test_a_secret_that_only_a_tracked_folder_hides_stays_hidden(world, repo):
    put(repo, [], [".env"], "config/.env", "config/tracked")
    repo.sh("git add config/tracked; git commit -qm config; chmod 700 config; chmod 644 config/.env")
    copy = repo.worktree("a") / "config/.env"
    assert not copy.stat().st_mode & stat.S_IROTH or any(
        not each.stat().st_mode & stat.S_IXOTH for each in copy.parents
    )


@pytest.mark.real
def test_a_copy_that_is_cut_short_leaves_no_half_folder(world, repo):
    put(repo, ["deps/"], ["deps/"], "deps/a", "deps/z")
    (repo.root / "deps/big").write_bytes(bytes(1 << 21))
    assert "too large" in repo.sh("ulimit -f 1000; ! fmlock worktree a 2>&1")
    assert sorted(each.name for each in (repo.worktrees / "a").iterdir()) == [".git", ".gitignore"]
    repo.sh("mkdir -p a/.fmlock-copy/draft", repo.worktrees)  # as a kill leaves it
    assert repo.make("a")["copied"] == ["deps/a", "deps/big", "deps/z"]
    assert not (repo.worktrees / "a/.fmlock-copy").exists()


IN_THE_CLONE = {
    "untouched": "true",
    "looked": "git status; git gc -q",
    "committed": "git commit -qm own --allow-empty",
    "edited": "echo more >> work",
    "staged": "cp work kept; echo more >> work; git add work; mv kept work",
    "stashed": "echo more >> work; git stash -q; git stash -q -u; git stash pop -q",
    "added": "echo new > new",
    "ignored": "echo KEY=1 > .env",
}


def test_a_copied_clone_keeps_a_worktree_only_for_the_work_done_there(repo):
    put(repo, ["deps/"], ["deps/"])
    repo.sh("git clone -q . deps/lib")
    repo.commit(clone := repo.root / "deps/lib")
    repo.sh("echo 1 >> work; git stash -q; echo 2 >> work; echo 3 | tee notes staged; git add staged", clone)
    for name, script in IN_THE_CLONE.items():
        repo.sh(script, repo.merged(name) / "deps/lib")
    repo.sh("git commit -qa --amend -m later", clone)
    reasons = repo.prune()
    assert {name for name, reason in reasons.items() if "deps/lib/" in reason} == {*IN_THE_CLONE} - {
        "untouched",
        "looked",
    }
    assert reasons["untouched"] == ""


def test_a_copied_clone_whose_original_is_gone_keeps_a_worktree(repo):
    put(repo, ["deps/"], ["deps/"])
    repo.sh("git clone -q . deps/lib; git -C deps/lib commit -qm own --allow-empty")
    repo.merged("a")
    repo.sh("rm -rf deps; git clone -q . deps/lib")
    assert "deps/lib/ (unpushed commits)" in repo.prune()["a"]


def test_a_check_gets_whole_folders_and_only_what_differs_is_copied_again(shop):
    shop.commit(shop.main, **{".worktreeinclude": "cache\nown\n"})
    make = "git clone -q . cache/lib; mkdir cache/empty own; echo '*' > own/.gitignore; touch own/file"
    assert shop.world.terminal.run("sh", "-ec", make, cwd=shop.main).status == 0
    note = "stat -c '%i %z' own/file cache/lib/b >> ~/seen"
    spoil = "rmdir cache/empty && touch own/litter && git -C cache/lib branch new && git -C cache/lib rm -q a"
    shop.check(f"test -f cache/lib/a -a ! -e own/litter && git -C cache/lib diff --quiet HEAD && {note} && {spoil}")
    tree = shop.worktree("w")
    for name in "xy":
        shop.commit(tree, **{name: name})
        assert (landed := shop.land(tree)).status == 0, landed
    seen = (shop.world.user / "seen").read_text().splitlines()
    assert len(seen) == 4 and seen[:2] == seen[2:]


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
    assert made["copied"] == HOOKS and repo.status(path) == []
    assert ["until you trust the folder" in each for each in made["warnings"]] == [True]
    world.owner(path).kill()
    assert repo.fmlock("init", "--uninstall").status == 0
    assert sorted(each.name for each in path.iterdir()) == [".git", ".gitignore"] and repo.status() == []
    assert "no project" in repo.fmlock("status", cwd=path).out
    repo.sh(f"git worktree remove {path}; fmlock init; fmlock init --uninstall")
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


@pytest.mark.parametrize("aim", ["dev.secret", "$PWD/dev.secret"])
def test_an_included_link_to_an_ignored_file_that_is_not_included_gives_its_content(world, aim):
    repo = Repository(world)
    repo.sh(f"echo '*.secret' >> .gitignore; echo .env > .worktreeinclude; echo KEY > dev.secret; ln -s {aim} .env")
    assert (path := repo.worktree("a") / ".env").read_text() == "KEY\n" and not path.is_symlink()
