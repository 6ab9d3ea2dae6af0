"""The core set for Windows. It needs only pytest and an installed fmlock, and other systems do not collect it.

On Windows: python -m pytest -o addopts= --confcutdir=tests/windows tests/windows
On Linux, under Wine: bin/wine
"""
