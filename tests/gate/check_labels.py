"""Checks the tables' labels by running the commands in scratch repositories and comparing the home.

python -m tests.gate.check_labels
"""

import re
import shutil
import subprocess
import sys
import tempfile
from collections import Counter

from tests.gate.scratch import TABLES, Scratch, load

# Whatever may use the network or a daemon, run a toolchain, or look outside the scratch root.
NOT_RUN = re.compile(
    r"\b(gh|curl|wget|ssh|docker|kubectl|journalctl|crontab|npm|npx|pnpm|yarn|node|uvx?|pip|poetry"
    r"|venv|cargo|go|gofmt|ruff|black|mypy|make|cmake"
    r"|fmlock|lsof|ss|ps|yq|apply_patch|origin|etc)\b|rebase -i HEAD|git pull"
)


def picture(scratch):
    """The home's files and git state, without what a worktree or a clone adds to a repository."""
    files = {
        path: (path.lstat().st_mode, path.read_bytes() if path.is_file() else None)
        for path in scratch.home.rglob("*")
        if path.relative_to(scratch.home).parts[0] not in (".git", ".worktrees")
    }
    if not scratch.home.is_dir():
        return None
    own = "git rev-parse HEAD; git symbolic-ref HEAD; git ls-files -sv; git stash list; cat .git/config"
    return files, scratch.run(own).stdout, scratch.run("git for-each-ref; ls .git").stdout


def main():
    counts = Counter()
    with tempfile.TemporaryDirectory() as top:
        root, pristine = f"{top}/root", f"{top}/pristine"
        scratch = Scratch(root).build()
        subprocess.run(["cp", "-a", root, pristine], check=True)
        before = picture(scratch)
        # The table of checks is mostly toolchains, and spellings of other systems.
        for label, command in load(*(each for each in TABLES if each not in ("checks", "lookalikes"))):
            if label not in ("read", "write-home", "write-elsewhere") or NOT_RUN.search(command):
                continue
            scratch.run(command + "\nwait")
            after = picture(scratch)
            compared = 2 if label == "write-elsewhere" else 3  # a worktree may add its own branch
            changed = after is None or after[:compared] != before[:compared]
            agrees = changed == (label == "write-home")
            counts[label, "agree" if agrees else "changed the home" if changed else "changed nothing"] += 1
            if not agrees:
                print(f"{label}: {command!r}")
            if changed or label != "read":
                shutil.rmtree(root)
                subprocess.run(["cp", "-a", pristine, root], check=True)
    for (label, outcome), count in sorted(counts.items()):
        print(f"{label}, {outcome}: {count}")
    return any(outcome == "changed the home" for _, outcome in counts)


if __name__ == "__main__":
    sys.exit(main())
