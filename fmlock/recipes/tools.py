"""The table of package managers: how each is recognised, how it installs, and how it runs a project's tests."""

from attrs import frozen

from fmlock.recipes import shell


@frozen(slots=False)
class Tool:
    """A package manager, and its commands."""

    name: str
    locks: tuple[str, ...]  # its lock files
    locked: str  # installs what a tracked lock file says, and leaves that file as it is
    unlocked: str  # installs without one
    run: str = ""  # goes before a program or a script of the project's
    extra: str = ""  # the option for one of a Python project's extras
    group: str = ""  # and for one of its dependency groups
    test_all: str = ""  # runs the test script of each member of a workspace


@frozen(slots=False)
class Test:
    """A command that suits a project with a file whose path matches `files`, and with the file `needs`, if any."""

    command: str
    files: str
    needs: str = ""


@frozen(slots=False)
class Ecosystem:
    """A language's manifests, package managers and test commands."""

    name: str
    manifests: tuple[str, ...]
    inputs: str  # matches the name of each file that says what is installed
    tools: tuple[Tool, ...]
    runners: str  # matches a command that runs its tests
    tests: tuple[Test, ...] = ()  # the first that suits; Python's and Node's depend on what the manifests say


@frozen(slots=False)
class Steps:
    """The set-up and check commands for the project in one folder."""

    setup: tuple[str, ...] = ()
    check: tuple[str, ...] = ()


UV = Tool("uv", ("uv.lock",), "uv sync --locked", "uv sync", "uv run --no-sync", "--extra", "--group")
POETRY = Tool("poetry", ("poetry.lock",), "poetry install", "poetry install", "poetry run", "--extras", "--with")
PIPENV = Tool("pipenv", ("Pipfile.lock",), "pipenv sync --dev", "pipenv install --dev --skip-lock", "pipenv run")
PIP = Tool("pip", (), "pip install", "pip install", group="--group")
PNPM = Tool(
    "pnpm",
    ("pnpm-lock.yaml",),
    "pnpm install --frozen-lockfile",
    "pnpm install --no-lockfile",
    "pnpm run",
    test_all="pnpm --recursive run test",
)
YARN = Tool("yarn", ("yarn.lock",), "yarn install --frozen-lockfile", "yarn install --no-lockfile", "yarn run")
# Yarn 2 and later, which has the same lock file and other options.
YARN_BERRY = Tool("yarn", ("yarn.lock",), "yarn install --immutable", "yarn install --no-immutable", "yarn run")
BUN = Tool("bun", ("bun.lock", "bun.lockb"), "bun install --frozen-lockfile", "bun install --no-save", "bun run")
NPM = Tool(
    "npm",
    ("package-lock.json", "npm-shrinkwrap.json"),
    "npm ci",
    "npm install --no-package-lock",
    "npm run",
    test_all="npm run test --workspaces --if-present",
)

PYTHON = Ecosystem(
    "Python",
    ("pyproject.toml", "setup.py", "Pipfile", "requirements.txt", "requirements-dev.txt", "requirements/base.txt"),
    r"pyproject\.toml|setup\.(py|cfg)|(uv|poetry|pdm)\.lock|Pipfile(\.lock)?|.*(requirements|constraints).*\.txt",
    (UV, POETRY, PIPENV, PIP),
    r"(?i)\b(py\.?test|unittest|tox|nox|manage\.py|python[\d.]*|coverage)\b",
)
NODE = Ecosystem(
    "Node",
    ("package.json",),
    r"package(-lock)?\.json|npm-shrinkwrap\.json|pnpm-(lock|workspace)\.yaml|yarn\.lock|bun\.lockb?",
    (PNPM, YARN, BUN, NPM),
    r"(?i)\b(npm|pnpm|yarn|bun|npx|node|jest|vitest|mocha)\b",
)
RUST = Ecosystem(
    "Rust",
    ("Cargo.toml",),
    r"Cargo\.(toml|lock)",
    (Tool("cargo", ("Cargo.lock",), "cargo fetch --locked", ""),),
    r"(?i)\bcargo\b",
    (Test("cargo test", r"\.rs$"),),
)
GO = Ecosystem(
    "Go",
    ("go.mod",),
    r"go\.(mod|sum)",
    (Tool("go", ("go.sum",), "go mod download", ""),),
    r"(?i)\b(go|gotest|gotestsum|ginkgo)\b",
    (Test("go test ./...", r"\.go$"),),  # without tests it still compiles, and passes
)
RUBY = Ecosystem(
    "Ruby",
    ("Gemfile",),
    r"Gemfile(\.lock)?|.*\.gemspec",
    (Tool("bundle", ("Gemfile.lock",), shell.with_flag("BUNDLE_FROZEN", "bundle install"), "bundle install"),),
    r"\b(rspec|rake|rails)\b",
    (
        Test("bundle exec rspec", r"^spec/.*_spec\.rb$"),
        Test("bundle exec rails test", r"^test/.*_test\.rb$", needs="bin/rails"),
        Test("bundle exec rake test", r"^test/(.*_test|(.*/)?(test|spec)_.*)\.rb$", needs="Rakefile"),
    ),
)
PHP = Ecosystem(
    "PHP",
    ("composer.json",),
    r"composer\.(json|lock)",
    (Tool("composer", ("composer.lock",), "composer install", "composer install"),),
    r"\b(composer|phpunit|pest)\b",
    (
        Test("vendor/bin/pest", r"Test\.php$", needs="tests/Pest.php"),
        Test("vendor/bin/phpunit", r"Test\.php$", needs="phpunit.xml"),
        Test("vendor/bin/phpunit", r"Test\.php$", needs="phpunit.xml.dist"),
    ),
)
ECOSYSTEMS = (PYTHON, NODE, RUST, GO, RUBY, PHP)
