"""The P4Runtime server, after version 1.4 of the specification."""
