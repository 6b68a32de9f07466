"""Checks a plan, or each change to a running one, against its scenario from first principles.

It shares no code with the solvers or the ledger, so that a fault in them cannot hide itself here.
"""

from nfweave.solvers.verifier.findings import Violation
from nfweave.solvers.verifier.running import RunningVerifier
from nfweave.solvers.verifier.whole import verify

__all__ = ["RunningVerifier", "Violation", "verify"]
