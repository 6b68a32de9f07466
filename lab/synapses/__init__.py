"""Chooses the bins of the function `synapses` from labelled captures."""
