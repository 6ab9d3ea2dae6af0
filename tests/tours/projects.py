"""The projects and repository layouts of the tour. Each script runs in the project's folder."""

import json

import attrs

COMMIT = "git add -A; git commit -qm first"
REMOTE = (
    "git clone -q --bare . ../remote.git; git remote add origin ../remote.git; git fetch -q; git branch -qu origin/main"
)


@attrs.frozen
class Project:
    files: dict = attrs.field(factory=lambda: {"src/answer": "42\n", "docs/notes": "far\n"})
    init: str = "git init -q"
    install: str = "true"  # as its user would, before the first commit
    layout: str = "true"  # after it. It may `cd` to where the project is from then on
    setup: str = ""
    check: str = "grep -x 42 src/answer"
    bad: str = "echo 0 > src/answer"
    good: str = "echo more > src/more"
    fresh: str = "true"  # what a new clone needs before the set-up
    probe: str = "true"  # prints what the main checkout's environment leads to
    after: str = "true"  # must succeed in the main checkout once the good commit has landed
    venv: str = ""  # the one that is active
    variables: dict = attrs.Factory(dict)
    needs_new_git: bool = False


PYTHON = {
    "pyproject.toml": (
        '[build-system]\nrequires = ["hatchling"]\nbuild-backend = "hatchling.build"\n'
        '[project]\nname = "shop"\nversion = "1"\nrequires-python = ">=3.11"\ndependencies = ["six"]\n'
        '[dependency-groups]\ndev = ["pytest"]\n[tool.pytest.ini_options]\naddopts = "--tb=no"\n'
    ),
    "src/shop/__init__.py": "import six\n\nANSWER = 42\n",
    "tests/test_shop.py": "import shop\n\n\ndef test_answer():\n    assert shop.ANSWER == 42\n",
    ".gitignore": ".venv/\n__pycache__/\n.pytest_cache/\n",
}
PIP = Project(
    PYTHON,
    install="python3 -m venv .venv; .venv/bin/pip install -qe . pytest",
    setup="pip install -qe . pytest",
    check="pytest -q",
    bad="echo 'import nowhere' >> src/shop/__init__.py",
    good="echo 'MORE = 1' >> src/shop/__init__.py",
    fresh="python3 -m venv .venv; . .venv/bin/activate",
    probe=".venv/bin/python -c 'import shop; print(shop.__file__)'; ls .venv/lib/*/site-packages | grep -v __pyc",
    venv=".venv",
)
UV = attrs.evolve(PIP, install="uv sync -q", setup="uv sync -q", check="uv run pytest -q", fresh="true")
PRE_COMMIT = """repos:
  - repo: local
    hooks:
      - {id: log, name: log, language: system, entry: "sh -c 'echo ran >> ~/hooks'", always_run: true}
"""

WORKSPACE = {"name": "shop", "private": True, "type": "module", "workspaces": ["packages/*"]}
WORKSPACE |= {"scripts": {"test": "vitest run --dir packages"}, "devDependencies": {"vitest": "3.2.4"}}
LIBRARY = {"name": "@shop/lib", "version": "1.0.0", "type": "module", "dependencies": {"is-number": "7.0.0"}}
NODE = {
    "package.json": json.dumps(WORKSPACE),
    "packages/lib/package.json": json.dumps(LIBRARY | {"main": "index.js"}),
    "packages/lib/index.js": 'import isNumber from "is-number";\nexport const answer = isNumber(1) && 42;\n',
    "packages/app/package.json": json.dumps({"name": "app", "type": "module", "dependencies": {"@shop/lib": "*"}}),
    "packages/app/app.test.js": (
        'import { expect, test } from "vitest";\nimport { answer } from "@shop/lib";\n'
        'test("answer", () => expect(answer).toBe(42));\n'
    ),
    ".gitignore": "node_modules/\n",
}
NPM = Project(
    NODE,
    install="npm install",
    setup="npm ci",
    check="npm test",
    bad="sed -i s/42/0/ packages/lib/index.js",
    good="echo 'export const more = 1;' >> packages/lib/index.js",
    probe="readlink -f node_modules/@shop/lib; ls node_modules",
)
HUSKY = {"name": "shop", "scripts": {"prepare": "husky"}, "devDependencies": {"husky": "9.1.7"}}

LIBRARY_REMOTE = """git init -q ../library; echo 42 > ../library/answer
git -C ../library add .; git -C ../library commit -qm library; git clone -q --bare ../library ../library.git
git submodule -q add "$PWD/../library.git" library"""
IN_LIBRARY = "cd library; {}; git add .; git commit -qm change; git push -qf origin HEAD:refs/heads/{}; cd .."
CONFIG_HOOK = """git config hook.title.command 'f() { sed -i "1s/^/[hook] /" "$1"; }; f'
git config hook.title.event prepare-commit-msg"""

PROJECTS = {
    "pip": PIP,
    "pip with its venv included": attrs.evolve(PIP, files=PYTHON | {".worktreeinclude": ".venv/\n"}),
    "uv": UV,
    "uv pip below the venv": attrs.evolve(
        PIP, install="uv venv -q; uv pip install -qe . pytest", setup="uv pip install -qe . pytest", venv=""
    ),
    "pre-commit": attrs.evolve(
        UV,
        files=PYTHON | {".pre-commit-config.yaml": PRE_COMMIT},
        install="uv add -q --dev pre-commit; uv run pre-commit install",
        setup="uv sync -q && uv run pre-commit install",
        after="test -s ~/hooks",
    ),
    "npm workspaces": NPM,
    "npm without a dependency": attrs.evolve(NPM, bad="npm uninstall -w @shop/lib is-number"),
    "husky": Project(
        Project().files
        | {
            "package.json": json.dumps(HUSKY),
            ".husky/pre-commit": "echo ran >> ~/hooks\n",
            ".gitignore": "node_modules/\n",
        },
        install="npm install",
        setup="npm ci",
        probe="cat .husky/_/*",
        after="test -s ~/hooks",
    ),
    "git-lfs": Project(
        install="git lfs install --local; git lfs track 'src/*'",
        fresh="git lfs install --local; git lfs pull",
        after="grep -x more src/more; git show main:src/more | grep oid",
    ),
    "git-crypt": Project(
        install="git-crypt init; git-crypt export-key ~/key; "
        "echo 'src/* filter=git-crypt diff=git-crypt' > .gitattributes",
        fresh="git-crypt unlock ~/key",
        after="grep -x more src/more; git cat-file blob main:src/more | grep -a GITCRYPT",
    ),
    "submodules": Project(
        install=LIBRARY_REMOTE,
        setup="git submodule update -q --init",
        check="grep -x 42 library/answer",
        bad=IN_LIBRARY.format("echo 0 > answer", "bad"),
        good=IN_LIBRARY.format("echo more > more", "good"),
        after="test -e library/more",
    ),
    "a remote": Project(),
    "as a submodule": Project(
        layout="git init -q ../outer; cd ../outer; "
        "git submodule -q add ../remote.git shop; git commit -qm outer; cd shop"
    ),
    "in a subfolder": Project(
        layout="cd src", check="grep -x 42 answer", bad="echo 0 > answer", good="echo more > more"
    ),
    "a separate git folder": Project(init="git init -q --separate-git-dir ../apart"),
    "bare, and named explicitly": Project(
        layout="git config --global safe.bareRepository explicit; git clone -q --bare . ../hub/.bare; "
        "git --git-dir ../hub/.bare worktree add -q ../hub/main main; cd ../hub/main"
    ),
    "reftable": Project(
        init="printf '[init]\\ndefaultRefFormat = reftable\\n' >> ~/.gitconfig; git init -q", needs_new_git=True
    ),
    "sha256": Project(init="git init -q --object-format=sha256"),
    "hooks in the configuration": Project(
        layout=CONFIG_HOOK,
        after="test \"$(git log -1 --format=%s)\" = '[hook] good'",
        needs_new_git=True,
    ),
    "pathspecs that ignore case": Project(variables={"GIT_ICASE_PATHSPECS": "1"}),
    "shallow": Project(
        layout='git commit -qm second --allow-empty; git push -q; git clone -q --depth 1 "file://$PWD/../remote.git" '
        "../shallow; cd ../shallow",
        check="git log --oneline && grep -x 42 src/answer",
    ),
    "a sparse partial clone": Project(
        layout="git -C ../remote.git config uploadpack.allowFilter true; "
        'git clone -q --sparse --filter=blob:none "file://$PWD/../remote.git" ../sparse; cd ../sparse; '
        "git sparse-checkout set src",
        probe="git rev-list --objects --all --missing=print | grep '^?'",
    ),
}
