"""Finds and books routes for one chain at a time."""
