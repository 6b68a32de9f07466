"""What the service stores, and what it answers."""
