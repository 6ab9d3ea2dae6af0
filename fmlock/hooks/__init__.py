"""`fmlock hook NAME`: one module for each hook, behind one error boundary."""
