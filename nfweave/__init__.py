"""nfweave."""
