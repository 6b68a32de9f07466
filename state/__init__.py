"""State that devices share through Redis or Valkey, and the proxy by which each reaches it."""
