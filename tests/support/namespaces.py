import functools
import subprocess

import pytest


@functools.cache
def _works(command):
    try:
        return subprocess.run([*command, "true"], capture_output=True).returncode == 0
    except FileNotFoundError:
        return False


def unshare(*options):
    """A wrapper for `through=` that makes these namespaces without needing root."""
    command = ("unshare", "--user", "--map-root-user", *options)
    if not _works(command):
        pytest.skip("this system does not let a user make namespaces")
    return command


def container():
    """The wrapped program becomes pid 1 of a PID namespace with a /proc of its own."""
    return unshare("--pid", "--fork", "--mount-proc", "--kill-child")
