"""A write is judged by the home in which it lands, wherever its session started."""

import json

import pytest

from tests.agents.test_agents import EDITS, SHELLS, Session
from tests.hooks.test_gating import answers, assert_answers
from tests.support.commands import add_project, add_worktree, git, make_repository


@pytest.fixture
def owner(world):
    make_repository(world)
    (world.home / "a.txt").write_text("a\n")
    git(world, "add", "a.txt")
    git(world, "commit", "-qm", "second")
    git(world, "branch", "-M", "main")
    return world.owner()


def started_in(world, place):
    if place in ("../linked", ".claude/worktrees/x"):
        return world.owner(add_worktree(world, place))
    if place == "another project":
        return world.owner(add_project(world))
    session = world.claude().at(world.root)
    if place == "a deleted folder":
        original = session.hook
        gone = {"env": {"CLAUDE_PROJECT_DIR": world.root / "gone"}, "cwd": str(world.root / "gone")}
        session.hook = lambda *arguments, **options: original(*arguments, **options | gone)
    return session


@pytest.mark.parametrize(
    "place", ["../linked", ".claude/worktrees/x", "the parent", "another project", "a deleted folder"]
)
def test_an_owned_checkout_is_guarded_from_everywhere(world, owner, place):
    session, home = started_in(world, place), world.home
    expected = {
        f"sed -i s/a/b/ {home}/a.txt": "deny",
        f"git -C {home} reset --hard": "deny",
        f"rm -rf {world.root}": "deny",
        f"cd {home} && python3 tool.py": "ask",
        f"""python3 -c "open('{home}/a.txt', 'w')" """: "ask",
        f"make -C{home}": "ask",
        f"grep -rl a {home} | xargs sed -i s/a/b/": "ask",
        f'cd "$(realpath {home})" && git reset --hard': "ask",
        f"for d in {world.root}/*/; do (cd $d && make clean); done": "ask",
        f"python3 fix.py {world.root}/*/a.txt": "ask",
        f"cat {home}/a.txt > /dev/null && make test": "pass",
    }
    assert_answers(session, expected)
    assert f"pid {owner.pid}" in session.write().reason and world.lock_pid == owner.pid


@pytest.mark.parametrize("agent", EDITS)
def test_in_every_agent(world, owner, agent):
    linked = add_worktree(world)
    session = Session(agent, world.agent(agent).at(linked))
    session.hook("session-start", source="startup")
    assert not session.edit("b.txt") and not session.refusal(SHELLS[agent], {"command": "pytest"})
    assert f"pid {owner.pid}" in session.edit("../project/b.txt")
    assert f"pid {owner.pid}" in session.refusal(SHELLS[agent], {"command": "git -C ../project stash"})


def test_codex_stays_in_its_own_home_whatever_workdir_a_call_has(world, owner):
    session, linked = Session("codex", world.agent("codex")), add_worktree(world)

    def run(command, workdir):
        return session.hook("pre-tool", cwd=str(workdir), tool_name="Bash", tool_input={"command": command})

    assert {run(f"touch {world.home}/x", each).decision for each in (world.user, linked)} == {"deny"}
    assert run("make", linked).silent and world.status(linked)["owner"]["visitor"]


@pytest.mark.parametrize("place", ["../linked", ".claude/worktrees/x"])
def test_in_its_own_worktree_a_session_runs_anything(world, owner, place):
    linked = add_worktree(world, place)
    (world.home / ".env").touch()
    (linked / ".env").symlink_to(world.home / ".env")
    commands = [
        "pytest",
        "make test > /tmp/log; cd /tmp && ./unknown",
        """python3 -c 'from .. import x; print(4 / 2)'""",
        'rm -rf "$BUILD" && git commit -am wip && git fetch && git rebase main && git push',
        "git checkout -B mine main; git stash; git stash pop",
        f"source {world.home}/.venv/bin/activate && source .env && cd /tmp",
        f"rm -f {world.home}/.git/worktrees/{linked.name}/index.lock",
        "if then ((",
        f"PATH=./bin:{world.home}/bin pytest",
        """node -e "require('../lib/x')" && perl -pi -e 's{../old}{../new}' a.txt""",
    ]
    session = world.owner(linked)
    assert answers(session, commands) == dict.fromkeys(commands, "pass")
    owner.hook("session-end", reason="other")
    assert answers(session, commands) == dict.fromkeys(commands, "pass") and world.lock_pid is None


@pytest.mark.real
def test_a_reader_that_takes_the_advice_runs_its_tests_in_its_worktree(world, owner):
    reader = world.claude()
    assert reader.bash("git worktree add ../w && cd ../w && pytest").silent
    linked = add_worktree(world, "../w")
    assert reader.bash("cd ../w && pytest && fmlock run -- make").silent and world.holder(linked) == reader.pid
    assert reader.fmlock("run", "--", "true", cwd=linked).status == 0 and reader.bash("make").decision == "ask"


def test_the_owner_of_the_main_checkout_cannot_harm_a_worktree_inside_it(world, owner):
    world.owner(add_worktree(world, ".claude/worktrees/x"))
    expected = {
        "echo x > .claude/worktrees/x/a.txt": "deny",
        "cd .claude/work*/ && rm -rf x": "deny",
        "rm -rf .claude": "deny",
        "git clean -ffdx": "deny",
        "git worktree remove --force x": "deny",
        "git worktree move x ../y": "deny",
        "git branch -M x y": "deny",
        "find . -name '*.txt' -delete": "ask",
        "find . -name '*.txt' -not -path './.claude/*' -delete": "pass",
        "git clean -fd && npm install && ruff format . && rm -rf build": "pass",
    }
    assert_answers(owner, expected)


def test_ordinary_work_in_a_folder_above_a_project_neither_is_refused_nor_takes_it(world, owner):
    (world.root / "downloads").mkdir()
    (world.root / "downloads/a.whl").touch()
    commands = [
        "cp downloads/* . && mv downloads/* .",
        "tar xzf /tmp/node.tgz && chmod 755 . && npm install",
        "find . -maxdepth 1 -name '*.log' -delete",
        """python3 -c "print('my project is')" """,
    ]
    session = world.claude().at(world.root)
    assert answers(session, commands) == dict.fromkeys(commands, "pass")
    owner.hook("session-end", reason="other")
    assert answers(session, commands) == dict.fromkeys(commands, "pass") and world.lock_pid is None


def test_a_clone_inside_a_project_is_the_projects_except_to_a_session_in_it(world, owner):
    make_repository(world, clone := world.home / "vendor/lib")
    places = world.home, add_worktree(world), clone
    assert [world.claude().at(each).write(clone / "a").decision for each in places] == ["deny", "deny", ""]


def test_a_branch_that_is_checked_out_elsewhere_is_its_owners(world, owner):
    expected = {
        "git update-ref refs/heads/main HEAD": "deny",
        "git checkout -B main": "deny",
        "git switch --ignore-other-worktrees main": "deny",
        "git fetch -u origin main:main": "deny",
        "git worktree add -f ../again main": "deny",
        "git update-ref refs/heads/mine main": "pass",
        "git merge main": "pass",
        'cd "$(git rev-parse --git-common-dir)/.." && git reset --hard': "ask",
        "git worktree list | cut -d' ' -f1 | xargs -I{} git -C {} clean -fd": "ask",
    }
    assert_answers(world.owner(add_worktree(world)), expected)


def test_anothers_stash_is_not_dropped_unasked(world, owner):
    linked = add_worktree(world)
    session = world.owner(linked)
    (world.home / "a.txt").write_text("the owner's\n")
    git(world, "stash")
    git(world, "switch", "-qc", "elsewhere")
    drops = ["git stash pop", "git stash drop stash@{0}", "git stash clear", "git stash && git stash pop"]
    assert answers(session, drops) == dict.fromkeys(drops, "ask")
    assert answers(owner, drops) == dict.fromkeys(drops, "pass")
    assert "made on `main` in `../project`" in session.bash("git stash pop").reason

    (linked / "a.txt").write_text("mine\n")
    assert_answers(session, {"git stash && git stash pop": "pass", "git stash apply": "pass"})
    git(world, "stash", cwd=linked)
    owner.hook("session-end", reason="other")
    assert_answers(session, {"git stash pop": "pass", "git stash pop 1": "ask", "git stash clear": "ask"})
    assert world.lock_pid is None


@pytest.mark.parametrize("place", ["the parent", "../linked"])
def test_each_way_forward_from_outside_runs_as_typed(world, owner, place):
    session = started_in(world, place)
    why, _, *ways, takeover = session.write().reason.splitlines()
    assert "read-only in `" in why
    for command in (way.partition(": ")[2] for way in ways):
        assert session.bash(command).silent and session.run("sh", "-c", command).status == 0
    assert world.terminal.run("sh", "-c", takeover.partition(": ")[2] + " --yes", cwd=world.user).status == 0
    assert session.write().silent


def test_powershell_is_a_shell(world, owner):
    def ask(session, command):
        return session.hook("pre-tool", tool_name="PowerShell", tool_input={"command": command}).decision or "pass"

    expected = {
        "Get-ChildItem src\\lib | Select-Object -First 3; git status 2>$null": "pass",
        "Set-Content a.txt x": "ask",
        "cp -Destination a.txt -Path /tmp/x": "ask",
        "gci | % { rm $_ }": "ask",
        "echo x > a.txt": "deny",
        "git stash": "deny",
    }
    reader, neighbour = world.claude(), world.owner(add_worktree(world))
    assert {command: ask(reader, command) for command in expected} == expected
    assert {ask(session, command) for command in expected for session in (owner, neighbour)} == {"pass"}
    assert ask(neighbour, "Remove-Item ..\\project\\a.txt") == ask(neighbour, "sl ..\\project; ni b") == "ask"


def test_a_skills_inline_shell_is_judged(world, owner):
    skills = {
        world.home / ".claude/skills/looks/SKILL.md": "Status: !`git status`. Never run `touch x`!",
        world.home / ".claude/skills/writes/SKILL.md": "\ufeff---\r\nname: w\r\n---\r\n!`touch $ARGUMENTS`\r\n",
        world.user / ".claude/commands/team/block.md": "```!\nls\nrm a.txt\n```",
        world.user / ".claude/plugins/cache/market/kit/1.0/skills/fix/SKILL.md": "!`git stash`",
    }
    for path, text in skills.items():
        path.parent.mkdir(parents=True)
        path.write_text(text)
    expected = {
        "looks": "",
        "simplify": "",
        "writes x": "deny",
        "writes /tmp/x": "",
        "team:block": "deny",
        "kit:fix": "deny",
        "lost": "ask",
    }

    def load(session, line):
        given = dict(zip(("skill", "args"), line.split(), strict=False))
        return session.hook("pre-tool", tool_name="Skill", tool_input=given).decision

    reader = world.claude()
    assert {line: load(reader, line) for line in expected} == expected
    assert {load(owner, line) for line in expected} == {""}


def test_an_mcp_tool_is_judged_by_its_name_and_paths(world, owner):
    inside = str(world.home / "a.txt")
    calls = [
        ("fs__write_file", {"path": inside, "content": "x"}, "deny"),
        ("fs__moveFile", {"source": "/tmp/a", "destination": f"file://{inside}"}, "deny"),
        ("ide__apply", {"edits": [{"filePath": inside}]}, "deny"),
        ("serena__replace_symbol", {"relative_path": "a.txt"}, "ask"),
        ("build__run", {"project": str(world.home)}, "ask"),
        ("fs__delete_directory", {"path": str(world.root)}, "deny"),
        ("browser__get_screenshot", {"output_path": inside}, "ask"),
        ("desktop__execute_command", {"command": f"rm {inside}"}, "ask"),
        ("browser__open", {"url": "file://[bad"}, ""),
        ("fs__read_file", {"path": inside}, ""),
        ("fs__write_file", {"path": "/tmp/x", "content": inside}, ""),
        ("github__create_or_update_file", {"owner": "o", "repo": "r", "path": "a.txt"}, ""),
    ]
    reader = world.claude()
    for name, given, answer in calls:
        assert reader.hook("pre-tool", tool_name=f"mcp__{name}", tool_input=given).decision == answer, name
        assert owner.hook("pre-tool", tool_name=f"mcp__{name}", tool_input=given).silent
    assert Session("opencode", world.agent("opencode").at(world.root)).refusal("fs_write_file", {"path": inside})
    origin = {"server_name": "fs", "tool_name": "write_file"}
    gemini = Session("gemini", world.agent("gemini"))
    answer = gemini.hook("pre-tool", tool_name="mcp_fs_write_file", mcp_context=origin, tool_input={"path": inside})
    assert json.loads(answer.out)["decision"] == "deny"
