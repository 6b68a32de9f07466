"""A compiled search over a simpler model of the ledger, whose results the ledger then checks."""
