"""A process that starts children on request. Under a harness's name it stands in for that harness.

The suite starts thousands, so it imports only what is quick to load: `json` or `socket` would triple its cost.
"""

import _signal as signal
import _socket as socket
import marshal
import os
import select
import sys

DEFAULTS = (signal.SIGPIPE, signal.SIGINT, signal.SIGQUIT, signal.SIGHUP)


def reap(results):
    while True:
        try:
            pid, status = os.waitpid(-1, os.WNOHANG)
        except ChildProcessError:
            return
        if not pid:
            return
        if path := results.pop(pid, None):
            with open(path + ".draft", "w") as file:
                file.write(str(os.waitstatus_to_exitcode(status)))
            os.rename(path + ".draft", path)


def streams(request):
    writing = os.O_WRONLY | os.O_CREAT
    kinds = [(".in", os.O_RDONLY), (".out", writing), (".err", writing)]
    return [(target, request["files"] + name, flags, 0o666) for target, (name, flags) in enumerate(kinds)]


def prepare(request):
    os.setsid()
    for number in DEFAULTS:
        signal.signal(number, signal.SIG_DFL)
    for target, *opening in streams(request):
        os.dup2(os.open(*opening), target)


def execute(request):
    program = request["argv"][0]
    if "/" not in program:
        paths = (f"{folder}/{program}" for folder in os.environ["PATH"].split(":"))
        program = next((path for path in paths if os.access(path, os.X_OK)), program)
    os.execve(program, request["argv"], request["env"])


def spawn(request):
    """The child's pid, once its program runs."""
    argv, actions = request["argv"], [(os.POSIX_SPAWN_OPEN, *each) for each in streams(request)]
    try:
        return os.posix_spawnp(argv[0], argv, request["env"], file_actions=actions, setsid=True, setsigdef=DEFAULTS)
    except NotImplementedError:  # a Python that was built for an old C library, as conda-forge's is
        return fork(request)


def fork(request, become=execute):
    reading, writing = os.pipe()
    if not (pid := os.fork()):
        try:
            prepare(request)
            become(request)
        except Exception as error:
            os.write(writing, str(error).encode(errors="replace"))
        finally:
            os._exit(127)
    os.close(writing)
    with open(reading, "rb") as pipe:
        if failure := pipe.read():
            raise OSError(failure.decode())
    return pid


def serve(connection, results, spawn):
    with open(connection, "rb") as stream:
        request, answer = marshal.loads(stream.read()), os.getpid()
        if request:
            try:
                os.chdir(request["cwd"])
                answer = spawn(request)
                results[answer] = request["files"] + ".status"
            except OSError as error:
                answer = str(error)
        os.write(connection, marshal.dumps(answer))


def main(spawn=spawn):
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
    # One thread, so that it may fork: a child's end wakes the loop through this pipe.
    endings, bell = os.pipe()
    os.set_blocking(bell, False)
    signal.set_wakeup_fd(bell, warn_on_full_buffer=False)
    signal.signal(signal.SIGCHLD, lambda *_: None)
    results = {}
    while True:
        reap(results)
        ready = select.select([server, endings], [], [])[0]
        if endings in ready:
            os.read(endings, 4096)
        if server in ready:
            serve(server._accept()[0], results, spawn)


if __name__ == "__main__":
    main()
