"""The P4 switch: a host for DPDK's SWX pipeline, and the P4Runtime server in front of it."""
