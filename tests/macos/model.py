"""A Python that seems to run on a Mac: model.py FOLDER PYTHON-ARGUMENTS. `mac.py` makes it an interpreter.

It answers at the edge of Python (the C library, psutil, fcntl, select, os) and knows nothing of fmlock, so any version
of that runs on it. FOLDER/HOST holds the Mac's facts, which a test may change at any time.

| Variable | Meaning |
| MAC_HOST | Which Mac this process is on |
| MAC_SANDBOX | `PROFILE:INSTANCE:WRITABLE_FOLDER`: see PROFILES |
"""

import errno
import marshal
import os
import stat
import sys
import time
from types import SimpleNamespace

FOLDER = sys.argv[1]
PROFILE, _, WRITABLE = os.environ.get("MAC_SANDBOX", "::").split(":", 2)
# What each refuses. All refuse writes outside one folder, and signals to a process outside the sandbox.
PROFILES = {
    "": (),
    "codex": ("boot", "kern.proc.all"),  # Claude's too
    "gemini": ("boot", "kern.proc.all", "kern.proc.pid", "signal"),  # the restrictive one
    "strict": ("boot", "kern.proc.all", "list", "others"),  # as codex, if libproc were refused too
}
REFUSED = PROFILES[PROFILE]
PROTECTED = ("sh", "dash", "bash", "zsh", "sleep", "cat")  # the system's programs, whose variables are hidden
real_stat, real_open, real_listdir, real_readlink = os.stat, os.open, os.listdir, os.readlink


def read(path):
    try:
        descriptor = real_open(path, os.O_RDONLY)
    except OSError:
        return b""
    try:
        return os.read(descriptor, 1 << 18)
    except OSError:
        return b""
    finally:
        os.close(descriptor)


def link(path):
    try:
        return real_readlink(path)
    except OSError:
        return ""


HOST = os.environ.get("MAC_HOST", "mac")
FACTS = marshal.loads(read(f"{FOLDER}/{HOST}"))


def refusal():
    return PermissionError(errno.EPERM, "Operation not permitted")


def log(event):
    descriptor = real_open(f"{FOLDER}/log", os.O_WRONLY | os.O_APPEND | os.O_CREAT)
    os.write(descriptor, event.encode() + b"\n")
    os.close(descriptor)


# Processes


def variable(pid, name):
    return next((each for each in read(f"/proc/{pid}/environ").split(b"\0") if each.startswith(name + b"=")), b"")


def is_outside(pid):
    mine = b"MAC_SANDBOX=" + os.environb.get(b"MAC_SANDBOX", b"")
    return bool(PROFILE) and pid != os.getpid() and variable(pid, b"MAC_SANDBOX") != mine


def facts_of(pid):
    """None if this Mac has no such process."""
    head, _, tail = read(f"/proc/{pid}/stat").rpartition(b")")
    if not tail or variable(pid, b"MAC_HOST") not in (b"", b"MAC_HOST=" + HOST.encode()):
        return None
    fields = tail.split()
    ticks = int(fields[19])
    micros = FACTS["booted"] * 10**6 + ticks * 10**4 + 123 - (3600 * 10**6 if ticks > FACTS["stepped_after"] else 0)
    state = {b"Z": 5, b"T": 4}.get(fields[0], 2)
    return {"name": head.partition(b"(")[2], "parent": int(fields[1]), "state": state, "start": divmod(micros, 10**6)}


def every_pid():
    return [int(name) for name in real_listdir("/proc") if name.isdigit()]


def parent_of(pid):
    return int([*read(f"/proc/{pid}/stat").rpartition(b")")[2].split(), 0, 0][1])


def is_hidden(pid):
    return "others" in REFUSED and is_outside(pid)


def environment_of(pid):
    return b"" if os.path.basename(link(f"/proc/{pid}/exe")) in PROTECTED else read(f"/proc/{pid}/environ")


def pack(size, *fields):
    data = bytearray(size)
    for at, value, width in fields:
        value = value.to_bytes(width, "little", signed=True) if isinstance(value, int) else value[:width]
        data[at : at + len(value)] = value
    return bytes(data)


def fill(buffer, data):
    import ctypes

    ctypes.memmove(buffer, data, len(data))
    return len(data)


class LibSystem:
    """Any other call, such as Linux's prctl, is an AttributeError."""

    def sysctlbyname(self, name, buffer, *_):
        assert name == b"kern.bootsessionuuid"
        return -1 if "boot" in REFUSED else fill(buffer, FACTS["boot"].encode()) and 0

    def gethostuuid(self, buffer, _):
        return fill(buffer, FACTS["hardware"]) and 0

    def sysctl(self, mib, count, buffer, size, *_):
        *name, pid = mib[:count]
        found = facts_of(pid)
        if name == [1, 14, 1]:  # struct kinfo_proc
            if "kern.proc.pid" in REFUSED:
                return -1
            data = b""
            if found:
                start = [(0, found["start"][0], 8), (8, found["start"][1], 4)]
                rest = [(36, found["state"], 1), (243, found["name"], 16), (560, found["parent"], 4), (572, -1, 4)]
                data = pack(648, *start, (40, pid, 4), *rest)
        else:
            assert name == [1, 49]
            if is_hidden(pid) or not (found and (line := read(f"/proc/{pid}/cmdline"))):
                return -1
            path = os.fsencode(link(f"/proc/{pid}/exe"))
            data = pack(4, (0, line.count(b"\0"), 4)) + path + b"\0\0\0" + line + environment_of(pid)
        if buffer is not None:
            data = data[: size[0]]
            fill(buffer, data)
        size[0] = len(data)
        return 0

    def proc_pidinfo(self, pid, flavour, _, buffer, size):
        if is_hidden(pid) or not (found := facts_of(pid)):
            return 0
        if flavour == 9:  # struct proc_vnodepathinfo
            return fill(buffer, pack(2352, (152, os.fsencode(link(f"/proc/{pid}/cwd")), 1024)))
        assert (flavour, size) == (3, 136)  # struct proc_bsdinfo
        start = [(120, found["start"][0], 8), (128, found["start"][1], 8)]
        rest = [(16, found["parent"], 4), (48, found["name"], 16), (108, -1, 4)]
        return fill(buffer, pack(136, (4, found["state"], 4), (12, pid, 4), *rest, *start))

    def proc_pidpath(self, pid, buffer, _):
        return 0 if is_hidden(pid) else fill(buffer, os.fsencode(link(f"/proc/{pid}/exe")))

    def proc_listpids(self, kind, parent, buffer, size):
        if "list" in REFUSED:
            return 0
        if buffer is None:
            return 4 * len(every_pid())
        pids = [pid for pid in every_pid() if kind == 1 or parent_of(pid) == parent]
        return fill(buffer, b"".join(pid.to_bytes(4, "little") for pid in pids)[:size])

    def proc_pidfdinfo(self, pid, descriptor, flavour, buffer, size):
        assert (flavour, size) == (6, 184)  # struct pipe_fdinfo
        target = "" if is_hidden(pid) else link(f"/proc/{pid}/fd/{descriptor}")
        return fill(buffer, pack(184, (160, int(target[6:-1]), 8))) if target.startswith("pipe:") else 0


def as_ctypes(ctypes):
    global linux
    real = ctypes.CDLL
    linux = real(None)
    ctypes.CDLL = lambda name, *more, **options: real(name, *more, **options) if name else LibSystem()


def as_psutil(psutil):
    backend = psutil._psplatform

    def create_time(self, monotonic=False):
        if "kern.proc.pid" in REFUSED:
            raise psutil.AccessDenied(self.pid)
        if not (found := facts_of(self.pid)):
            raise psutil.NoSuchProcess(self.pid)
        return found["start"][0] + found["start"][1] / 1000000.0

    def guarded(original, answer=None):
        def method(self):
            if FACTS["system_error"] and os.path.basename(link(f"/proc/{self.pid}/exe")) == FACTS["system_error"]:
                raise SystemError("<built-in function proc_environ> returned a result with an exception set")
            if is_hidden(self.pid):
                raise psutil.AccessDenied(self.pid)
            return answer if answer is not None and not environment_of(self.pid) else original(self)

        return method

    def listing(original):
        def function():
            if "kern.proc.all" in REFUSED:
                raise refusal()
            return original()

        return function

    backend.Process.create_time = create_time
    backend.Process.cmdline = guarded(backend.Process.cmdline)
    backend.Process.environ = guarded(backend.Process.environ, {})
    backend.pids, psutil._ppid_map = listing(backend.pids), listing(psutil._ppid_map)


def signalling(original):
    def send(pid, number):
        if not (found := facts_of(pid)) and read(f"/proc/{pid}/stat"):
            raise ProcessLookupError(errno.ESRCH, "No such process")  # it is on another Mac
        is_ending = not read(f"/proc/{pid}/cmdline")  # it no longer shows which sandbox it was in
        if found and (("signal" in REFUSED and pid != os.getpid()) or (is_outside(pid) and not is_ending)):
            raise refusal()
        original(pid, number)

    return send


# kqueue

READ, VNODE, PROC, NOTE_EXIT = -1, -4, -5, 0x80000000
NOTES = {"DELETE": 1, "WRITE": 2, "EXTEND": 4, "RENAME": 0x20, "REVOKE": 0x40, "EXIT": NOTE_EXIT}


class Kqueue:
    """Over inotify. A folder reports no change to the files in it, and a closed descriptor reports nothing."""

    def __init__(self):
        import ctypes  # noqa: F401 - for `linux`
        import select

        self._poll, self._watches, self._exits = select.poll(), {}, {}
        self._changes = linux.inotify_init1(os.O_NONBLOCK | os.O_CLOEXEC)
        self._poll.register(self._changes)

    def control(self, changes, most, timeout):
        for subject, kind, _, notes in changes or ():
            if kind == READ:
                self._poll.register(subject, 1)
                continue
            if kind == PROC:
                if (descriptor := linux.syscall(434, subject, 0)) < 0:
                    raise ProcessLookupError(errno.ESRCH, "No such process")
                self._exits[descriptor] = subject
                self._poll.register(descriptor)
                continue
            path = f"/proc/self/fd/{subject}"
            writing = 0x3C0 if stat.S_ISDIR(real_stat(path).st_mode) else 0x002
            mask = 0x20000C04 | (writing if notes & NOTES["WRITE"] else 0)  # added to any earlier one
            self._watches[linux.inotify_add_watch(self._changes, path.encode(), mask), subject] = real_stat(path).st_ino
        until = time.monotonic() + (timeout or 0)
        while most:
            ready = self._poll.poll(None if timeout is None else max(0, until - time.monotonic()) * 1000)
            events = {event for descriptor, _ in ready for event in self._events(descriptor)}
            if events or not ready:
                return [SimpleNamespace(ident=subject, filter=kind) for subject, kind in events]
        return []

    def _events(self, descriptor):
        if descriptor in self._exits:
            self._poll.unregister(descriptor)
            return [(self._exits[descriptor], PROC)]
        if descriptor != self._changes:
            return [(descriptor, READ)]
        data, events = os.read(descriptor, 65536), []
        while data:
            watch, mask, _, length = memoryview(data[:16]).cast("i")
            data = data[16 + length :]
            for (number, subject), inode in self._watches.items():
                if number == watch and link(f"/proc/self/fd/{subject}") and os.fstat(subject).st_ino == inode:
                    # Linux tells of an open file's deletion as a change to its attributes.
                    is_news = not mask & 0x004 or (not length and os.fstat(subject).st_nlink == 0)
                    events += [(subject, VNODE)] if is_news else []
        return events

    def close(self):
        for descriptor in (self._changes, *self._exits):
            os.close(descriptor)


def as_select(select):
    select.kqueue, select.kevent = Kqueue, lambda *fields: fields
    select.KQ_FILTER_READ, select.KQ_FILTER_VNODE, select.KQ_FILTER_PROC = READ, VNODE, PROC
    select.KQ_EV_ADD, select.KQ_EV_CLEAR = 1, 0x20
    vars(select).update({f"KQ_NOTE_{name}": value for name, value in NOTES.items()})


# APFS


def fold(name):
    if name.isascii():
        return name.lower()
    import unicodedata

    return unicodedata.normalize("NFD", name.casefold())


def on_disk(path):
    """Each name as the folder above lists it, whatever its case and normalisation."""
    if isinstance(path, int) or os.access(path, os.F_OK, follow_symlinks=False):
        return path
    parent, name = os.path.split(os.fsdecode(path))
    if not name or parent.startswith("/proc"):
        return path
    parent = on_disk(parent) if parent else ""
    try:
        name = next((each for each in real_listdir(parent or ".") if fold(each) == fold(name)), name)
    except OSError:
        pass
    return os.path.join(parent, name)


class Stat:
    """A reboot renumbers the disks, and another Mac sees them as a network volume."""

    def __init__(self, found, is_root):
        self._found = found
        self.st_dev = (1 << 24 if is_root or FACTS["has_the_disk"] else 54 << 24) + FACTS["booted"] % 251

    def __getattr__(self, name):
        return getattr(self._found, name)

    def __getitem__(self, index):
        return self._found[index]


def insensitive(original, *, stats=False):
    def call(path=".", *more, **options):
        found = original(path if options.get("dir_fd") is not None else on_disk(path), *more, **options)
        return Stat(found, path == "/") if stats else found

    return call


def as_fcntl(fcntl):
    real = fcntl.fcntl
    fcntl.F_GETPATH, fcntl.F_FULLFSYNC = 50, 51

    def call(descriptor, command, *more):
        if command == fcntl.F_GETPATH:
            return os.fsencode(link(f"/proc/self/fd/{descriptor}")).ljust(len(more[0]), b"\0")
        if command != fcntl.F_FULLFSYNC:
            return real(descriptor, command, *more)
        if FACTS["full_sync_error"]:
            raise OSError(FACTS["full_sync_error"], os.strerror(FACTS["full_sync_error"]))
        return log(f"F_FULLFSYNC {link(f'/proc/self/fd/{descriptor}')}")

    fcntl.fcntl = call


def keep_in_sandbox(event, arguments):
    writes = event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR) and not isinstance(arguments[0], int)
    if writes or event in ("os.mkdir", "os.rename", "os.remove", "os.rmdir", "os.symlink"):
        path = os.fsdecode(arguments[event == "os.symlink"])
        if path.startswith("/") and not path.startswith((WRITABLE, FOLDER, "/dev/", "/tmp/tmp")):
            raise refusal()


# Putting it in place

CHANGES = {"ctypes": as_ctypes, "psutil": as_psutil, "select": as_select, "fcntl": as_fcntl}
# These pick their own back end, which has to be the one for Linux.
NATIVE = (*CHANGES, "sysconfig", "site", "uuid", "watchfiles", "shutil")


def importing(original):
    def load(name, globals=None, locals=None, fromlist=(), level=0):
        top = name.partition(".")[0]
        if level or top not in NATIVE or top in sys.modules:
            return original(name, globals, locals, fromlist, level)
        before, sys.platform = sys.platform, "linux"
        try:
            module = original(name, globals, locals, fromlist, level)
        finally:
            sys.platform = before
        CHANGES.get(top, bool)(sys.modules[top])
        return module

    return load


def main():
    import builtins

    builtins.__import__ = importing(builtins.__import__)
    sys.platform, sys.executable = "darwin", f"{FOLDER}/bin/python"
    uname = os.uname()
    os.uname = lambda: os.uname_result((uname[0], FACTS["name"], *uname[2:]))
    os.O_EVTONLY = os.O_RDONLY
    os.kill, os.killpg = signalling(os.kill), signalling(os.killpg)
    os.fsync = lambda descriptor: log(f"fsync {link(f'/proc/self/fd/{descriptor}')}")
    os.stat, os.lstat, os.fstat = (insensitive(each, stats=True) for each in (os.stat, os.lstat, os.fstat))
    os.open, os.listdir, os.readlink = map(insensitive, (os.open, os.listdir, os.readlink))
    if PROFILE:
        sys.addaudithook(keep_in_sandbox)
    at = sys.argv.index("-c", 1)
    if not any("S" in option for option in sys.argv[2:at]):
        __import__("site").main()
    code, sys.argv = sys.argv[at + 1], ["-c", *sys.argv[at + 2 :]]
    exec(code, {"__name__": "__main__"})
