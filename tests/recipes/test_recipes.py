"""The set-up, the check and the included files that are proposed for a project."""

import json
import os
import shutil
import subprocess
from types import SimpleNamespace

import pytest

from fmlock.git.checkout import Checkout
from fmlock.git.repository import Git
from fmlock.recipes import proposing, shell
from fmlock.recipes.proposing import Recipe
from fmlock.system.files import Files

PROJECT = '[project]\nname = "shop"\nversion = "1"\n'
PACKAGE = {"pyproject.toml": PROJECT, "src/shop/__init__.py": ""}
PYTEST = {"tests/test_a.py": "def test_a():\n    assert 1\n"}
CASE = "import unittest\nclass A(unittest.TestCase):\n    def test_a(self):\n        self.assertTrue(1)\n"
DEV = PROJECT + '[dependency-groups]\ndev = ["pytest"]\n'
POETRY = '[tool.poetry]\nname = "shop"\n[tool.poetry.group.test]\noptional = true\ndependencies = {pytest = "*"}\n'
UV_CHECK, NPM_CHECK = "uv run --no-sync python -m pytest", "CI=true npm run test"
NPM_UNLOCKED = "npm install --no-package-lock"
GO = {"go.mod": "module shop\n", "go.sum": "", "a.go": ""}


def node(test="jest", folder="", scripts=None, **fields):
    manifest = json.dumps({"scripts": {"test": test} | (scripts or {})} | fields)
    return {f"{folder}package.json": manifest, f"{folder}a.test.js": ""}


class Project:
    def __init__(self, root):
        self.root = root
        root.mkdir()
        # With a yarn on the path, the proposals do not depend on whether this machine has corepack.
        (tools := root.parent / "tools").mkdir()
        (tools / "yarn").touch(mode=0o755)
        path = f"{tools}{os.pathsep}{os.environ['PATH']}"
        self.environ = {"PATH": path, "HOME": str(root.parent), "GIT_CONFIG_NOSYSTEM": "1"}
        self.git("init", "-q")

    def git(self, *arguments):
        user = ["-c", "user.name=t", "-c", "user.email=t@example.com"]
        subprocess.run(["git", *user, *arguments], cwd=self.root, env=self.environ, check=True, capture_output=True)

    def write(self, files):
        for name, content in files.items():
            (path := self.root / name).parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content if isinstance(content, bytes) else content.encode())
        self.git("add", "-A")

    def propose(self, files, folder=""):
        self.write(files)
        return proposing.propose(str(self.root / folder), Git(Checkout.around(Files(), str(self.root)), self.environ))

    def commands(self, files, folder=""):
        recipe = self.propose(files, folder)
        return recipe.setup, recipe.check


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path.resolve() / "shop")


CASES = {
    "uv": ({"pyproject.toml": DEV, "uv.lock": ""} | PYTEST, "uv sync --locked", UV_CHECK),
    "uv without tests": ({"pyproject.toml": DEV, "uv.lock": "", "tests/__init__.py": ""}, "uv sync --locked", ""),
    "uv with an ignored lock": ({"pyproject.toml": DEV, "uv.lock": "", ".gitignore": "uv.lock"}, "uv sync", ""),
    "uv that would leave a lock behind": ({"pyproject.toml": DEV + "[tool.uv]\n"}, "uv pip install --group dev", ""),
    "uv with an extra and a group": (
        {
            "pyproject.toml": PROJECT + 'optional-dependencies = {test = ["pytest"], gpu = ["torch"]}\n'
            '[dependency-groups]\ntests = ["freezegun"]\ndocs = ["sphinx"]\n',
            "uv.lock": "",
        }
        | PYTEST,
        "uv sync --locked --extra test --group tests",
        UV_CHECK,
    ),
    "uv with pytest in a group of another name": (
        {"pyproject.toml": DEV.replace("dev =", "qa ="), "uv.lock": ""} | PYTEST,
        "uv sync --locked --group qa",
        UV_CHECK,
    ),
    "uv workspace": (
        {
            "pyproject.toml": '[tool.uv.workspace]\nmembers = ["libs/*"]\n',
            "uv.lock": "",
            "libs/a/pyproject.toml": DEV,
            "libs/a/tests/test_a.py": CASE,
        },
        "uv sync --locked --all-packages",
        f"(cd libs/a && {UV_CHECK})",
    ),
    "poetry": (
        {"pyproject.toml": POETRY, "poetry.lock": "", "shop/__init__.py": ""} | PYTEST,
        "poetry install --with test",
        "poetry run python -m pytest",
    ),
    "poetry without a package": (
        {"pyproject.toml": POETRY, "poetry.lock": ""},
        "poetry install --with test --no-root",
        "",
    ),
    "pip with undeclared pytest": (PACKAGE | PYTEST, "pip install -e . pytest", "python -m pytest"),
    "pip with tools named to tox": (
        PACKAGE | PYTEST | {"tox.ini": "[testenv]\ndeps =\n  pytest>=8\n  py38: mock\n  freezegun\n"},
        "pip install -e . 'pytest>=8' freezegun",
        "python -m pytest",
    ),
    "pip with a group": (
        PACKAGE | {"pyproject.toml": DEV},
        "python -m pip install 'pip>=25.1' && pip install -e . --group dev",
        "",
    ),
    "setup.py": (
        {"setup.py": "setup(extras_require={'tests': ['pytest'], 'docs': []})"} | PYTEST,
        "pip install -e '.[tests]'",
        "python -m pytest",
    ),
    "requirements": (
        {"requirements.txt": "flask", "requirements-dev.txt": "pytest", "requirements-docs.txt": ""} | PYTEST,
        "pip install -r requirements-dev.txt -r requirements.txt",
        "python -m pytest",
    ),
    "an application that cannot be built": (
        {"pyproject.toml": PROJECT + 'dependencies = ["flask>=3"]\n', "a.py": "", "b.py": ""},
        "pip install 'flask>=3'",
        "",
    ),
    "helpers that are no tests": (PACKAGE | {"src/shop/testing.py": "def test_client():\n"}, "pip install -e .", ""),
    "pip beside uv": (
        {"api/pyproject.toml": DEV, "api/uv.lock": "", "job/requirements.txt": "", "job/test_a.py": CASE},
        "(cd api && uv sync --locked) && "
        "(cd job && uv venv --allow-existing && uv pip install --python .venv -r requirements.txt)",
        "(cd job && uv run --no-project --python .venv python -m unittest)",
    ),
    "only a linter's settings": ({"pyproject.toml": "[tool.ruff]\n"}, "", ""),
    "unittest in a package": (
        PACKAGE | {"tests/__init__.py": "", "tests/test_a.py": CASE},
        "pip install -e .",
        "python -m unittest",
    ),
    "unittest without a manifest": ({"tests/test_a.py": CASE}, "", "python3 -m unittest discover -s tests"),
    "django": (
        {"requirements.txt": "django", "manage.py": "", "app/tests.py": CASE},
        "pip install -r requirements.txt",
        "python manage.py test",
    ),
    "npm": (node() | {"package-lock.json": ""}, "npm ci", NPM_CHECK),
    "npm with an ignored lock": (
        node() | {"package-lock.json": "", ".gitignore": "*-lock.json"},
        NPM_UNLOCKED,
        NPM_CHECK,
    ),
    "pnpm": (node() | {"pnpm-lock.yaml": ""}, "pnpm install --frozen-lockfile", "CI=true pnpm run test"),
    "yarn 1": (
        node() | {"yarn.lock": "# yarn lockfile v1\n"},
        "yarn install --frozen-lockfile",
        "CI=true yarn run test",
    ),
    "yarn 4": (
        node(packageManager="yarn@4.0.0") | {"yarn.lock": "", ".yarnrc.yml": "yarnPath: yarn.cjs"},
        "yarn install --immutable",
        "CI=true yarn run test",
    ),
    "yarn 4 that nothing pins": (
        node() | {"yarn.lock": "#\n\n__metadata:\n"},
        "yarn install --immutable --frozen-lockfile",
        "CI=true yarn run test",
    ),
    "bun": (node("") | {"bun.lock": ""}, "bun install --frozen-lockfile", "CI=true bun test"),
    "a named package manager": (
        node(packageManager="npm@10.0.0") | {"yarn.lock": "", "package-lock.json": ""},
        "npm ci",
        NPM_CHECK,
    ),
    "jest without tests": ({"package.json": node()["package.json"]}, NPM_UNLOCKED, ""),
    "npm workspace": (
        node("", workspaces=["packages/*"]) | node(folder="packages/a/") | {"package-lock.json": ""},
        "npm ci",
        f"{NPM_CHECK} --workspaces --if-present",
    ),
    "npm workspace with a placeholder": (
        node("", workspaces=["p/*"]) | node(folder="p/a/") | node("exit 1", folder="p/b/") | {"package-lock.json": ""},
        "npm ci",
        f"(cd p/a && {NPM_CHECK})",
    ),
    "cargo": (
        {"Cargo.toml": "[workspace]\n", "Cargo.lock": "", "a/src/lib.rs": ""},
        "cargo fetch --locked",
        "cargo test --workspace --locked",
    ),
    "cargo without a lock": ({"Cargo.toml": "[package]\n", "src/lib.rs": ""}, "", "cargo test"),
    "go": (GO, "go mod download", "go test ./..."),
    "bundler": (
        {"Gemfile": "", "Gemfile.lock": "", "spec/a_spec.rb": ""},
        "BUNDLE_FROZEN=true bundle install",
        "bundle exec rspec",
    ),
    "composer": ({"composer.json": "{}"}, "composer install", ""),
    "python and node": (
        {"pyproject.toml": DEV, "uv.lock": "", "package-lock.json": ""} | PYTEST | node(),
        "uv sync --locked && npm ci",
        f"{UV_CHECK} && {NPM_CHECK}",
    ),
    "projects in subfolders": (
        GO | node(folder="web app/") | node(folder="examples/a/") | {"web app/package-lock.json": ""},
        "(cd 'web app' && npm ci) && go mod download",
        f"(cd 'web app' && {NPM_CHECK}) && go test ./...",
    ),
    "make": ({"Makefile": "test: all\n\t./run\n"}, "", "make test"),
    "make without that rule": ({"Makefile": ".PHONY: test\ntest := a\nunit-test:\n\t./run\n"}, "", ""),
    "make for one of two": (
        GO | node() | {"Makefile": "test:\n\tgo test -race ./...\n"},
        f"{NPM_UNLOCKED} && go mod download",
        f"CI=true make test && {NPM_CHECK}",
    ),
    "make in a container": (GO | {"Makefile": "test:\n\tdocker run a\n"}, "go mod download", "go test ./..."),
    "nothing": ({"README.md": ""}, "", ""),
}


@pytest.mark.parametrize("name", CASES)
def test_each_kind_of_project_gets_its_commands(project, name):
    files, setup, check = CASES[name]
    assert project.commands(files) == (setup, check)


@pytest.mark.parametrize(
    ("script", "others", "check"),
    [
        ('echo "Error: no test specified" && exit 1', {}, ""),
        ("echo start && jest", {}, NPM_CHECK),
        ("vitest", {}, NPM_CHECK),
        ("jest --watchAll=false", {}, NPM_CHECK),
        ("jest --watchAll", {}, f"{NPM_CHECK} -- --watch=false --watchAll=false"),
        ("vitest --watch", {}, f"{NPM_CHECK} -- --run"),
        ("ng test", {}, f"{NPM_CHECK} -- --watch=false"),
        ("jest --watch", {"test:ci": "jest"}, f"{NPM_CHECK}:ci"),
        ("npm run unit", {"unit": "mocha -w"}, ""),
        ("nodemon --exec jest", {}, ""),
        ("playwright test", {"test:unit": "vitest"}, f"{NPM_CHECK}:unit"),
    ],
)
def test_a_script_is_a_check_only_if_it_tests_and_ends(project, script, others, check):
    assert project.propose(node(script, scripts=others)).check == check


@pytest.mark.parametrize(("programs", "start"), [(["corepack"], "corepack pnpm"), (["corepack", "pnpm"], "pnpm")])
def test_corepack_runs_a_named_package_manager_that_is_not_installed(project, tmp_path, programs, start):
    (folder := tmp_path / "bin").mkdir()
    for name in "git", *programs:
        (folder / name).symlink_to(shutil.which("git"))
    project.environ["PATH"] = str(folder)
    assert project.propose(node(packageManager="pnpm@10.0.0")).setup == f"{start} install --no-lockfile"


def test_of_two_lock_files_the_one_committed_last_decides(project):
    for name, setup in ("package-lock.json", "npm ci"), ("yarn.lock", "yarn install"), ("package-lock.json", "npm ci"):
        project.write(node() | {name: str(len(list(project.root.iterdir())))})
        project.git("commit", "-qm", name)
        assert project.propose({}).setup.startswith(setup)


def test_a_member_of_a_workspace_installs_from_the_lock_file_above_it(project):
    top = {
        "package.json": "{}",
        "pnpm-lock.yaml": "",
        "pnpm-workspace.yaml": "packages:\n  - 'apps/*'\n  - '!apps/old'\n",
    }
    recipe = project.propose(top | node(folder="apps/web/") | node(folder="apps/old/"), "apps/web")
    assert (recipe.setup, recipe.check) == ("(cd ../.. && pnpm install --frozen-lockfile)", "CI=true pnpm run test")
    assert set(recipe.sources) == {"package.json", "../../package.json", "../../pnpm-lock.yaml"}
    assert project.propose({}, "apps/old").setup == NPM_UNLOCKED


def test_submodules_are_filled_first(project):
    (project.root / "lib").mkdir()
    project.git("update-index", "--add", "--cacheinfo", f"160000,{'1' * 40},lib")
    setup = project.propose(GO | {".gitmodules": ""}).setup
    assert setup == "git submodule update --init --recursive && go mod download"


def test_the_text_of_a_manifest_stays_one_word(project):
    odd = "a; touch made $(touch made) 'b"
    manifest = f'{PROJECT}dependencies = ["{odd}", "--pre"]\n[dependency-groups]\n"{odd}" = ["pytest"]\n'
    setup = project.propose({"pyproject.toml": manifest}).setup
    script = f"pip() {{ printf '%s\\n' \"$@\"; }}; {setup}"
    shown = subprocess.run(["sh", "-c", script], cwd=project.root, capture_output=True, text=True, check=True)
    assert shown.stdout.splitlines() == ["install", odd] and not (project.root / "made").exists()


def test_on_windows_the_commands_suit_cmd(project, monkeypatch):
    project.write(node(folder="web app/"))
    monkeypatch.setattr(shell, "sys", SimpleNamespace(platform="win32"))
    assert project.propose({}).check == 'pushd "web app" && set "CI=true" && npm run test && popd'


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_the_encoding_and_line_ends_of_manifests_change_nothing(project, encoding):
    files, setup, check = CASES["python and node"]
    saved = {name: text.replace("\n", "\r\n").encode(encoding) for name, text in files.items()}
    assert project.commands(saved) == (setup, check)


@pytest.mark.parametrize("content", [b"{", b"\xff\xfe\x00", b"[" * 100_000, b"[1]\n1"], ids=range(4))
def test_a_malformed_manifest_gives_no_proposal(project, content):
    files = dict.fromkeys(["package.json", "pyproject.toml", "Cargo.toml", "composer.json"], content)
    assert project.propose(files | PYTEST) == Recipe("", "", (), ())


def test_values_of_the_wrong_type_are_passed_over(project):
    files = {
        "package.json": '{"scripts": {"test": 1}, "workspaces": 3, "packageManager": []}',
        "pyproject.toml": "project = 1\ndependency-groups = [1]\ntool = {uv = {workspace = 2}, pytest = 3}\n",
        "uv.lock": "",
    }
    assert project.commands(files) == (f"uv sync --locked && {NPM_UNLOCKED}", "")


def test_only_local_settings_that_no_tool_makes_are_included(project):
    wanted = [".dev.vars", ".env", ".env.local", ".envrc", ".npmrc", "a[1]/.env.test", "config/master.key"]
    others = [".env.production", ".env.prod.local", ".env.bak", "node_modules/a/.env", "web/.env/pyvenv.cfg", "a.log"]
    ignored = ".env*\n!.env.example\n.dev.vars\n.npmrc\n*.key\nnode_modules\n*.log\n"
    files = dict.fromkeys([*wanted, *others, ".env.example", "config/credentials/production.key"], "")
    include = project.propose(files | {".gitignore": ignored}).include
    (project.root / ".worktreeinclude").write_text("\n".join(include))
    git = Git(Checkout.around(Files(), str(project.root)), project.environ)
    assert git.rows("ls-files", "-z", "--others", "--ignored", "--exclude-from=.worktreeinclude") == wanted


def test_a_project_below_the_top_includes_its_own_files_and_those_above(project):
    files = dict.fromkeys([".env", "web/.env", "web/a", "api/.env", "api/a"], "") | {".gitignore": ".env\n"}
    assert project.propose(files, "web").include == ("/.env", "/web/.env")
