"""A model of firstmate's fm-lock.sh, from its published behaviour. It shares no code with fmlock's claim."""

from contextlib import suppress

from fmlock.errors import StateError

# The script retries for ever; the model gives up, as if its user had interrupted it.
_TRIES = 6


class Script:
    """One run, for the session `pid`. With a `session_id` it is the later version, which keeps `.lock-session`."""

    def __init__(self, system, root, pid, session_id=None):
        self.system, self.files, self.pid, self.session_id = system, system.files, str(pid), session_id
        self.lock, self.sidecar, self.claim = root + "/.lock", root + "/.lock-session", root + "/.lock.acquire"
        self.root = root

    def owns(self):
        return self._is_mine(self._cat(self.lock))

    def acquire(self):
        self.files.make_directory(self.root)
        for _ in range(_TRIES):
            if mine := self._take(self.claim):
                break
            self.system.sleep(0.1)
        else:
            return False
        try:
            holder = self._cat(self.lock)
            mine_already = self._is_mine(holder)
            if not mine_already and self._is_harness(holder):
                return False
            if self.session_id and self._cat(self.sidecar) != self.session_id:
                self.files.overwrite(self.sidecar + ".XXXXXX", f"{self.session_id}\n".encode())
                self.files.rename(self.sidecar + ".XXXXXX", self.sidecar)
            if mine_already and self.session_id:
                return True
            self.files.overwrite(self.lock, f"{self.pid}\n".encode())
            return self._cat(self.lock) == self.pid
        finally:
            self._release(self.claim, mine)

    def _is_mine(self, holder):
        if holder == self.pid:
            return True
        return bool(self.session_id) and self._cat(self.sidecar) == self.session_id and self._is_harness(holder)

    def _cat(self, path):
        return (self.files.read(path, 999) or b"").decode().rstrip("\n")

    def _process(self, text):
        return self.system.processes.live_process(int(text)) if text.isdigit() else None

    def _is_harness(self, text):
        process = self._process(text)
        return process is not None and process.argv[0] in ("claude", "pi")

    def _take(self, path):
        if mine := self._create(path):
            return mine
        seen = self.files.link_target(path), self._cat(path + "/pid")
        if not self._is_stale(path) or not (steal := self._take(path + ".steal")):
            return None
        try:
            if (self.files.link_target(path), self._cat(path + "/pid")) != seen or not self._is_stale(path):
                return None
            if self.files.link_target(path + ".steal") != steal:
                return None
            if seen[0]:
                self.files.remove(path)
                self._clean(seen[0])
            return self._create(path, steal)
        finally:
            self._release(path + ".steal", steal)

    def _create(self, path, steal=None):
        mine = f"{path}.owner.{self.system.nonce()}"
        self.files.make_directory(mine)
        self.files.overwrite(mine + "/pid", f"{self.system.own_pid()}\n".encode())
        linked = self.files.link(mine, path) and self.files.link_target(path) == mine
        if linked and self.files.link_target(path + ".steal") in (None, steal):
            return mine
        self._release(path, mine)
        return None

    def _is_stale(self, path):
        holder = self._cat(path + "/pid")
        if holder.isdigit():
            return self._process(holder) is None
        found = self.files.info(path)
        return found is None or self.system.now() - found.modified >= 2

    def _release(self, path, mine):
        if self.files.link_target(path) == mine:
            self.files.remove(path)
        self._clean(mine)

    def _clean(self, directory):
        with suppress(StateError):
            self.files.remove(directory + "/pid")
            self.files.remove_directory(directory)
