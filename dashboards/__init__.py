"""Pages and pictures of a plan."""
