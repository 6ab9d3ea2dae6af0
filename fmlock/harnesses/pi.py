"""pi."""

from fmlock.harnesses.base import Harness

PI = Harness("pi", ("pi", "pi-signed"), ("/pi-coding-agent/dist/",))
