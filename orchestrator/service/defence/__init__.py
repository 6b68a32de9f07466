"""Blocks and limits: from a detector's alert to the settings of a chain's functions."""
