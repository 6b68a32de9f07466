"""A network interface as the virtual board's port."""

import socket
import struct

from nfweave.models.errors import Fault, InputError

_NSH = 0x894F
_SOL_PACKET, _ADD_MEMBERSHIP, _STATISTICS, _PROMISCUOUS = 263, 1, 6, 1
_BUFFER_BYTES = 1 << 19
"""The port's queue, as far as the kernel allows. A longer one would only add delay."""


def open_port(interface: str) -> socket.socket:
    """It takes NSH frames to any address. The interface may be a veth's end, a TAP or a NIC."""
    try:
        port = socket.socket(socket.AF_PACKET, socket.SOCK_RAW, 0)
    except OSError as error:
        fix = "give the agent CAP_NET_RAW, or use `nfweave lab`"
        raise InputError(Fault(f"a packet socket cannot be opened: {error.strerror}", fix)) from None
    try:
        port.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, _BUFFER_BYTES)
        port.bind((interface, _NSH))
        request = struct.pack("iHH8s", socket.if_nametoindex(interface), _PROMISCUOUS, 0, b"")
        port.setsockopt(_SOL_PACKET, _ADD_MEMBERSHIP, request)
    except OSError as error:
        port.close()
        cause = f"the interface {interface!r} cannot be used: {error.strerror or error}"
        raise InputError(Fault(cause, "`ip link` lists the interfaces")) from None
    return port


def newly_missed(port: socket.socket) -> int:
    """Packets that found its queue full, since the last call."""
    if port.family != socket.AF_PACKET:
        return 0
    return int(struct.unpack("II", port.getsockopt(_SOL_PACKET, _STATISTICS, 8))[1])
