"""The owner's hook and an idle keeper, through each process table: python -m tests.macos.measure [CHECKOUT...]

Times are of the processor, so that a busy machine disturbs them little.
"""

import json
import statistics
import sys
import tempfile
import time
from pathlib import Path

from fmlock.system.own_command import BOOTSTRAP, PACKAGE_PARENT
from tests.macos.mac import Mac
from tests.support.world import World

ROUNDS, IDLE_SECONDS = 40, 10
# Runs below the session. Each round: a bare start, an empty one as the hook starts, the same with no model, the hook.
TIMED = """
import os, subprocess, sys
payload = sys.stdin.buffer.read()
def seconds(argv):
    child = subprocess.Popen(argv, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    child.stdin.write(payload); child.stdin.close()
    said, (_, status, usage) = child.stdout.read(), os.wait4(child.pid, 0)
    assert not (status or said), said
    return usage.ru_utime + usage.ru_stime
plain = [sys.executable, "-EPS", "-c", "import os"]
for _ in range(int(sys.argv[1])):
    print(*map(seconds, ([sys.executable, "-c", "pass"], [*sys.argv[2:4], "-c", "import os"], plain, sys.argv[2:])))
"""


def wakes(process):
    statuses = (path.read_text() for path in Path(f"/proc/{process.pid}/task").glob("*/status"))
    return sum(int(text.partition("\nvoluntary_ctxt_switches:")[2].split()[0]) for text in statuses)


def measure(world, package, table):
    mac = Mac(world, package=package)
    session, env = mac.session(), {"FMLOCK_PROCESS_TABLE": None if table == "model" else table}
    command = session.command if table == "model" else [sys.executable, "-EPS", "-c", BOOTSTRAP, package]
    call = {"session_id": session.puppet.session, "tool_name": "Write", "tool_input": {"file_path": "a"}}
    options = {"stdin": json.dumps(call), "env": env}
    assert "this session owns" in session.fmlock("hook", "session-start", program=command, **options).context
    timed = session.start(ROUNDS, *command, "hook", "pre-tool", program=[sys.executable, "-c", TIMED], **options)
    rounds = [list(map(float, line.split())) for line in timed.result(600).out.splitlines()]
    bare, empty, plain, hook = map(statistics.median, zip(*rounds, strict=True))
    (keeper,) = world.processes("_keeper")
    before = wakes(keeper)
    time.sleep(IDLE_SECONDS)
    idle = f"{(wakes(keeper) - before) / IDLE_SECONDS:.1f} | {keeper.memory_info().rss / 1e6:.0f}"
    cost = hook - (empty - plain)  # less the model's own start
    print(f"| {package} | {table} | {1000 * bare:.1f} | {1000 * cost:.1f} | {cost / bare:.2f} | {idle} |", flush=True)


if __name__ == "__main__":
    print("| Checkout | Table | Bare ms | Hook ms | Ratio | Keeper's wakes a second | Its MB |")
    for checkout in sys.argv[1:] or [PACKAGE_PARENT]:
        for each in "proc", "psutil", "model":
            with tempfile.TemporaryDirectory() as folder:
                world = World(folder)
                try:
                    measure(world, checkout, each)
                finally:
                    world.close()
