"""The fast path: answers an everyday call in less time than Python needs to load a library.

It serves an owner's edits, commands and prompts, a Stop with no work in flight, any hook outside a project, and an
owner's `check`, `acquire` and `statusline`. It can only say yes. At anything unusual it raises, and the ordinary code
decides as if this had never run. It changes only what that code would: the mark of the owner's turn, and the trace.

Every name, list and agent's detail comes from facts.py, which is generated from the ordinary code. The tests compare
the two at each call that they make: see tests/fastpath/agreement.py.
"""
