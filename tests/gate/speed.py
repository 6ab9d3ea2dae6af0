"""Times a whole process that gives one shell verdict, interleaved with a bare interpreter start.

python -m tests.gate.speed
"""

import statistics
import subprocess
import sys
import tempfile
import time

from tests.gate.scratch import Scratch

ROUNDS = 40
VERDICT = """
import os
from fmlock.gate.shell import judge_command
from fmlock.gate.territory import Territory
from fmlock.system.files import Files
territory = Territory(Files(), {home!r}, {home!r} + "/.fmlock/state")
judge_command("cd src && git log -5 | sed -n 1,3p > /tmp/log", {home!r}, territory, environ=os.environ)
"""


def main():
    with tempfile.TemporaryDirectory() as root:
        programs = {"bare": "pass", "verdict": VERDICT.format(home=str(Scratch(root).build().home))}
        seconds = {name: [] for name in programs}
        for _ in range(ROUNDS):
            for name, code in programs.items():
                start = time.perf_counter()
                subprocess.run([sys.executable, "-c", code], check=True)
                seconds[name].append(time.perf_counter() - start)
    bare, verdict = (statistics.median(each) for each in seconds.values())
    print(f"bare {bare * 1000:.1f} ms, verdict {verdict * 1000:.1f} ms: {verdict / bare:.1f} times")


if __name__ == "__main__":
    main()
