"""NAT bindings that are unique across shards, replicas and kinds of device. docs/nat-bindings.md has the design."""
