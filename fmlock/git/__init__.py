"""Running git and asking it questions.

`runner` starts every git process, `repository` has the common queries, and `checkout` reads git's pointer files without
a process.
"""
