"""Who holds what: the integer ledger, the tables that it keeps, and the queueing model."""
