"""`run`, the wake and `cancel`, and the programs that `run`, `exec` and the settings start."""

import json
import sys

import pytest

from tests.windows.desk import PYTHON, has_ended, until

# Each is more than text to cmd.exe, or to the C runtime's way of reading a command line.
WORDS = ["test", "", "a b", "a&echo>made", "(x)|y", "^", "!OS!", "a,b;c=d", "C:\\a b\\", "café ✓"]
WORDS += ['say "hi"', '"&echo>made&"', 'a\\"b']


@pytest.fixture
def npm(desk):
    """As npm's own: a script for sh with no extension, and a batch file that hands its arguments to a program."""
    (desk.tools / "npm").write_text("#!/bin/sh\n")
    (desk.tools / "npm.py").write_text("import json, sys; print(json.dumps(sys.argv[1:])); sys.exit(3)")
    (desk.tools / "npm.cmd").write_text(f'@ECHO OFF\n"{PYTHON}" "%~dp0npm.py" %*\n')


def test_a_task_ends_and_wakes_its_owner_in_utf8(desk):
    owner = desk.owner(desk.project())
    script = "import sys; sys.stdout.buffer.write('café ✓'.encode()); sys.exit(4)"
    assert owner.fmlock("run", "--name", "build", "--", sys.executable, "-c", script).ok
    wake = owner.hook("auto-arm")
    assert wake.status == 2 and "exit 4" in wake.err and "| café ✓\n" in wake.err
    assert owner.tasks()["build"]["verb"] == "failed"


def test_cancel_ends_a_task_with_all_that_it_started(desk):
    owner, pids = desk.owner(desk.project()), desk.root / "pids"
    script = """if True:
        import os, subprocess, sys, time
        child = subprocess.Popen([sys.executable, "-c", "import time; time.sleep(300)"])
        open(sys.argv[1], "w").write(f"{os.getpid()} {child.pid}")
        child.wait()
    """
    assert owner.fmlock("run", "--name", "slow", "--", sys.executable, "-c", script, pids).ok
    started = until(lambda: pids.exists() and pids.read_text().split(), "the task's processes")
    assert owner.tasks()["slow"]["in_flight"]
    assert owner.fmlock("tasks", "cancel", "slow").ok
    assert owner.tasks()["slow"]["verb"] == "cancelled"
    assert all(has_ended(int(pid)) for pid in started)


def test_a_task_out_of_time_is_reported_as_that(desk):
    owner = desk.owner(desk.project())
    assert owner.fmlock("run", "--timeout", "2", "--", PYTHON, "-c", "import time; time.sleep(300)").ok
    assert "timed out" in owner.hook("auto-arm").err


def test_exec_and_run_find_a_batch_file_and_give_it_each_word_as_text(desk, npm):
    project = desk.project()
    (project / "npm.cmd").write_text("@echo the project's own\n")
    ran = desk.fmlock("exec", "--", "npm", *WORDS, cwd=project)
    assert (ran.status, json.loads(ran.out)) == (3, WORDS)
    owner = desk.owner(project)
    ran = owner.fmlock("run", "--foreground", "--", "../../my tools/npm", *WORDS)
    assert ran.status == 3 and json.dumps(WORDS) in ran.out
    assert not (project / "made").exists()


def test_a_batch_file_gets_a_percent_sign_as_text(desk, npm):
    words = ["%OS%", "100%", "a%20b%20c"]
    assert json.loads(desk.fmlock("exec", "--", "npm", *words, cwd=desk.project()).out) == words


def test_what_cannot_start_is_refused_with_the_reason(desk, npm):
    owner = desk.owner(project := desk.project())
    (project / "build.sh").write_text("#!/bin/sh\n")
    for verb, words, status, reason in [
        ("run", ["npm", "two\nlines"], 127, "line break"),
        ("exec", ["npm", "two\nlines"], 126, "line break"),
        ("run", ["./build.sh"], 127, "not executable"),
        ("run", ["absent && other"], 127, 'fmlock run -- cmd /c "absent && other"'),
        ("exec", ["absent"], 127, "not found"),
    ]:
        refusal = owner.fmlock(verb, "--", *words)
        assert refusal.status == status and reason in refusal.err, refusal


def test_a_step_is_a_list_of_words_or_a_line_for_cmd(desk, npm):
    steps = ['["npm", "a&b"]', """'npm "c d" "e&f"'"""]
    project = desk.project(settings="".join(f"[[startup]]\ncommand = {step}\n" for step in steps))
    digest = desk.session(project).hook("session-start", source="startup").json["hookSpecificOutput"]
    assert '["a&b"]' in digest["additionalContext"] and '["c d", "e&f"]' in digest["additionalContext"]
