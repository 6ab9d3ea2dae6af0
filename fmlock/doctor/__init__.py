"""`fmlock doctor`: finding what goes wrong silently."""
