"""Marks for single cases of a parametrized test."""

import pytest


def real_if(cases, *chosen):
    """The cases, of which only the chosen need real processes."""
    assert set(chosen) <= set(cases)
    return [
        pytest.param(*(case if isinstance(case, tuple) else [case]), marks=pytest.mark.real) if case in chosen else case
        for case in cases
    ]


def slow_cases(*cases):
    return [pytest.param(case, marks=pytest.mark.slow) for case in cases]
