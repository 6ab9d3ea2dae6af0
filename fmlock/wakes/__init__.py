"""Telling the owner its news: the watcher, the delivery of wakes and notes, and the turn-end guard."""
