name: Test

on:
  push:
    branches: [main]
  pull_request:
  workflow_dispatch:
  schedule:
    - cron: "17 4 * * 1"

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  linux:
    strategy:
      fail-fast: false
      matrix:
        include:
          - { dependencies: pinned, options: tests }
          - { dependencies: pinned, options: --slow --cold, examples: 100 }
          - { dependencies: newest, options: --slow --cold, examples: 100 }
    # Users get the newest, but a release of someone else's must not stop a change.
    continue-on-error: ${{ matrix.dependencies == 'newest' && github.event_name != 'schedule' }}
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0 # the upgrade tests install each release from the history
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - name: Install what the tests run
        run: |
          sudo apt-get update -qq
          sudo apt-get install -y -qq --no-install-recommends bubblewrap fish socat tmux zsh
          # Or the tests of containers and sandboxes could make no namespace.
          sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
      - if: matrix.dependencies == 'newest'
        run: python -m pip install uv && bin/pin --upgrade
      - run: bin/test ${{ matrix.options }}
        env:
          PROPERTY_EXAMPLES: ${{ matrix.examples || 30 }}
      - name: Lint and types
        if: matrix.options == 'tests' || matrix.dependencies == 'newest'
        run: |
          .venv-dev/bin/ruff check .
          .venv-dev/bin/ruff format --check .
          .venv-dev/bin/mypy
          .venv-dev/bin/mypy --platform darwin
          .venv-dev/bin/lint-imports

  macos:
    strategy:
      fail-fast: false
      matrix:
        runner: [macos-15, macos-15-intel]
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - name: Run from the clone, with the system's own shell and tools
        run: |
          bin/fmlock --version
          bin/fmlock mcp </dev/null
      # The rest of the suite reads /proc, or needs a process that adopts orphans.
      - run: bin/test -n2 --slow tests/macos tests/core tests/api/test_errors.py tests/testing/test_fake_machine.py

  windows:
    runs-on: windows-2025
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - run: python -m pip install . pytest
      - run: python -m pytest -o addopts= --confcutdir=tests/windows tests/windows
