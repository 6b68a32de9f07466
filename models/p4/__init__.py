"""Tenants' P4 programs: reading them, running them plainly, and compiling them to table entries."""
