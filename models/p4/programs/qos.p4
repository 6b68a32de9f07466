// Gives IPv4 its class of service, as a DSCP that the queues further on go by.
#include <nfweave.p4>

struct headers_t {
    ethernet_t ethernet;
    ipv4_t ipv4;
    ipv4_options_t options;
}

struct metadata_t {}

parser Parse(packet_in packet, out headers_t hdr, inout metadata_t meta, inout standard_metadata_t std) {
    state start {
        packet.extract(hdr.ethernet);
        transition select(hdr.ethernet.ether_type) {
            TYPE_IPV4: ipv4;
            default: accept;
        }
    }
    state ipv4 {
        packet.extract(hdr.ipv4);
        packet.extract(hdr.options, IPV4_OPTION_BITS(hdr.ipv4));
        transition accept;
    }
}

control Ingress(inout headers_t hdr, inout metadata_t meta, inout standard_metadata_t std) {
    action mark(bit<6> dscp) {
        hdr.ipv4.dscp = dscp;
    }
    table classes {
        key = {
            hdr.ipv4.src: ternary;
            hdr.ipv4.protocol: ternary;
        }
        actions = { mark; NoAction; }
        default_action = NoAction();
        size = 256;
    }
    apply {
        if (hdr.options.isValid()) {
            classes.apply();
        }
    }
}

control Update(inout headers_t hdr, inout metadata_t meta) {
    apply {
        update_checksum(hdr.options.isValid(), {IPV4_FIELDS(hdr.ipv4), hdr.options.data}, hdr.ipv4.checksum,
                        HashAlgorithm.csum16);
    }
}

control Egress(inout headers_t hdr, inout metadata_t meta, inout standard_metadata_t std) { apply {} }
control NoChecksum(inout headers_t hdr, inout metadata_t meta) { apply {} }
control Deparse(packet_out packet, in headers_t hdr) { apply { packet.emit(hdr); } }

V1Switch(Parse(), NoChecksum(), Ingress(), Egress(), Update(), Deparse()) main;
