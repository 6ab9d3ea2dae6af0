"""Setting up, owning, reclaiming and `exec`."""

import json
import os
import sys

import psutil

from tests.windows.desk import FMLOCK, PYTHON, has_ended, until


def workers_of(project):
    found = psutil.process_iter(["cmdline"])
    return [each for each in found if {"_keeper", str(project)} <= set(each.info["cmdline"] or ())]


def test_one_session_owns_the_project_until_it_dies_or_ends_and_uninstalling_leaves_nothing(desk):
    project = desk.project()
    first, second = desk.session(project), desk.session(project)
    assert first.fmlock("acquire").ok
    assert (project / ".fmlock" / "state" / ".lock").read_bytes() == b"%d\n" % first.pid
    refusal = second.fmlock("acquire")
    assert refusal.status == 1 and f"pid {first.pid}" in refusal.err and "café app" in refusal.err

    first.kill()
    assert second.ask("Write", file_path=str(project / "b.txt"))[0] == "pass"
    assert second.fmlock("status", "--json").json["owner"]["pid"] == second.pid
    assert second.hook("session-end", reason="exit").status == 0
    assert desk.fmlock("status", "--json", cwd=project).json["owner"] is None
    assert desk.fmlock("init", "--uninstall", cwd=project).ok
    assert os.listdir(project) == ["src"]


def test_the_keeper_is_one_process_that_leaves_the_folder_free_and_ends_with_its_owner(desk):
    owner = desk.owner(project := desk.project())
    assert "0 problems, 0 warnings" in owner.fmlock("doctor").ok
    (keeper,) = workers_of(project)
    assert json.loads(next(project.glob(".fmlock/state/*keeper")).read_bytes())["process"]["pid"] == keeper.pid
    assert not keeper.cwd().startswith(str(project))  # Windows removes no folder that a process is in
    owner.kill()
    until(lambda: has_ended(keeper.pid), "the keeper's end")


def test_the_queue_gets_the_project_and_the_advice_for_a_takeover_runs_as_typed(desk):
    owner = desk.owner(project := desk.project())
    waiter, outsider = desk.session(project), desk.session(desk.project("other"))
    assert "number 1" in waiter.fmlock("acquire", "--queue").ok
    assert f"pid {waiter.pid}" in owner.fmlock("release").ok
    answer, reason = outsider.ask("Write", file_path=str(project / "b.txt"))
    advice = reason.partition("The user can run: ")[2]
    assert answer == "deny" and f'--home "{project.as_posix()}"' in advice and not set(advice) & set("'\\")
    assert desk.run(f'cmd /d /s /c "{advice} --yes"', cwd=desk.temp).ok
    assert outsider.ask("Write", file_path=str(project / "b.txt"))[0] == "pass"


def test_a_question_is_not_waited_on_for_ever_at_an_open_pipe(desk):
    owner = desk.owner(project := desk.project())
    assert desk.start([FMLOCK, "release", "--force"], cwd=project).wait(90) == 2 and owner.fmlock("check").ok


def test_exec_holds_the_project_or_a_name_for_as_long_as_its_command_runs(desk):
    project, waits = desk.project(), "import sys; print('in', flush=True); sys.stdin.read(); sys.exit(7)"
    for options in ([], ["--name", "build"]):
        holder = desk.start([FMLOCK, "exec", *options, "--", sys.executable, "-c", waits], cwd=project)
        assert holder.stdout.readline().strip() == b"in"
        rival = desk.fmlock("exec", *options, "--wait", "0", "--", PYTHON, "-c", "print('ran')", cwd=project)
        assert (rival.status, rival.out) == (1, "")
        holder.stdin.close()
        assert holder.wait() == 7
    assert desk.fmlock("exec", "--", PYTHON, "-c", "print('ran')", cwd=project).ok.strip() == "ran"


def test_every_module_imports_but_those_of_other_systems(desk):
    script = """if True:
        import importlib, pkgutil, fmlock
        foreign = ("__main__", ".relay", ".linux_", ".darwin", ".mcp.")
        names = [each.name for each in pkgutil.walk_packages(fmlock.__path__, "fmlock.")]
        names.remove("fmlock.fastpath.mac")
        print(*(importlib.import_module(name).__name__ for name in names if not any(map(name.__contains__, foreign))))
    """
    assert "fmlock.landing.landing" in desk.run([sys.executable, "-c", script], cwd=desk.root).ok.split()


def test_without_git_its_commands_say_so_and_the_overview_goes_on(desk):
    (git := desk.user / "café app" / ".git").mkdir(parents=True)
    (git / "HEAD").write_text("ref: refs/heads/main\n")
    owner = desk.owner(project := desk.project())
    for words in (["worktree", "one"], ["saved"], ["land"]):
        refusal = owner.fmlock(*words)
        assert refusal.status and "git could not be run" in refusal.err, words
    (listed,) = desk.fmlock("status", "--all", "--json", cwd=desk.root).json["projects"]
    assert os.path.samefile(listed["path"], project)
