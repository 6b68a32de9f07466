"""Chains on the real node: their cost, their latency under load, and how long they take to start.

trials    chains of functions, and of blocks, to be measured
rig       a chain behind a memif port, with the traffic and the measurements that it takes
memif     the far end of the node's port
meter     what a batch costs the workers
pacing    packets sent at set times, and how long each takes
traffic   TCP connections, a batch of packets at a time
samples   the settings that functions are measured with
looping   a capture that loops through the node, or through a peer, with no sender and no copy
speeds    the same functions in the FPGA's RTL and on the node
agents    a device of each kind as a process of its own
moving    a chain's flows moved between two of those
storing   what devices ask of the store, as fast as a proxy can send it
captures  UDP flows to loop, and firewall rules for them
staging   blocks spread over workers: their rate, and the time that a burst takes through them
"""
