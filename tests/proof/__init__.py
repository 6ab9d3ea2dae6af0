"""Evidence that the lock is safe. docs/verification/safety.md has the method and the figures.

    crashes      a fault at each file operation in turn: cases.py on stages.py
    simulation   exhaustive.py and histories.py, which run actors.py under oracle.py

The tests here are the quick forms; `python -m tests.proof.crashes` and `.simulation` are the long ones.
"""
