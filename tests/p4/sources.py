"""Small programs around the few lines that a test is about."""

from nfweave.models.p4.entries import ProgramConfig, resolve
from nfweave.models.p4.interpreter import Interpreter
from nfweave.models.p4.language import read_program

_FRAME = """#include <v1model.p4>
header h_t {{ {fields} }}
header tag_t {{ bit<8> value; }}
struct H {{ h_t h; tag_t[2] tags; }}
struct M {{ bit<8> m; }}
{top}
parser P(packet_in packet, out H hdr, inout M meta, inout standard_metadata_t std) {{
    state start {{ packet.extract(hdr.h); transition more; }}
    {states}
}}
control I(inout H hdr, inout M meta, inout standard_metadata_t std) {{
    {local}
    apply {{
        {body}
    }}
}}
control E(inout H hdr, inout M meta, inout standard_metadata_t std) {{ apply {{ {egress} }} }}
control N(inout H hdr, inout M meta) {{ apply {{}} }}
control D(packet_out packet, in H hdr) {{ apply {{ {emits} }} }}
V1Switch(P(), N(), I(), E(), N(), D()) main;
"""
_PARTS = {
    "fields": "bit<8> a; bit<8> b; bit<16> c;",
    "states": "state more { transition accept; }",
    "emits": "packet.emit(hdr);",
    **dict.fromkeys(("top", "local", "body", "egress"), ""),
}


def source(**parts):
    return _FRAME.format(**_PARTS | parts)


def running(config=None, **parts):
    program = read_program(source(**parts), "t.p4")
    return Interpreter(program, resolve(program, ProgramConfig.model_validate(config or {})))


def through(switch, frame, time=0):
    """In hex. None if it is dropped."""
    packets = switch.process(bytes.fromhex(frame), 1, time).packets
    return packets[0][1].hex() if packets else None
