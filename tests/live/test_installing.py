"""The launcher, the plugin and a team's set-up in the real Claude Code."""

import shutil
import sys

from fmlock.agents.claude import PLUGIN
from fmlock.core.registration import LAUNCHER
from tests.live import agents
from tests.live.agents import OWNS, RESULT, START_TASK
from tests.live.product import journal, open_owner, remove_installation, wait_until_at_rest
from tests.live.steps import say, shell, write
from tests.support.world import CHECKOUT

SOURCE = "git+https://example.com/tools/fmlock.git"


def install_plugin(lab, claude):
    marketplace = lab.home / "fmlock"
    for name in (".claude-plugin", "claude-plugin"):
        shutil.copytree(CHECKOUT / name, marketplace / name)
    for folder in (marketplace, marketplace / "claude-plugin"):
        claude.cli("plugin", "validate", "--strict", folder)
    claude.cli("plugin", "marketplace", "add", marketplace)
    claude.cli("plugin", "install", PLUGIN)


def test_with_the_installation_gone_only_a_project_is_blocked_and_the_model_can_repair_it(lab, claude):
    lab.fmlock("init", "--user")
    remove_installation(lab)
    (outside := lab.home / "notes").mkdir()
    claude.play(write(outside / "a", "x"), shell("touch b"), cwd=outside)
    assert sorted(path.name for path in outside.iterdir()) == ["a", "b"]

    session = claude.open()
    session.wait_for("its installation")
    edit = write(lab.project / "a", "x")
    turn = session.play(edit, shell("touch b"), shell("fmlock init --repair"), edit)
    assert ["`fmlock init --repair`" in result for result in turn.results[:2]] == [True, True]
    assert "Every project runs this installation" in turn.results[2]
    assert lab.run("git", "status", "--porcelain").stdout == "?? a\n"
    assert len(lab.model.requests) == 3 + 5


def test_the_plugin_alone_says_what_it_needs_and_then_guards_a_project(lab, claude):
    install_plugin(lab, claude)
    (lab.project / ".fmlock").mkdir()
    session = claude.open()
    session.wait_for("needs fmlock itself")
    session.play(write(lab.project / "a", "x"))
    assert (lab.project / "a").exists()

    lab.fmlock("init", "--repair")
    agents.another_owner(lab)
    assert "read-only" in session.play(write(lab.project / "b", "x")).results[0]
    assert "the plugin is turned on" in lab.fmlock("doctor", check=False).stdout
    removal = lab.fmlock("uninstall").stdout.partition("still installed. Run `")[2].partition("`")[0]
    lab.run(*removal.split())
    assert PLUGIN not in claude.cli("plugin", "list").stdout


def test_beside_init_the_plugin_adds_no_second_digest_refusal_or_wake(lab, claude):
    install_plugin(lab, claude)
    lab.fmlock("init")
    owner = open_owner(lab, claude)
    turn = lab.script(START_TASK, say("waiting."), say("heard."))
    owner.send(turn)
    turn.wait(2)
    reader = claude.play(write(lab.project / "a", "x"))
    assert reader.requests[0].shown.count("this session is read-only") == reader.results[0].count("read-only") == 1
    agents.finish_task(lab)
    woken = turn.wait_shown(RESULT).shown
    assert (woken.count(OWNS), woken.count(RESULT)) == (1, 1)
    wait_until_at_rest(lab)
    owner.wait_idle()
    assert len(turn.requests) == 3 and journal(lab) == [("acquired", owner.pid)]


def test_a_colleague_is_told_how_to_install_it_works_on_and_is_guarded_after_init(lab, claude):
    lab.fmlock("init", "--team", "--from", SOURCE)
    lab.run("git", "add", "-A")
    lab.run("git", "commit", "-m", "Use fmlock")
    assert sys.prefix not in lab.run("git", "show").stdout
    shutil.rmtree((lab.home / LAUNCHER).parent)
    session = claude.open()
    session.wait_for("This project uses fmlock")
    assert SOURCE in "".join(session.screen.split())
    session.play(write(lab.project / "a", "x"))
    assert "error" not in session.screen.lower()

    lab.fmlock("init")
    assert OWNS in session.play(write(lab.project / "b", "x")).shown
    assert lab.run("git", "status", "--porcelain").stdout == "?? a\n?? b\n"
