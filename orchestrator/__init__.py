"""The path from a scenario to a checked plan."""
