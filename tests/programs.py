"""A small program of a tenant's."""

FILTER = """#include <v1model.p4>
header ethernet_t { bit<48> dst; bit<48> src; bit<16> kind; }
struct headers_t { ethernet_t ethernet; }
struct meta_t {}
parser P(packet_in p, out headers_t h, inout meta_t m, inout standard_metadata_t s) {
    state start { p.extract(h.ethernet); transition accept; }
}
control Guard(inout headers_t h, inout meta_t m, inout standard_metadata_t s) {
    action drop() { mark_to_drop(s); }
    action retag(bit<16> kind) { h.ethernet.kind = kind; }
    action resend(bit<48> dst) { h.ethernet.dst = dst; }
    table kinds { key = { h.ethernet.kind: exact @name("kind"); } actions = { drop; retag; resend; } size = 4; }
    apply { kinds.apply(); }
}
control E(inout headers_t h, inout meta_t m, inout standard_metadata_t s) { apply {} }
control C(inout headers_t h, inout meta_t m) { apply {} }
control D(packet_out p, in headers_t h) { apply { p.emit(h.ethernet); } }
V1Switch(P(), C(), Guard(), E(), C(), D()) main;
"""


def dropping(*kinds):
    return [{"match": {"kind": kind}, "action": "drop"} for kind in kinds]
