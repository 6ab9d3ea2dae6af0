"""What each known program does, as data."""
