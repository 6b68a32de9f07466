"""What to do when load shifts or a part fails, as pure functions over frozen data.

They know no ledger, clock or device: the caller measures, keeps the memory that they return, and acts. Times are in ns.
"""
