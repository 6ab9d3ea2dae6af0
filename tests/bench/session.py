"""Runs under the name `claude`, so that what it starts and times is a direct child of a session.

Its one argument is a JSON plan; it prints the seconds that each case took in each round.
"""

import json
import os
import random
import subprocess
import sys
import tempfile
import time


def start(step):
    reading, writing = os.pipe()
    os.write(writing, json.dumps({"session_id": "bench", "cwd": step["home"], **step.get("payload", {})}).encode())
    os.close(writing)
    os.chdir(step["home"])
    env = {**os.environ, "CLAUDE_PID": str(os.getpid()), "CLAUDE_CODE_SESSION_ID": "bench"}
    env |= {"CLAUDE_PROJECT_DIR": step["home"], **step.get("env", {})}
    output, path = tempfile.mkstemp()  # not every build of Python has `memfd_create`
    os.unlink(path)
    streams = [(os.POSIX_SPAWN_DUP2, source, target) for target, source in enumerate((reading, output, output))]
    began = time.perf_counter()
    pid = os.posix_spawn(step["argv"][0], step["argv"], env, file_actions=streams)
    os.close(reading)
    return pid, output, began


def finish(step, pid, output, began):
    status = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
    seconds = time.perf_counter() - began
    text = os.pread(output, 1 << 20, 0).decode()
    os.close(output)
    # A hook that failed fast would make a fine figure.
    expected = step.get("expect", "")
    assert status == step.get("status", 0) and (expected in text if expected else not text), (step, status, text)
    return seconds, text


def run(step):
    return finish(step, *start(step))


def interleave(plan):
    times = {name: [] for name in plan["cases"]}
    for number in range(plan["rounds"] + 2):
        for name in random.Random(number).sample(list(times), len(times)):
            case = plan["cases"][name]
            for step in case.get("before", ()):
                run(step)
                time.sleep(0.02)
            seconds, text = run(case)
            times[name].append(float(text.split()[-1]) if case.get("self_timed") else seconds)
            time.sleep(case.get("settle", 0))
            for step in case.get("after", ()):
                run(step)
                time.sleep(0.05)
    return {name: taken[2:] for name, taken in times.items()}


def wait_until_watching(pid):
    while not is_listening(pid):
        time.sleep(0.01)
    time.sleep(0.05 + random.random() * 0.03)


def is_listening(pid):
    try:
        return any("inotify wd" in read(f"/proc/{pid}/fdinfo/{each}") for each in os.listdir(f"/proc/{pid}/fdinfo"))
    except FileNotFoundError:
        return False


def read(path):
    with open(path) as file:
        return file.read()


def processor_seconds(pid):
    return (
        sum(int(read(f"/proc/{pid}/task/{each}/schedstat").split()[0]) for each in os.listdir(f"/proc/{pid}/task"))
        / 1e9
    )


def resident_bytes(pid):
    return int(read(f"/proc/{pid}/statm").split()[1]) * os.sysconf("SC_PAGE_SIZE")


def wakes(plan):
    """From appending a status line to the exit of the hook. The first watcher is left idle for a while."""
    found = {"wake": []}
    for number in range(plan["events"]):
        pid, output, _ = start(plan["auto_arm"])
        wait_until_watching(pid)
        if number == 0:
            keeper = json.loads(read(plan["keeper"]))["process"]["pid"]
            before = [processor_seconds(each) for each in (pid, keeper)]
            time.sleep(plan["idle"])
            for name, each, earlier in zip(("watcher", "keeper"), (pid, keeper), before, strict=True):
                found[name] = [(processor_seconds(each) - earlier) / plan["idle"], resident_bytes(each)]
        with open(plan["status"], "ab", buffering=0) as status:
            began = time.perf_counter()
            status.write(b"blocked: event %d\n" % number)
        seconds, text = finish({"status": 2, "expect": f"event {number}"}, pid, output, began)
        found["wake"].append(seconds)
        run({**plan["prompt"], "payload": {"prompt": text}})
    return found


def hand_overs(plan):
    """From an owner's release, death or idleness to the exit of this session's hook, which waits in the queue."""
    found = {name: [] for name in plan["ways"]}
    for _ in range(plan["hand_overs"]):
        for name, way in plan["ways"].items():
            owner = subprocess.Popen([sys.argv[0], "--owner"], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
            ask(owner, way["owner"])
            run(way["queue"])
            pid, output, _ = start(way["auto_arm"])
            wait_until_watching(pid)
            began = time.time()
            if way["frees"]:
                ask(owner, [way["frees"]], waits=False)
            else:
                owner.kill()
                owner.wait()
            finish({"status": 2, "expect": "first in the queue"}, pid, output, 0)
            woken = time.time()
            # The owner's hook has a start-up of its own. What counts begins when it has recorded the change.
            began = json.loads(read(way["journal"]).splitlines()[-2])["at"] if way["releases"] else began
            found[name].append(woken - began)
            owner.communicate()
            for step in way["after"]:
                run(step)
    return found


def ask(owner, steps, *, waits=True):
    print(json.dumps(steps), file=owner.stdin, flush=True)
    assert not waits or owner.stdout.readline()


def serve():
    """As another session, which runs the steps that it is sent."""
    for line in sys.stdin:
        for step in json.loads(line):
            run(step)
        print(flush=True)
    sys.exit()


if sys.argv[1] == "--owner":
    serve()
plan = json.loads(read(sys.argv[1]))
for step in plan["setup"]:
    run(step)
time.sleep(0.5)
print(json.dumps((wakes if "events" in plan else hand_overs if "ways" in plan else interleave)(plan)))
