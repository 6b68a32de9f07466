"""The database: desired state, reservations, operations and history."""
