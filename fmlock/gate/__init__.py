"""The gate: what a session that does not own the home may do. It prevents accidents, not attacks."""
