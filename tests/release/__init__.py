"""What each release promised: what it stored opens whole, and the names in its manual go on working.

These tests outlive any layout and any wording. So they assert only on JSON, decisions, exit statuses, the files of
docs/formats.md and the user's own text.
"""
