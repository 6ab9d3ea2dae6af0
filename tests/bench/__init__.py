"""bin/bench: whole processes, as installed, interleaved in one run."""
