"""What each kind of device can do, of the things that a kind may lack."""

from nfweave.models.devices import Kind

ABILITIES = {
    "ipv6": "handles IPv6 as it does IPv4",
    "icmp": "keeps state for ICMP queries, by their identifier",
    "icmp_errors": "takes an ICMP error for a packet of the flow that it quotes",
    "tcp_states": "follows TCP's handshake and close",
    "timeouts": "forgets idle flows, by the packets' clock",
    "records": "gives and takes flow records",
    "streams": "matches patterns across TCP segments",
    "branches": "sends labelled packets down a branch",
}
"""What a kind of device may lack. All the rest is expected of every kind that offers the function."""

ABLE: dict[Kind, frozenset[str]] = {
    "server": frozenset(ABILITIES),
    "fpga": frozenset({"icmp", "icmp_errors", "tcp_states", "timeouts", "records"}),
    "p4": frozenset({"icmp", "icmp_errors", "tcp_states", "timeouts", "records"}),
}
