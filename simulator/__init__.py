"""What a plan does to packets over time."""
