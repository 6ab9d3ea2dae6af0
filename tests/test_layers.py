"""Imports point inward, as docs/architecture.md says."""

import ast

from tests.support.world import CHECKOUT

LAYERS = [
    {"core", "errors"},
    {"system"},
    {"harnesses"},
    {"lock", "locate", "registry", "settings"},
    {"startup", "supervision", "gate", "holding"},
]
IMPURE = {"os", "sys", "time", "subprocess", "pathlib", "psutil", "portalocker"}


def imports_of(part):
    for path in [*CHECKOUT.glob(f"fmlock/{part}/**/*.py"), *CHECKOUT.glob(f"fmlock/{part}.py")]:
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.ImportFrom):
                yield from ((path.name, f"{node.module}.{alias.name}".split(".")) for alias in node.names)
            elif isinstance(node, ast.Import):
                yield from ((path.name, alias.name.split(".")) for alias in node.names)


def test_no_layer_imports_one_further_out():
    allowed = set()
    for layer in LAYERS:
        allowed |= layer
        found = [each for part in layer for each in imports_of(part)]
        assert found and [each for each in found if each[1][0] == "fmlock" and each[1][1] not in allowed] == []


def test_the_core_imports_nothing_that_does_io():
    assert [each for each in imports_of("core") if each[1][0] in IMPURE] == []
