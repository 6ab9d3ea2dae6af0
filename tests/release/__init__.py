"""The promises of the first release: programs written against it keep working, and what it stored opens whole.

These tests outlive any layout and any wording. So they import none of fmlock's internal modules, and assert only on
JSON, decisions, exit statuses, the files of docs/formats.md and the user's own text.
"""
