"""The pytest plugin inside the namespaces: it explains a failure and hands the verdict out."""

import collections
import json
import os
import signal

import pytest

from tests.live.plugin import LAB, TIME_LIMIT, VERDICT_FD

_verdict = {}


def pytest_runtest_setup():
    signal.signal(signal.SIGALRM, lambda *_: pytest.fail(f"still running after {TIME_LIMIT} s"))
    signal.alarm(TIME_LIMIT)


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_runtest_makereport(item):
    report = yield
    if lab := item.stash.get(LAB, None):
        _verdict["requests"] = collections.Counter(request.harness for request in lab.model.requests)
        if report.failed and _verdict.get("outcome") != "failed":
            report.sections += [section for section in lab.evidence() if section[1]]
    if report.failed or _verdict.get("outcome") == "failed":
        _verdict["outcome"] = "failed"
    elif report.skipped and hasattr(report, "wasxfail"):
        _verdict.update(outcome="xfailed", reason=report.wasxfail)
    elif report.skipped:
        _verdict.update(outcome="skipped", reason=report.longrepr[2].removeprefix("Skipped: "))
    elif report.when == "call":
        _verdict["outcome"] = "passed"
    return report


def pytest_sessionfinish():
    os.write(int(os.environ[VERDICT_FD]), json.dumps(_verdict).encode())
