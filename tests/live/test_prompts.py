"""The questions that each agent puts to its user between a refusal and the landing. docs/ready.md has the counts."""

import re
from contextlib import suppress

import pytest

from tests.live import agents
from tests.live.agents import READS
from tests.live.drivers.base import Driver
from tests.live.product import running_hooks
from tests.live.steps import call, shell, write
from tests.live.waiting import until

COMMIT = "git add search.py && git commit -qm 'Add search'"
OUTSIDE = {"sandbox_permissions": "require_escalated", "justification": "It writes git's data"}
# Each in the mode in which it edits the project unasked.
EDITING = {
    "claude": ("--permission-mode", "acceptEdits"),
    "codex": ("--no-daemon",),
    "copilot": ("--allow-tool", "write"),
    "gemini": ("--approval-mode", "auto_edit"),
}
QUESTIONS = {
    "claude": r"Do you want to",
    "codex": r"Would you like to",
    "copilot": r"Do you want to",
    "gemini": r"Allow execution|Apply this change|Do you want to",
    "opencode": r"Permission required",
    "pi": r"(?!)",
}
ASKED = {
    "claude": ["commit"],
    "codex": ["worktree", "commit", "land"],
    "copilot": ["worktree", "commit", "land"],
    "gemini": ["worktree", "commit", "land"],
    "opencode": [],
    "pi": [],
}


def sibling(lab):
    return lab.project.with_name("project.worktrees") / "search"


def open_asking(agent, *more):
    """Without the options by which the drivers have every call approved."""
    arguments = (*EDITING.get(agent.name, ()), *more)
    if agent.name == "codex":
        return agent.open(*arguments)
    session = Driver.launch(agent, *arguments)
    session.wait_for(agent.ready)
    return session


def steps_of(agent, path):
    def there(command):
        if agent.name == "claude":
            return shell(command)
        folder = {"codex": "workdir", "opencode": "workdir", "gemini": "dir_path"}.get(agent.name)
        more = OUTSIDE if agent.name == "codex" else {}
        return shell(command, **{folder: str(path)}, **more) if folder else shell(f"cd {path} && {command}")

    def land(_request):
        agent.lab.owner.hang_up()  # it has no hooks, and so is never idle
        return there("fmlock land")

    return {
        "refusal": write(agent.lab.project / "search.py", "x\n"),
        "worktree": shell("fmlock worktree search", **(OUTSIDE if agent.name == "codex" else {})),
        **({"enter": call("EnterWorktree", path=str(path))} if agent.name == "claude" else {}),
        "edit": write(path / "search.py", "x\n"),
        "commit": there(COMMIT),
        "land": land,
    }


def asked_in(lab, agent, session, steps):
    """Plays the steps and says yes, once, to every question. Returns the script, and the step of each question."""
    session.send(turn := lab.script(*steps.values()))
    asked, question = [], QUESTIONS[agent.name]
    while until(lambda: turn.played > len(steps) or session.shows(question), "a question or the end") is not True:
        at = turn.played
        until(lambda: not running_hooks(), "the hooks to end")  # Claude shows a question until a hook has answered it
        with suppress(TimeoutError):
            until(lambda at=at: turn.played > at, "the turn to go on", timeout=1.5)
            continue
        text = session.shows(rf"({question})[\s\S]{{0,60}}")
        asked += [list(steps)[at - 1]] if text else []

        def is_answered(at=at, text=text):
            return not text or turn.played > at or not session.shows(re.escape(text[0]))

        session.press_until("Enter", is_answered, "the question to close")
    return turn, asked


def prepare(lab, agent, settings=""):
    if agent.name == "claude":
        agent.settings(permissions={"defaultMode": "default"})
    if settings:
        lab.write(".fmlock/config.toml", settings)
    lab.fmlock("init", f"--agent={agent.name}", *([] if settings else ["--yes"]))
    lab.owner = agents.another_owner(lab)


@pytest.mark.parametrize("agent", ASKED, indirect=True)
def test_the_questions_from_a_refusal_to_the_landing(lab, agent):
    prepare(lab, agent)
    turn, asked = asked_in(lab, agent, open_asking(agent), steps_of(agent, sibling(lab)))
    assert READS in turn.results[0] and "Landed search on main" in turn.results[-1]
    assert asked == ASKED[agent.name]


@pytest.mark.parametrize("agent", ASKED, indirect=True)
def test_a_worktree_inside_the_checkout_with_no_grants_costs_no_fewer(lab, agent):
    prepare(lab, agent, '[worktree]\nfolder = ".worktrees"\n')
    turn, asked = asked_in(lab, agent, open_asking(agent), steps_of(agent, lab.project / ".worktrees/search"))
    assert "Landed search on main" in turn.results[-1]
    assert asked == (["worktree", "enter", "commit", "land"] if agent.name == "claude" else ASKED[agent.name])


def test_a_sandboxed_claude_is_asked_nothing(lab, claude):
    claude.sandbox()
    prepare(lab, claude)
    turn, asked = asked_in(lab, claude, open_asking(claude), steps_of(claude, sibling(lab)))
    assert "Landed search on main" in turn.results[-1] and asked in ([], ["commit"])


def test_claudes_user_is_still_asked_where_their_own_rules_say_so(lab, claude):
    prepare(lab, claude)
    claude.settings(permissions={"ask": ["EnterWorktree", "Bash(fmlock land)"], "allow": ["Bash(git *)"]})
    assert asked_in(lab, claude, open_asking(claude), steps_of(claude, sibling(lab)))[1] == ["enter", "land"]


@pytest.mark.parametrize("rule", [{"external_directory": "deny"}, {"external_directory": {"*": "deny"}}])
def test_an_opencode_users_own_rule_wins_over_the_grant(lab, opencode, rule):
    prepare(lab, opencode)
    lab.write(opencode.config.with_name("opencode.jsonc"), {"permission": rule})
    turn = opencode.play(shell("fmlock worktree search"), write(sibling(lab) / "search.py", "x\n"))
    assert "rule" in turn.results[1] and sibling(lab).exists() and not (sibling(lab) / "search.py").exists()


def test_codex_keeps_its_users_own_writable_folders(lab, codex):
    (own := lab.home / "notes").mkdir()
    codex.configure_more(f'[sandbox_workspace_write]\nwritable_roots = ["{own}"]')
    prepare(lab, codex)
    open_asking(codex).play(shell(f"touch {own}/a {sibling(lab).parent}/b {lab.home}/c"))
    assert (own / "a").exists() and (sibling(lab).parent / "b").exists() and not (lab.home / "c").exists()


SHOW = 'echo "[$PORT $FMLOCK_PORT $VIRTUAL_ENV]"'


def with_mains_venv(lab):
    lab.write(".venv/pyvenv.cfg", "home = /usr/bin\n")
    lab.write(".venv/.gitignore", "*\n")
    return {"VIRTUAL_ENV": str(lab.project / ".venv"), "PATH": f"{lab.project}/.venv/bin:{lab.env['PATH']}"}


@pytest.mark.parametrize("sandboxed", [False, True])
def test_claudes_commands_have_the_port_and_not_mains_venv_while_it_is_in_the_worktree(lab, claude, sandboxed):
    if sandboxed:
        claude.sandbox()
    lab.fmlock("init", "--yes")
    steps = [shell("fmlock worktree search"), call("EnterWorktree", path=str(sibling(lab))), shell(SHOW)]
    turn = claude.play(shell(SHOW), *steps, call("ExitWorktree", action="keep"), shell(SHOW), env=with_mains_venv(lab))
    port = re.search(r"\b2\d{4}\b", turn.results[1])[0]
    assert f"[{port} {port} ]" in turn.results[3]
    assert f"[  {lab.project}/.venv]" in turn.results[0] and f"[  {lab.project}/.venv]" in turn.results[5]


@pytest.mark.parametrize("sandboxed", [False, True])
def test_so_has_a_sub_agents_command_that_goes_there(lab, claude, sandboxed):
    if sandboxed:
        claude.sandbox()
    lab.fmlock("init", "--yes")
    work = lab.script(shell("fmlock worktree search"), shell(f"cd {sibling(lab)} && {SHOW}"), shell(SHOW))
    claude.play(call("Agent", description="help", prompt=f"\n{work}"), env=with_mains_venv(lab))
    port = re.search(r"\b2\d{4}\b", work.results[0])[0]
    assert f"[{port} {port} ]" in work.results[1] and f"[  {lab.project}/.venv]" in work.results[2]


@pytest.mark.parametrize("agent", ["opencode", "pi"], indirect=True)
def test_a_plugin_gives_them_too(lab, agent):
    lab.fmlock("init", "--yes", f"--agent={agent.name}")
    port = re.search(r"\b2\d{4}\b", lab.fmlock("worktree", "search").stdout)[0]
    step, start = (shell(SHOW), sibling(lab)) if agent.name == "pi" else (shell(SHOW, workdir=str(sibling(lab))), None)
    assert f"[{port} {port} ]" in agent.play(step, cwd=start, env=with_mains_venv(lab)).results[0]


@pytest.mark.parametrize("agent", ["codex", "copilot", "gemini"], indirect=True)
def test_the_others_can_follow_the_advice_about_mains_venv(lab, agent):
    lab.write(".fmlock/config.toml", '[worktree]\nsetup = "python -m venv --without-pip .venv"\n')
    lab.write(".git/info/exclude", ".venv\n")
    lab.fmlock("init", "--yes", f"--agent={agent.name}")
    lab.fmlock("worktree", "search")
    agents.another_owner(lab)

    def follow(request):
        cure = re.search(r"Before Python runs there: `([^`]*)`", request.shown)[1]
        return shell(f"cd {sibling(lab)} && {cure} && python -c 'import sys; print(sys.prefix)'")

    turn = agent.play(shell("fmlock worktree search"), follow, env=with_mains_venv(lab))
    assert f"{sibling(lab)}/.venv" in turn.results[1] and "activate" not in turn.results[1]


def test_claude_is_told_how_to_make_its_own_worktree_ready(lab, claude):
    lab.write(".fmlock/config.toml", '[worktree]\nsetup = "touch /tmp/set-up"\n')
    lab.fmlock("init", "--yes")
    follow = lambda request: shell(re.search(r"`([^`]*)` makes it ready", request.shown)[1])  # noqa: E731
    turn = claude.play(follow, shell("ls /tmp/set-up; git branch --show-current"), args=["-w", "own"])
    assert "/tmp/set-up\nworktree-own" in turn.results[1]
