// Tells the control plane of each source MAC address that is new, or has moved to another port.
#include <nfweave.p4>

struct learned_t {
    bit<48> mac;
    bit<9> port;
}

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
    action learn() {
        digest<learned_t>(1, {hdr.ethernet.src, std.ingress_port});
    }
    table sources {
        key = {
            hdr.ethernet.src: exact;
            std.ingress_port: exact;
        }
        actions = { learn; NoAction; }
        default_action = learn();
        size = 1024;
    }
    apply {
        sources.apply();
    }
}

control Egress(inout headers_t hdr, inout metadata_t meta, inout standard_metadata_t std) { apply {} }
control NoChecksum(inout headers_t hdr, inout metadata_t meta) { apply {} }
control Deparse(packet_out packet, in headers_t hdr) { apply { packet.emit(hdr); } }

V1Switch(Parse(), NoChecksum(), Ingress(), Egress(), NoChecksum(), Deparse()) main;
