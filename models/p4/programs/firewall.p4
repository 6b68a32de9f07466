// Filters IPv4 by addresses, protocol and ports, and keeps no state. Whatever has no ports is judged with ports of 0.
#include <nfweave.p4>

struct headers_t {
    ethernet_t ethernet;
    ipv4_t ipv4;
    ipv4_options_t options;
    ports_t ports;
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
        transition select(hdr.ipv4.fragment_offset, hdr.ipv4.protocol) {
            (0, PROTO_TCP): ports;
            (0, PROTO_UDP): ports;
            default: accept;
        }
    }
    state ports {
        packet.extract(hdr.ports);
        transition accept;
    }
}

control Ingress(inout headers_t hdr, inout metadata_t meta, inout standard_metadata_t std) {
    action allow() {}
    action deny() {
        mark_to_drop(std);
    }
    table rules {
        key = {
            hdr.ipv4.src: ternary;
            hdr.ipv4.dst: ternary;
            hdr.ipv4.protocol: ternary;
            hdr.ports.src: ternary @name("src_port");
            hdr.ports.dst: ternary @name("dst_port");
        }
        actions = { allow; deny; }
        default_action = deny();
        size = 256;
    }
    apply {
        if (hdr.ipv4.isValid() && std.parser_error == error.NoError) {
            rules.apply();
        } else {
            deny();
        }
    }
}

control Egress(inout headers_t hdr, inout metadata_t meta, inout standard_metadata_t std) { apply {} }
control NoChecksum(inout headers_t hdr, inout metadata_t meta) { apply {} }
control Deparse(packet_out packet, in headers_t hdr) { apply { packet.emit(hdr); } }

V1Switch(Parse(), NoChecksum(), Ingress(), Egress(), NoChecksum(), Deparse()) main;
