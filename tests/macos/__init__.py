"""fmlock's real code, in real processes on Linux, given the answers that macOS is documented to give.

On a Mac, the tests that need no reboot, fault or second machine run on the real thing.
"""
