"""The garbage collector's setting, for processes that are our own."""

import gc


def collect_seldom() -> None:
    """Plans are many small objects that live long, and the default sweeps through them far too often."""
    gc.set_threshold(50_000, 20, 20)
