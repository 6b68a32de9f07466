"""Typed data, and the readers that make it from files."""
