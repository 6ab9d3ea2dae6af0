"""The fast path: answers an everyday call in less time than Python needs to load a library.

It serves an owner's edits, commands and prompts, a Stop with no work in flight, any hook outside a project, and an
owner's `check`, `acquire` and `statusline`. It can only say yes. At anything unusual it raises, and the ordinary code
decides as if this had never run. It changes only what that code would: the owner's turn mark and the hook's trace.

File names, word lists and each agent's details (its "dialect") come from constants.py, which is generated from the
ordinary code. The tests compare the two paths at each call that they make: see tests/fastpath/agreement.py.
"""
