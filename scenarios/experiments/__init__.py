"""The papers' evaluations, redrawn with nfweave's own code. Each paper's package lists its experiments."""
