"""Readers for scenarios, networks and demand tables."""
