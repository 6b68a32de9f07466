"""Published placement heuristics, as plug-ins. `attempt.py` says what they share."""
