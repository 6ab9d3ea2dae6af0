"""Firstmate's own suites on two scratch copies of a checkout: as it is, and after `fmlock init --firstmate`.

A suite stops at its first failure, so each case is run alone, in namespaces with no network and no other process.
"""

import argparse
import os
import re
import shutil
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from tests.support.world import CHECKOUT, FMLOCK

SUITES = (
    "session-lock-ancestry",
    "session-start",
    "sessionstart-nudge",
    "startup-network",
    "claude-stop-autoarm",
    "turnend-guard",
)
REASONS = CHECKOUT / "docs/verification/firstmate.md"
NEEDS = ("unshare", "git", "jq", "node", "ps", "tmux")
CALL = re.compile(r"^test_\w+$", re.MULTILINE)
# Not root inside, so that a case which takes a permission away finds it gone. The shell is pid 1, and reaps.
APART = ["unshare", "-Upfn", "--map-user=1000", "--map-group=1000", "--mount-proc", "--kill-child"]
STAY = ["-c", '"$@"; exit $?', "-"]
APART += ["sh", *STAY, "sh", *STAY]  # twice, since firstmate takes no notice of a parent that is pid 1
CASE_SECONDS = 240


class Copy:
    def __init__(self, source, root):
        self.root = root
        subprocess.run(["git", "clone", "-q", "-c", "advice.detachedHead=false", source, root], check=True)

    def run(self, *argv, in_session=False):
        """Its exit status and output. `in_session` puts a real process called claude above it, with a session id."""
        with tempfile.TemporaryDirectory() as home, tempfile.TemporaryFile() as output:
            path = f"{Path(shutil.which('node')).parent}:/usr/bin:/bin"
            env = {"HOME": home, "TMPDIR": home, "PATH": path, "LANG": "C.UTF-8"}
            if in_session:
                os.symlink(shutil.which("bash"), agent := f"{home}/claude")
                argv, env["CLAUDE_CODE_SESSION_ID"] = (agent, *STAY, *argv), "a-session"
            streams = {"stdin": subprocess.DEVNULL, "stdout": output, "stderr": output}
            try:
                status = subprocess.run([*APART, *argv], cwd=self.root, env=env, timeout=CASE_SECONDS, **streams)
            except subprocess.TimeoutExpired:
                return 1, f"not ok - still running after {CASE_SECONDS}s"
            output.seek(0)
            return status.returncode, output.read().decode(errors="replace")

    def suite(self, name):
        return self.root / f"tests/fm-{name}.test.sh"

    def fault(self, suite, case, in_session=False):
        """Why the case fails; empty if it passes."""
        alone = self.suite(f"{suite}.{case}")
        alone.write_text(CALL.sub(lambda call: call[0] * (call[0] == case), self.suite(suite).read_text()))
        alone.chmod(0o755)
        status, output = self.run(alone, in_session=in_session)
        complaints = re.findall(r"^not ok - (.*)", output, re.MULTILINE)
        return (complaints or [f"exit {status}"])[0][:200] if status else ""


def compare(plain, set_up, suite, case):
    """The case's fault unmodified, after the set-up, and after it inside a session."""
    before, after = plain.fault(suite, case), set_up.fault(suite, case)
    return before, after, after and set_up.fault(suite, case, in_session=True)


def report(results, listed):
    """Returns whether the list is exact: each case that the set-up breaks has a reason, and no other has."""
    print(
        "| Suite | Cases | Unmodified | After `init --firstmate` | The same, inside a session |",
        "| --- " * 5 + "|",
        sep="\n",
    )
    for name in (*dict.fromkeys(suite for suite, _ in results), "All"):
        rows = [faults for (suite, _), faults in results.items() if name in (suite, "All")]
        print(f"| {name} | {len(rows)} |", *(f"{column.count('')} |" for column in zip(*rows, strict=True)))
    exact = True
    for (suite, case), (before, after, in_session) in results.items():
        if before:
            print(f"fails unmodified: {suite} {case}: {before}")
        elif after or case in listed:
            exact &= bool(after) and case in listed
            label = "LISTED, BUT PASSES" if not after else "listed" if case in listed else "NOT LISTED"
            print(f"{label}: {suite} {case}: {in_session or 'passes inside a session'}")
    return exact


def main():
    parser = argparse.ArgumentParser(prog="bin/prove firstmate", description=__doc__)
    parser.add_argument("checkout", type=Path, help="a git checkout of firstmate, whose HEAD is tested")
    parser.add_argument("--only", default="", help="just the suites and cases whose names match this pattern")
    options = parser.parse_args()
    if missing := [each for each in NEEDS if not shutil.which(each)]:
        parser.error(f"needs {', '.join(missing)}")
    if not all((options.checkout / each).exists() for each in (".git", *(f"tests/fm-{x}.test.sh" for x in SUITES))):
        parser.error(f"{options.checkout} is not a git checkout of firstmate with the suites {', '.join(SUITES)}")
    with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor(os.cpu_count()) as pool:
        plain, set_up = (Copy(options.checkout, Path(scratch, name)) for name in ("plain", "set-up"))
        status, output = set_up.run(FMLOCK, "init", "--firstmate")
        if status:
            sys.exit(f"fmlock init --firstmate failed:\n{output}")
        cases = [(suite, case) for suite in SUITES for case in CALL.findall(plain.suite(suite).read_text())]
        if not (cases := [each for each in cases if re.search(options.only, " ".join(each))]):
            parser.error("no case matches")
        results = dict(zip(cases, pool.map(lambda each: compare(plain, set_up, *each), cases), strict=True))
    return 0 if report(results, set(re.findall(r"`(test_\w+)`", REASONS.read_text()))) else 1


if __name__ == "__main__":
    sys.exit(main())
