"""NAT bindings that are unique across shards, replicas and kinds of device. See docs/internals/shared-state.md."""
