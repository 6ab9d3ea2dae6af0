"""`fmlock mcp`. Only `server` needs the SDK, which is an extra."""
