"""NAT replicas that share a store."""
