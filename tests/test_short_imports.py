"""The short cut to compiled modules is taken only when Python itself would use the same cache file."""

import os
import py_compile
import sys

import pytest

from fmlock import short_imports
from fmlock.short_imports import OwnModules, preload


@pytest.fixture
def source(tmp_path, monkeypatch):
    monkeypatch.setattr(short_imports, "_PACKAGE", f"{tmp_path}{os.sep}")
    monkeypatch.setattr(sys, "pycache_prefix", None)
    (tmp_path / "part").mkdir()
    for name in ("part/__init__.py", "part/piece.py"):
        (tmp_path / name).write_text("answer = 1\n")
        py_compile.compile(tmp_path / name, invalidation_mode=py_compile.PycInvalidationMode.TIMESTAMP)
    return tmp_path / "part/piece.py"


def test_a_fresh_cache_is_used_for_a_module_and_a_package(source):
    spec, names = OwnModules.find_spec("fmlock.part.piece"), {}
    exec(spec.loader.get_code(spec.name), names)
    assert (spec.origin, spec.submodule_search_locations, names["answer"]) == (str(source), None, 1)
    assert OwnModules.find_spec("fmlock.part").submodule_search_locations == [str(source.parent)]


@pytest.mark.parametrize("change", ["size", "time", "source gone", "cache gone", "cache torn", "other Python"])
def test_any_other_case_is_left_to_python(source, change):
    (cache,) = source.parent.glob("__pycache__/piece.*")
    moment = source.stat().st_mtime
    {
        "size": lambda: (source.write_text("answer = 22\n"), os.utime(source, (moment, moment))),
        "time": lambda: os.utime(source, (moment + 5, moment + 5)),
        "source gone": source.unlink,
        "cache gone": cache.unlink,
        "cache torn": lambda: cache.write_bytes(cache.read_bytes()[:30]),
        "other Python": lambda: cache.write_bytes(b"\0\0" + cache.read_bytes()[2:]),
    }[change]()
    assert OwnModules.find_spec("fmlock.part.piece") is None


@pytest.fixture
def loaded(source, monkeypatch):
    """The test package's modules that are in `sys.modules`; they are taken out afterwards."""

    def names():
        return sorted(name for name in sys.modules if name.startswith("fmlock.part"))

    monkeypatch.setattr(sys.modules["fmlock"], "part", None, raising=False)
    yield names
    for name in names():
        del sys.modules[name]


def test_a_preloaded_module_is_the_one_that_an_import_gives(source, loaded):
    preload("part part.piece")
    piece = sys.modules["fmlock.part.piece"]
    preload("part.piece")
    assert __import__("fmlock.part.piece").part.piece is piece
    assert (piece.answer, piece.__file__, piece.__package__) == (1, str(source), "fmlock.part")


def test_preloading_leaves_a_failing_module_to_the_real_import(source, loaded):
    source.write_text("1 / 0\n")
    py_compile.compile(source, invalidation_mode=py_compile.PycInvalidationMode.TIMESTAMP)
    preload("part part.piece")
    assert loaded() == ["fmlock.part"]
    with pytest.raises(ZeroDivisionError):
        __import__("fmlock.part.piece")


@pytest.mark.parametrize("names", ["part.piece part", "missing part"])
def test_preloading_stops_at_a_module_that_it_cannot_place(loaded, names):
    preload(names)
    assert loaded() == []
