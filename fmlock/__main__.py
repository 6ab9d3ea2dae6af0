"""The entry point of `python -m fmlock`."""

from fmlock.launch import main

main()
