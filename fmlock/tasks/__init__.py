"""Background work: starting a task or the network steps, running it, and collecting its result."""
