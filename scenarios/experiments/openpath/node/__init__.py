"""OpenPATH's experiments on one node."""

from nfweave.scenarios.experiments.listing import Entry

ENTRIES: tuple[Entry, ...] = ()
LEFT_OUT: dict[str, str] = {}
