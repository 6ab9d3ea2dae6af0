"""What all the drivers share."""

DUMMY_KEY = "dummy-key-for-the-mock-model"


class Driver:
    name: str
    headless: tuple  # The arguments that go before the prompt of a one-shot run.
    # Regular expressions for the terminal UI: ready for input, in a turn, and the text of the input box.
    ready: str
    busy: str
    input_line: str
    quit_command = "/quit"

    def __init__(self, lab):
        self.lab = lab
        self.url = lab.model.url(self.name)
        self.configure()

    def configure(self):
        raise NotImplementedError

    def cli(self, *args, **options):
        __tracebackhide__ = True
        return self.lab.run(self.name, *args, **options)

    def run(self, prompt, *args, **options):
        """Run one prompt without a terminal, and return the finished process."""
        __tracebackhide__ = True
        return self.cli(*self.headless, prompt, *args, **options)

    def play(self, *steps, args=(), **options):
        """Run a new script without a terminal, and return it."""
        __tracebackhide__ = True
        script = self.lab.script(*steps)
        self.run(script, *args, **options)
        return script

    def launch(self, *args, **options):
        """Start the terminal UI without waiting for it."""
        return self.lab.terminal(self.name, *args, driver=self, **options)

    def open(self, *args, **options):
        """Start the terminal UI and wait until it takes input."""
        session = self.launch(*args, **options)
        session.wait_for(self.ready)
        return session
