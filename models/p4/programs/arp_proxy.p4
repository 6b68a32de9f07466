// Answers ARP requests for the addresses that it knows, out of the port that they came by.
#include <nfweave.p4>

const bit<16> REQUEST = 1;
const bit<16> REPLY = 2;

struct headers_t {
    ethernet_t ethernet;
    arp_t arp;
}

struct metadata_t {}

parser Parse(packet_in packet, out headers_t hdr, inout metadata_t meta, inout standard_metadata_t std) {
    state start {
        packet.extract(hdr.ethernet);
        transition select(hdr.ethernet.ether_type) {
            TYPE_ARP: arp;
            default: accept;
        }
    }
    state arp {
        packet.extract(hdr.arp);
        transition accept;
    }
}

control Ingress(inout headers_t hdr, inout metadata_t meta, inout standard_metadata_t std) {
    action answer(bit<48> mac) {
        bit<32> asked = hdr.arp.target_ip;
        hdr.arp.operation = REPLY;
        hdr.arp.target_mac = hdr.arp.sender_mac;
        hdr.arp.target_ip = hdr.arp.sender_ip;
        hdr.arp.sender_mac = mac;
        hdr.arp.sender_ip = asked;
        hdr.ethernet.dst = hdr.ethernet.src;
        hdr.ethernet.src = mac;
        std.egress_spec = std.ingress_port;
    }
    table neighbours {
        key = { hdr.arp.target_ip: exact; }
        actions = { answer; NoAction; }
        default_action = NoAction();
        size = 1024;
    }
    apply {
        if (hdr.arp.isValid() && hdr.arp.protocol_type == TYPE_IPV4 && hdr.arp.operation == REQUEST) {
            neighbours.apply();
        }
    }
}

control Egress(inout headers_t hdr, inout metadata_t meta, inout standard_metadata_t std) { apply {} }
control NoChecksum(inout headers_t hdr, inout metadata_t meta) { apply {} }
control Deparse(packet_out packet, in headers_t hdr) { apply { packet.emit(hdr); } }

V1Switch(Parse(), NoChecksum(), Ingress(), Egress(), NoChecksum(), Deparse()) main;
