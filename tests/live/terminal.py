"""A program in a terminal, on a tmux server of its own."""

import re
import subprocess

from tests.live.steps import Say
from tests.live.waiting import until


class Terminal:
    def __init__(self, socket, argv, env, cwd):
        self.argv = [str(word) for word in argv]
        self._socket, self._env = socket, env
        self._last_screen = None
        # tmux gives a one-word command to a shell; `env` keeps the program as the pane's own process.
        start = ["new-session", "-d", "-x", "200", "-y", "60", "-c", cwd, "env", *self.argv]
        self._tmux("start-server", ";", "set", "-g", "remain-on-exit", "on", ";", *start)
        self.pid = int(self._tmux("display", "-p", "#{pane_pid}"))

    def _tmux(self, *args):
        argv = ["tmux", "-u", "-f", "/dev/null", "-S", self._socket, *args]
        return subprocess.check_output(argv, env=self._env, stdin=subprocess.DEVNULL, text=True)

    def _capture(self, *options):
        lines = self._tmux("capture-pane", "-p", "-J", *options).splitlines()
        return "\n".join(line.rstrip() for line in lines if line.strip())

    @property
    def screen(self):
        """The screen with its scrollback."""
        return self._capture("-S", "-") if self._last_screen is None else self._last_screen

    @property
    def exited(self):
        return self._tmux("display", "-p", "#{pane_dead}").strip() == "1"

    def shows(self, pattern):
        """Search the visible screen."""
        return re.search(pattern, self._capture(), re.MULTILINE)

    def wait_for(self, pattern):
        """Wait for a regular expression on the screen or in its scrollback, and return the match."""
        __tracebackhide__ = True

        def found():
            exited = self.exited  # Read first, so that the program's last words are searched too.
            match = re.search(pattern, self.screen, re.MULTILINE)
            assert match or not exited, f"{self.argv[0]} exited without showing {pattern!r}"
            return match

        return until(found, f"{pattern!r} on the screen of {self.argv[0]}")

    def press(self, *keys):
        """Press keys by their tmux names: Enter, Escape, Left, C-c."""
        self._tmux("send-keys", *keys)

    def press_until(self, key, condition, what):
        """A UI drops keys while it starts or reads a paste, so press again when nothing comes of one."""

        def took_effect():
            self.press(key)
            try:
                return until(condition, what, timeout=3)
            except TimeoutError:
                return False

        until(took_effect, what)

    def hang_up(self):
        """Close the terminal window."""
        self._last_screen = self.screen
        self._tmux("kill-server")


class Session(Terminal):
    """An agent's terminal UI."""

    def __init__(self, driver, *args):
        super().__init__(*args)
        self._driver = driver

    def _draft(self):
        """The text in the input box: the last line that looks like one."""
        drafts = re.findall(self._driver.input_line, self._capture(), re.MULTILINE)
        return drafts[-1].strip() if drafts else ""

    def _is_typed(self, line):
        return not self.exited and self._draft().startswith(line[:40].strip())

    def send(self, line):
        """Type one short line, and press Enter until the input box has let go of it."""
        self._tmux("send-keys", "-l", "--", line)
        until(lambda: self._is_typed(line), f"{line!r} in the input box")
        self._submit(line)

    def _submit(self, line):
        self.press_until("Enter", lambda: not self._is_typed(line), f"{line!r} to be submitted")

    def play(self, *steps):
        """Send a new script, wait for the end of its turn, and return it."""
        script = self._driver.lab.script(*steps)

        def reached_the_model():
            # A UI that is reconnecting hides the draft for a moment, or takes it and hands it back.
            if not script.played and self._is_typed(script):
                self._submit(script)
            return script.played

        self.send(script)
        until(reached_the_model, f"the first model request of {script}")
        script.wait()
        if isinstance(last := script.steps[-1], Say):
            self.wait_for(re.escape(last.text))
        self.wait_idle()
        return script

    def wait_idle(self):
        until(lambda: not self.shows(self._driver.busy), f"{self.argv[0]} to be idle")

    def quit(self):
        self.send(self._driver.quit_command)
        until(lambda: self.exited, f"{self.argv[0]} to exit")
