"""The host's driver. It reaches a card, real or virtual, through its registers alone."""
