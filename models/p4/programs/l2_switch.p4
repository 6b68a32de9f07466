// Forwards by destination MAC address, and floods the rest to multicast group 1.
#include <nfweave.p4>

struct headers_t {
    ethernet_t ethernet;
}

struct metadata_t {}

parser Parse(packet_in packet, out headers_t hdr, inout metadata_t meta, inout standard_metadata_t std) {
    state start {
        packet.extract(hdr.ethernet);
        transition accept;
    }
}

control Ingress(inout headers_t hdr, inout metadata_t meta, inout standard_metadata_t std) {
    action forward(bit<9> port) {
        std.egress_spec = port;
    }
    action flood() {
        std.mcast_grp = 1;
    }
    action drop() {
        mark_to_drop(std);
    }
    table destinations {
        key = { hdr.ethernet.dst: exact; }
        actions = { forward; flood; drop; }
        default_action = flood();
        size = 1024;
    }
    apply {
        destinations.apply();
    }
}

control Egress(inout headers_t hdr, inout metadata_t meta, inout standard_metadata_t std) {
    apply {
        if (std.egress_port == std.ingress_port) {
            mark_to_drop(std);
        }
    }
}

control NoChecksum(inout headers_t hdr, inout metadata_t meta) { apply {} }
control Deparse(packet_out packet, in headers_t hdr) { apply { packet.emit(hdr); } }

V1Switch(Parse(), NoChecksum(), Ingress(), Egress(), NoChecksum(), Deparse()) main;
