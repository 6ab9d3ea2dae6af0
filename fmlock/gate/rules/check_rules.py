"""Rules for test runners, linters, formatters and task runners. Data only.

Options such as --fix, -u and --junitxml need no entry: options.py knows them in any check.
"""

from attrs import evolve

from fmlock.gate.rules.rule import (
    CHANGES_PROJECT,
    CHECKER,
    CHECKS,
    EDITS,
    READER,
    READS,
    RUNS,
    SCRIPTS,
    TASK,
    TASK_OR_PROGRAM,
    TASKS,
    UNKNOWN,
    Rule,
    table,
)

# With one of these as its verb, a program that has no rule is taken for a check.
CHECK_VERBS = ("test", "lint", "check", "typecheck", "vet", "analyze", "analyse", "validate")
# Their operands choose tests, so `jest update` has no verb.
TAKES_TEST_NAMES = ("jest", "vitest", "unittest")
_ONLY_LOOKS = "--check --diff"
_MYPY_REPORTS = "--html-report --txt-report --xml-report --cobertura-xml-report --linecount-report --any-exprs-report"
_PROJECT = Rule(CHANGES_PROJECT)
_FORMAT = Rule(
    CHANGES_PROJECT,
    when={"--check --check-formatted --verify-no-changes --test --dry-run": CHECKS},
)
_TOOLCHAIN = table({" ".join(CHECK_VERBS): CHECKER, "fmt format": _FORMAT})

CHECKERS = table(
    {
        "pytest py.test": Rule(CHECKS, valued="-k -m -p -c -o -W"),
        "unittest doctest py_compile phpunit pest bats ava tap jasmine gotestsum shellcheck pyflakes "
        "pycodestyle pydocstyle hadolint yamllint actionlint staticcheck govulncheck vulture lint-imports "
        "svelte-check oxlint knip phpcs cspell luacheck tflint markdownlint-cli2 xo standard uvu tape tsd": CHECKER,
        "ctest": Rule(CHECKS, unsafe="--build-and-test -S --script"),
        "rspec": Rule(CHECKS, outputs="-o --out"),
        "bandit": Rule(CHECKS, outputs="-o --output"),
        "phpstan": Rule(CHECKS, when={"-b --generate-baseline": CHANGES_PROJECT}, valued="-c -l -a"),
        "swiftlint ktlint": Rule(CHECKS, when={"-F --format --fix --autocorrect": CHANGES_PROJECT}),
        "mocha": Rule(CHECKS, when={"-u": CHECKS}),  # its -u chooses an interface
        "jest": Rule(CHECKS, when={"-u": CHANGES_PROJECT}, valued="-t -c -w"),
        "vitest": Rule(CHECKS, when={"-u": CHANGES_PROJECT}, valued="-t -c -r", verbs={"init": _PROJECT}),
        "codespell typos": Rule(CHECKS, when={"-w --write-changes": EDITS}, default="."),
        "rubocop standardrb": Rule(
            CHECKS,
            when={"-a -A -x --autocorrect --autocorrect-all": EDITS, "--auto-gen-config": CHANGES_PROJECT},
            valued="-c -f -r --config --format --only --except",
            default=".",
        ),
        "ruff": Rule(
            UNKNOWN,
            verbs=table(
                {
                    "check": Rule(
                        CHECKS,
                        when={"--diff": CHECKS, "--fix --fix-only --add-noqa": EDITS},
                        valued="--select --ignore --extend-select --config --output-format --exclude",
                        outputs="-o --output-file",
                        default=".",
                    ),
                    "format": Rule(
                        EDITS, when={_ONLY_LOOKS: CHECKS}, valued="--config --line-length --exclude", default="."
                    ),
                    "rule config linter version": READER,
                    "clean": _PROJECT,
                }
            ),
        ),
        "black": Rule(EDITS, when={_ONLY_LOOKS: CHECKS}, valued="-l --line-length -t --config --exclude"),
        "isort": Rule(EDITS, when={f"{_ONLY_LOOKS} --check-only -c": CHECKS}, valued="--profile -l"),
        "rustfmt": Rule(EDITS, when={"--check": CHECKS}, valued="--edition --config"),
        "prettier": Rule(CHECKS, when={"-w --write": EDITS}, valued="--config --ignore-path"),
        "eslint stylelint": Rule(
            CHECKS,
            when={"--fix": EDITS, "--suppress-all --suppress-rule --prune-suppressions": CHANGES_PROJECT},
            outputs="-o --output-file",
            valued="--ext -c --config -f --format",
            default=".",
        ),
        "markdownlint": Rule(CHECKS, when={"-f --fix": EDITS}, outputs="-o --output", valued="-c --config -i"),
        "gofmt gofumpt goimports shfmt": Rule(CHECKS, when={"-w --write": EDITS}, valued="-i -r -local"),
        "clang-format autopep8 yapf": Rule(CHECKS, when={"-i --in-place": EDITS}),
        "biome": Rule(
            UNKNOWN,
            verbs=table(
                {
                    "check lint format ci": Rule(
                        CHECKS, when={"--write --fix --apply --apply-unsafe": EDITS}, default="."
                    )
                }
            ),
        ),
        "mypy": Rule(CHECKS, outputs=f"--junit-xml {_MYPY_REPORTS}"),
        "pyright basedpyright": Rule(CHECKS, unsafe="--createstub --writebaseline"),
        "flake8 pylint": Rule(CHECKS, outputs="--output-file --output"),
        "tsc vue-tsc tsgo": Rule(
            CHANGES_PROJECT,
            # Beside -b, -v means verbose.
            when={"--noEmit": CHECKS, "-b --build": CHANGES_PROJECT, "--showConfig --listFilesOnly -v": READS},
            valued="-p --project",
        ),
        "golangci-lint": Rule(
            UNKNOWN,
            verbs=table(
                {
                    "run": CHECKER,
                    "fmt": Rule(CHANGES_PROJECT, when={"-d --diff": CHECKS}),
                    "version linters help": READER,
                }
            ),
        ),
        # These need a rule: their projects tend to have a folder `test`, so guesses.py would take the verb for a path.
        "playwright dotnet swift mix dart flutter ng next rails manage.py bazel zig forge react-scripts": Rule(
            UNKNOWN, verbs=_TOOLCHAIN
        ),
        "deno": Rule(UNKNOWN, verbs=_TOOLCHAIN | {"task": Rule(TASK)}),
        "c8 nyc": Rule(RUNS, valued="-r --reporter -x --exclude -n --include", outputs="-o --report-dir --reports-dir"),
        "coverage": Rule(UNKNOWN, verbs={"run": Rule(RUNS, valued="--source --rcfile --omit"), "report": CHECKER}),
    }
)

_TASK = Rule(TASK)
_TURBO = Rule(TASKS, valued="-F --filter --concurrency", chdir="--cwd")
_TOX = Rule(UNKNOWN, bare=CHECKS, tasks="-e -m -f")
_MISE_CHDIR = "-C --cd"
RUNNERS = table(
    {
        # Even `make -n` runs the Makefile's $(shell ...).
        "make": Rule(TASKS, chdir="-C --directory", valued="-f --file -I -o -W", unsafe="-t --touch -E --eval"),
        "task": Rule(TASKS, chdir="-d --dir", valued="-t --taskfile", when={"-l --list -a --list-all": READS}),
        "rake invoke mage sbt": Rule(TASKS),
        "run-s run-p npm-run-all": Rule(SCRIPTS),
        "gradle gradlew": Rule(TASKS, chdir="-p --project-dir", valued="--tests -x --exclude-task -D -P --console"),
        "mvn mvnw": Rule(TASKS, valued="-pl --projects -f -P -T -s", whole_options=True),
        "turbo": evolve(_TURBO, verbs={"run": _TURBO}),
        "just": Rule(
            TASK,
            chdir="-d --working-directory",
            valued="-f --justfile",
            when={"-l --list --summary -s --show": READS},
            unsafe="-c --command --fmt",
        ),
        "poe": _TASK,
        "nx": Rule(
            TASK, verbs=table({"run": _TASK, "run-many affected": Rule(UNKNOWN, tasks="-t --target --targets")})
        ),
        "tox": evolve(_TOX, verbs={"run": _TOX}),
        "nox": Rule(UNKNOWN, tasks="-s -e --session --sessions"),
        "mise": Rule(
            TASK,
            chdir=_MISE_CHDIR,
            verbs=table(
                {
                    "run r": Rule(TASK, chdir=_MISE_CHDIR),
                    "exec x": Rule(RUNS, chdir=_MISE_CHDIR, unsafe="-c --command", after_dashes=True),
                    "ls list current which where version doctor": READER,
                    "tasks": Rule(UNKNOWN, bare=READS, verbs=table({"ls info deps": READER})),
                }
            ),
        ),
        "hatch pixi rye": Rule(UNKNOWN, verbs={"run": Rule(TASK_OR_PROGRAM, valued="-e"), "test": CHECKER}),
    }
)
