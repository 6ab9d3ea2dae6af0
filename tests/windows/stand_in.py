"""What a stand-in session runs, under the name claude.exe: each line of its input is a command to start."""

import json
import os
import subprocess
import sys

del os.environ["PYTHONHOME"]
os.environ["CLAUDE_PID"] = str(os.getpid())
for line in sys.stdin:
    request = json.loads(line)
    try:
        done = subprocess.run(
            request["argv"], input=request["input"].encode(), cwd=request["cwd"], capture_output=True, timeout=120
        )
        answer = [done.returncode, done.stdout.hex(), done.stderr.hex()]
    except (OSError, subprocess.TimeoutExpired) as error:
        answer = [-1, "", ascii(error).encode().hex()]
    print(json.dumps(answer), flush=True)
