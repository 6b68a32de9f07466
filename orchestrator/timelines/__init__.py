"""Timelines: the simulator's world, with a solver and the policies in control of it."""
