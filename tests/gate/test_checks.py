import json

import pytest

from fmlock.gate.shell import judge_command
from fmlock.gate.verdict import ASK, DENY, PASS
from tests.gate.scratch import judge_of

FROM_THE_FIELD = {
    PASS: [
        "python3 -m pytest -q",
        "go test ./...",
        "cargo test",
        "npx jest",
        "make test",
        "bun run lint",
        "mise run test:unit",
        "just check",
        "pnpm --filter web exec tsc --noEmit",
        "golangci-lint run",
        "rtk git status",
        "jj log",
        "wt list",
        "git fetch",
        "gh api graphql -f query='{ viewer { login } }'",
    ],
    ASK: ["npm run lint:fix", "make fmt"],
    DENY: [
        "npx jest -u",
        "npm run lint -- --fix",
        "pnpm --filter web install",
        "rtk git reset --hard",
        "jj restore",
        "tree --output=t.txt",
    ],
}


def judge_in(folder, files, command, **settings):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(content if isinstance(content, str) else json.dumps(content))
    return judge_command(command, str(folder), judge_of(folder), environ={}, **settings)


@pytest.mark.parametrize(("command", "answer"), [(c, a) for a, commands in FROM_THE_FIELD.items() for c in commands])
def test_each_kind_of_real_command_gets_its_answer(scratch, command, answer):
    assert scratch.judge(command).answer == answer


@pytest.mark.parametrize(
    "command",
    [
        "find -x /project -delete",
        "find -dsX /project -delete",
        "find -f /project -delete",
        "find -O2 -D stat /project -delete",
        "gfind /project -delete",
        "echo a >! /project/a",
        "echo a >>!/project/a",
        "noglob rm /project/README.md",
        "ditto out.txt /project/a",
        "rm ../**/util.py",
        "jj -R /project restore",
        "pytest --junitxml=/project/report.xml",
    ],
)
def test_other_spellings_of_a_write_are_denied_from_outside(scratch, command):
    assert scratch.judge(command, cwd="../tmp").answer == DENY


@pytest.mark.parametrize(
    ("command", "checks", "answer"),
    [
        ("bin/test -q tests/test_update.py", ["bin/test"], PASS),
        ("cd src && timeout 9 make ci | tail", ["make ci"], PASS),
        ("pytest", ["make ci"], PASS),
        ("bin/test --update-snapshots", ["bin/test"], DENY),
        ("UPDATE_SNAPSHOTS=1 bin/test", ["bin/test"], DENY),
        ("bin/test --junitxml=a.xml", ["bin/test"], DENY),
        ("bin/test > out", ["bin/test"], DENY),
        ("bin/test $MORE", ["bin/test"], ASK),
        ("make ci install", ["make ci"], ASK),
        ("npm run qa:web", ["npm run qa:*"], PASS),
        ("npm run qa:fix", ["npm run qa:*"], ASK),
        ("make build-docs", ["make build-docs"], PASS),
        ("git stash", ["git"], DENY),
        ("fmlock takeover", ["*"], ASK),
    ],
)
def test_a_projects_own_checks_pass_until_told_to_write(scratch, command, checks, answer):
    assert scratch.judge(command, checks=tuple(checks)).answer == answer


@pytest.mark.parametrize("command", ["bin/test", "python -m pytest", "make -s test", "pnpm -r lint"])
def test_deny_beats_checks(scratch, command):
    verdict = scratch.judge(command, checks=("*",), deny=("bin/test", "pytest", "make test", "pnpm lint"))
    assert (verdict.answer, verdict.forbidden) == (DENY, True)


def test_allow_still_passes_a_check_when_checks_are_off(scratch):
    assert scratch.judge("pytest", checks=None, allow=("pytest",)).answer == PASS


def test_an_inherited_variable_does_not_make_a_check_a_write(scratch):
    verdict = judge_command("pytest", str(scratch.home), scratch.judge_of_home, environ={"AUTO_UPDATE": "1"})
    assert verdict.answer == PASS


@pytest.mark.parametrize(
    ("scripts", "command", "answer"),
    [
        ({"lint": "eslint ."}, "npm run lint", PASS),
        ({"lint": "eslint --fix ."}, "npm run lint", DENY),
        ({"lint": "eslint --fix ."}, "cd src && yarn lint", DENY),
        ({"lint": "prettier ."}, "npm run lint -- -w", DENY),
        ({"lint": "house-style --fix"}, "pnpm lint", DENY),
        ({"check": "npm run lint", "lint": "biome check --write"}, "bun run check", DENY),
        ({"test": "jest", "pretest": "prettier --write ."}, "npm test", DENY),
        ({"test": "cross-env CI=1 node tools/run.js 2>&1"}, "npm test", PASS),
        ({"test": "node tools/run.js && jest"}, "npm test", ASK),
        ({"test": "jest", "pretest": "node tools/run.js"}, "npm test", ASK),
        ({"test": "./tools/run.sh; jest"}, "npm test", ASK),
        ({"test": "./tools/run-tests.sh && node tools/check-links.js"}, "npm test", PASS),
        ({"test": "del-cli dist && ava"}, "npm test", ASK),
        ({"test": "shx cp a src/b && jest"}, "npm test", ASK),
        ({"test": "tsup && vitest run"}, "npm test", ASK),
        ({"test": "babel src -d lib && mocha"}, "npm test", ASK),
        ({"test": "babel tests -d lib && mocha"}, "npm test", ASK),
        ({"lint": "sort-package-json"}, "npm run lint", ASK),
        ({"lint": "doctoc README.md"}, "npm run lint", ASK),
        ({"lint": "textlint docs && license-checker"}, "npm run lint", PASS),
        ({"lint": "textlint -w docs"}, "npm run lint", ASK),
        ({"test": "run-s 'lint:*'", "lint:js": "eslint ."}, "npm test", PASS),
        ({"test": "run-p 'lint:*'", "lint:js": "eslint --fix ."}, "npm test", DENY),
        ({"test": "run-s 'lint -- -w'", "lint": "prettier ."}, "npm test", DENY),
        ({"test": "vite build && vitest run"}, "npm test", ASK),
        ({"test": "run-s lint:fix unit"}, "npm test", ASK),
        ({"test": "npm test"}, "npm test", ASK),
        ({"test": "node run.js"}, "npm test; node run.js", ASK),
        ({"ci": "eslint . && jest"}, "npm run ci", PASS),
        ({"ci": "own-runner"}, "npm run ci", ASK),
        ({"pack": "true"}, "pnpm pack", ASK),
        ({"jest": "jest -u"}, "yarn jest", DENY),
        ({"test": 7}, "npm test", PASS),
    ],
)
def test_a_package_script_is_judged_by_what_it_runs(tmp_path, scripts, command, answer):
    assert judge_in(tmp_path, {"package.json": {"scripts": scripts}, "src/a.js": ""}, command).answer == answer


@pytest.mark.parametrize("text", ["{", "[]", '{"scripts": []}', " " * 300_000], ids=len)
def test_a_script_that_cannot_be_read_is_judged_by_its_name(tmp_path, text):
    answers = [judge_in(tmp_path, {"package.json": text}, f"npm run {name}").answer for name in ("lint", "dev")]
    assert answers == [PASS, ASK]


@pytest.mark.parametrize(
    ("command", "answer"),
    [
        ("pnpm --filter web lint", PASS),
        ("pnpm --filter @shop/api lint", DENY),
        ("pnpm --filter './apps/*' run lint", DENY),
        ("pnpm -r lint", DENY),
        ("pnpm -C apps/api lint", DENY),
        ("npm run lint -w apps/api", DENY),
        ("npm run lint --prefix apps/api", DENY),
        ("yarn workspace @shop/api run lint", DENY),
    ],
)
def test_a_workspace_members_script_is_found(tmp_path, command, answer):
    files = {
        "package.json": {},
        "apps/web/package.json": {"name": "@shop/web", "scripts": {"lint": "eslint ."}},
        "apps/api/package.json": {"name": "@shop/api", "scripts": {"lint": "eslint --fix ."}},
    }
    assert judge_in(tmp_path, files, command).answer == answer


def test_a_refusal_names_the_script_that_writes(tmp_path):
    verdict = judge_in(tmp_path, {"package.json": {"scripts": {"lint": "eslint --fix src"}}}, "npm run lint")
    assert verdict.reason == "in `lint`, `eslint` writes, and `src` is in the project"


@pytest.mark.parametrize(
    ("files", "command", "answer"),
    [
        ({"tsconfig.json": {"compilerOptions": {"noEmit": True}}}, "tsc", PASS),
        ({"tsconfig.json": '{\n// "noEmit": true\n}'}, "tsc", DENY),
        ({"tsconfig.json": {"compilerOptions": {"noEmit": True}}}, "tsc -p web", DENY),
        ({"lib.go": "package lib"}, "go build", PASS),
        ({"app.go": "package main"}, "go build", ASK),
        ({"app.go": "package main"}, "go build ./...", ASK),
        ({"app.go": "package main", "lib/lib.go": "package lib"}, "go build ./...", PASS),
    ],
)
def test_a_compiler_is_a_check_when_it_keeps_nothing(tmp_path, files, command, answer):
    assert judge_in(tmp_path, files, command).answer == answer


@pytest.mark.parametrize(
    ("command", "takes"),
    [
        ("fmlock acquire --queue", True),
        ("fmlock release --queue", False),
        ("fmlock saved", False),
        ("fmlock saved list --json", False),
        ("fmlock saved show 1", False),
        ("fmlock saved restore 1", True),
    ],
)
def test_the_queue_and_saved_work_pass(scratch, command, takes):
    verdict = scratch.judge(command)
    assert (verdict.answer, verdict.takes_home) == (PASS, takes)
