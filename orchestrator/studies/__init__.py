"""Questions that start from a plan: what breaks, how much growth fits, and what to buy."""
