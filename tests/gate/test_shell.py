import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fmlock.gate.syntax import DEPTH_LIMIT, SIZE_LIMIT
from fmlock.gate.verdict import ASK, DENY, PASS
from tests.gate.scratch import TABLES, load
from tests.support.world import CHECKOUT

repeatable = settings(derandomize=True, database=None, deadline=None, max_examples=300)
COMMANDS = [command for _, command in load(*TABLES)]
PIECES = [
    *"\n \t;|&<>(){}[]'\"`\\$#*?~=!-é😀\0\ud800",
    *[
        "$(",
        "${",
        "$((",
        "<<E\n",
        "\nE\n",
        "&&",
        "cd ",
        "f() ",
        "case ",
        " in ",
        "esac",
        "for ",
        "; do ",
        "; done",
    ],
    *[
        "if ",
        "; then ",
        "; fi",
        "x=",
        "$x",
        "sh -c ",
        "sed ",
        "awk ",
        "git ",
        "find ",
        "-exec ",
        "fmlock ",
        "a",
    ],
]
NESTS = ["( {} )", "{{ {}; }}", "echo $( {} )", "ls && {}", "{} | cat", "ls\n{}", "cat <( {} )", "! {}"]
NESTS += ["if ls; then {}; fi", "for i in 1 2; do {}; done", "while ls; do {}; done", 'x="$( {} )"']


@pytest.mark.parametrize(
    ("command", "allow", "deny", "answer"),
    [
        ("make docs V=1", ["make docs"], [], PASS),
        ("make lint-fix", ["make lint"], [], ASK),
        ("make docs-html", ["make docs*"], [], PASS),
        ("cd src && timeout 9 make docs | tail", ["make docs"], [], PASS),
        ("make lint > out", ["make lint"], [], DENY),
        ("make lint; rm README.md", ["make lint"], [], DENY),
        ("make lint $(rm README.md)", ["make lint"], [], DENY),
        ("git pull", ["git pull *"], [], PASS),
        ("./x 'a b'", ['./x "a b"'], [], PASS),
        ("make docs", ["", "'", "make d?cs"], [], ASK),
        ("make lint", ["make *"], ["make lint"], DENY),
        ("/bin/cat .env", [], ["cat .env"], DENY),
        ("git -C ../sibling push", [], ["git push"], DENY),
        ("bash -c 'env cat .env'", ["bash"], ["cat .env"], DENY),
    ],
)
def test_settings_apply_to_each_simple_command(scratch, command, allow, deny, answer):
    assert scratch.judge(command, allow=tuple(allow), deny=tuple(deny)).answer == answer


def test_a_denial_names_the_writer_and_the_target(scratch):
    assert scratch.judge("cd src; rm app.py").reason == "`rm` writes, and `src/app.py` is in the project"


def test_a_write_beside_a_takeover_is_denied_and_still_needs_the_person(scratch):
    verdict = scratch.judge("git stash; fmlock takeover")
    assert (verdict.answer, verdict.needs_person) == (DENY, True)


@pytest.mark.parametrize(
    "command",
    [
        "fmlock uninstall --force",
        "fmlock init --uninstall --force",
        "fmlock run -- fmlock uninstall --force",
        "python3 -c 'import os; os.system(\"fmlock init --uninstall --force\")'",
    ],
)
def test_a_forced_uninstall_puts_the_owner_out_so_no_setting_allows_it(scratch, command):
    verdict = scratch.judge(command, allow=("fmlock", "python3"))
    assert (verdict.answer, verdict.needs_person) == (ASK, True)


@pytest.mark.parametrize(
    "command",
    [
        "echo " + "a" * SIZE_LIMIT,
        "echo " + "$(echo " * DEPTH_LIMIT + ")" * DEPTH_LIMIT,
        "env " * 5000 + "ls",
        "ls|" * 30_000,
        "a=(" * 30_000,
        "cat " + "<<END " * 500,
        "echo " + "{a,b}" * 100,
        "x=aaaa;" + "x=$x$x;" * 100,
        "f() { f; f; }; f",
    ],
    ids=lambda command: command[:12],
)
def test_past_a_limit_the_answer_is_ask(scratch, command):
    assert scratch.judge(command).answer == ASK


def test_a_long_here_document_is_still_judged(scratch):
    assert scratch.judge("cat > new.py <<'END'\n" + "print('é')\n" * 8000 + "END").answer == DENY


@repeatable
@given(st.sampled_from(["", *COMMANDS]), st.integers(0, 60), st.lists(st.sampled_from(PIECES), max_size=12))
def test_any_text_gets_a_verdict_that_is_safe_to_show(scratch, command, at, pieces):
    verdict = scratch.judge(command[:at] + "".join(pieces) + command[at:])
    assert verdict.answer in (PASS, ASK, DENY)
    assert verdict.reason.isprintable()
    assert 0 < len(verdict.reason) < 300


@repeatable
@given(st.sampled_from(["rm README.md", "echo > out", "git stash"]), st.lists(st.sampled_from(NESTS), max_size=5))
def test_no_nesting_hides_a_write(scratch, command, nests):
    for nest in nests:
        command = nest.format(command)
    assert scratch.judge(command).answer != PASS


def test_no_pattern_repeats_a_group_possessively_which_python_before_3_11_5_gets_wrong():
    sources = list((CHECKOUT / "fmlock").rglob("*.py"))
    assert sources and [path.name for path in sources if re.search(r"\)[*+?]\+", path.read_text())] == []
