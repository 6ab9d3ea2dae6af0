"""What fmlock keeps of a home between processes: the record, and the few files that cannot be part of it."""
