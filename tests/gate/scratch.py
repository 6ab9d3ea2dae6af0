"""A scratch project for the gate to judge, and the tables of commands that are tried on it."""

import json
import os
import re
import subprocess
from pathlib import Path

from fmlock.gate.paths.home_judge import HomeJudge
from fmlock.gate.shell import judge_command
from fmlock.home import Home
from fmlock.home.state_dir import StateDir
from fmlock.system.machine import System

TABLES = ("everyday", "fresh", "edges", "checks", "lookalikes")
CLASSES = ("read", "check", "write-home", "write-elsewhere", "unknown", "state", "person")
FILES = {
    "README.md": "# Demo\n\nTODO: write foo\n",
    "package.json": '{"name": "demo", "version": "1.0.0", "scripts": {"test": "true"}}\n',
    "pyproject.toml": '[project]\nname = "demo"\n',
    "data.csv": "b,2\na,1\n",
    "src/app.py": "import os\n\n\ndef foo():\n    return 1  # TODO\n",
    "src/util.py": "foo = 1\n",
    "tests/test_app.py": "def test_foo():\n    assert True\n",
    "docs/guide.md": "foo\n",
    "app.db": "",
    "run.sh": "echo hello\n",
    ".gitignore": ".worktrees/\n.fmlock/\n",
}


def judge_of(home, state=None):
    return HomeJudge(Home(str(home), StateDir(state or home / ".fmlock/state"), System({})))


class Scratch:
    """root/project is the home. It has two worktrees, a stash, a changed file and an untracked one."""

    def __init__(self, root):
        self.root = Path(root).resolve()
        self.home, self.temp = self.root / "project", self.root / "tmp"
        self.environ = {
            "HOME": str(self.root / "user"),
            "TMPDIR": str(self.temp),
            "PATH": os.defpath,
            "GIT_CONFIG_NOSYSTEM": "1",
        }

    def build(self):
        for name, content in {**FILES, ".fmlock/state/.lock": "1\n", "../tmp/out.txt": "b\na\n"}.items():
            path = Path(os.path.normpath(self.home / name))
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(content)
        (self.root / "user").mkdir()
        (self.root / "user/.gitconfig").write_text("[user]\nname = Test\nemail = test@example.invalid\n")
        self.run(
            "git init -qb main && git add . && git commit -qm First && git branch feature && git tag v1"
            " && echo more >> docs/guide.md && git commit -qam Second"
            " && git worktree add -q .worktrees/nested && git worktree add -q ../sibling"
            " && echo '# x' >> src/util.py && git stash -q && echo '# y' >> src/app.py"
            " && git diff -R > ../tmp/fix.patch && echo note > notes.log"
            ' && tar cf ../tmp/a.tar -C ../tmp out.txt && ln -s "$PWD" ../link',
            check=True,
        )
        return self

    def run(self, command, check=False):
        return subprocess.run(
            ["bash", "-c", self.spell(command)],
            cwd=self.home,
            env=self.environ,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=60,
            check=check,
        )

    def spell(self, command):
        """The tables say /tmp and /project. Both are folders of the scratch root."""
        marked = command.replace("/tmp", "\0t").replace("..\0t", "../tmp")
        marked = re.sub(r"(?<![\w./~*-])/project", "\0p", marked)
        return marked.replace("\0t", str(self.temp)).replace("\0p", str(self.home))

    @property
    def judge_of_home(self):
        return judge_of(self.home)

    def judge(self, command, cwd=".", **settings):
        cwd = os.path.normpath(self.home / cwd)
        return judge_command(self.spell(command), cwd, self.judge_of_home, environ=self.environ, **settings)


def load(*tables):
    """(class, command) pairs. `[class]` starts a class, and a line that starts with `| ` continues one."""
    rows = []
    for table in tables:
        for line in (Path(__file__).parent / "commands" / f"{table}.txt").read_text("utf-8").splitlines():
            if line[1:-1] in CLASSES:
                label = line[1:-1]
            elif line.startswith("| "):
                rows[-1] = (label, f"{rows[-1][1]}\n{line[2:]}")
            elif line and not line.startswith("## "):
                rows.append((label, line))
    return rows


def load_file(path):
    """The same pairs from a file with one JSON object a line: {"label": CLASS, "command": TEXT}."""
    rows = [json.loads(line) for line in Path(path).read_text("utf-8").splitlines() if line.strip()]
    if strange := {row["label"] for row in rows}.difference(CLASSES):
        raise ValueError(f"{path}: {sorted(strange)} are not among {CLASSES}")
    return [(row["label"], row["command"]) for row in rows]
