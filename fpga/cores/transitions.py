"""The host's side of nf_tcp_step."""

from nfweave.fpga.cores.table import microseconds
from nfweave.fpga.registers import Registers
from nfweave.models import connections
from nfweave.models.connections import Segment, State


def load_transitions(registers: Registers) -> None:
    """Teach an nf_tcp_step the life of a connection."""
    shift, move = registers.block.constants["timeout_shift"], registers.block.layouts["move"]
    registers["states"].write(open=sum(1 << state for state in connections.OPEN_STATES), none=connections.NO_FLOW)
    registers["timeouts"].write(
        tcp_open=microseconds(connections.OPEN_TIMEOUT) >> shift,
        tcp_transitory=microseconds(connections.TRANSITORY_TIMEOUT) >> shift,
        icmp=microseconds(connections.ICMP_TIMEOUT) >> shift,
        other=microseconds(connections.OTHER_TIMEOUT) >> shift,
    )
    for segment in Segment:
        for responder in (False, True):
            moves = 0
            for state in State:
                after = connections.next_state(state, responder, segment)
                moves |= move.pack(state=state if after is None else after, stray=after is None) << state * move.bits
            registers["moves", 2 * segment + responder].write(moves)
