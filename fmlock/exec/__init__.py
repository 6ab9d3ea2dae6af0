"""`fmlock exec`: holding the home, or a named lock, for as long as one command lives."""
