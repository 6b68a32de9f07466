"""Graphs that change as they run: see __main__.py."""
