"""OpenPATH's experiments on a network of nodes."""

from nfweave.scenarios.experiments.listing import Entry

ENTRIES: tuple[Entry, ...] = ()
LEFT_OUT: dict[str, str] = {}
