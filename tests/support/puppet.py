"""A process that starts children on request. Under a harness's name it stands in for that harness."""

import json
import os
import signal
import socket
import sys
import threading

spawned = threading.Semaphore(0)
mutex = threading.Lock()


def reap(results):
    while True:
        try:
            pid, status = os.wait()
        except ChildProcessError:
            spawned.acquire()
            continue
        with mutex:
            path = results.pop(pid, None)
        if path:
            with open(path + ".draft", "w") as file:
                file.write(str(os.waitstatus_to_exitcode(status)))
            os.rename(path + ".draft", path)


def spawn(request):
    base, writing = request["files"], os.O_WRONLY | os.O_CREAT
    os.chdir(request["cwd"])
    streams = [(".in", os.O_RDONLY), (".out", writing), (".err", writing)]
    actions = [(os.POSIX_SPAWN_OPEN, fd, base + name, flags, 0o666) for fd, (name, flags) in enumerate(streams)]
    defaults = (signal.SIGPIPE, signal.SIGINT, signal.SIGQUIT, signal.SIGHUP)
    argv = request["argv"]
    return os.posix_spawnp(argv[0], argv, request["env"], file_actions=actions, setsid=True, setsigdef=defaults)


def main():
    if os.environ.get("PUPPET_IS_INIT"):
        if os.fork():
            os._exit(0)
        os.setsid()
        if sys.platform == "linux":
            import ctypes

            ctypes.CDLL(None).prctl(36, 1, 0, 0, 0)  # adopt orphans, so that the test can end them
    server = socket.socket(socket.AF_UNIX)
    server.bind(os.environ["PUPPET_SOCKET"])
    server.listen(64)
    results = {}
    threading.Thread(target=reap, args=(results,), daemon=True).start()
    while True:
        with server.accept()[0] as connection, connection.makefile("rw") as stream:
            request, answer = json.loads(stream.readline()), os.getpid()
            if request:
                with mutex:
                    try:
                        answer = spawn(request)
                        results[answer] = request["files"] + ".status"
                    except OSError as error:
                        answer = str(error)
                spawned.release()
            stream.write(json.dumps(answer) + "\n")


main()
