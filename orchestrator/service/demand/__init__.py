"""Branches on demand: inserted when a packet asks for one, and removed once none has for a while."""
