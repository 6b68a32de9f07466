// How the firewall and the NAT both begin. connections.py gives the number of each kind of packet, and of NO_FLOW.
#include "flows.p4"

control Screen(in headers_t hdr, inout standard_metadata_t std, inout bit<8> kind) {
    CheckHeader(true) check_header;

    action set_kind(bit<8> found) {
        kind = found;
    }
    table kinds {
        key = {
            hdr.ip.protocol: ternary;
            hdr.tcp.flags: ternary;
            hdr.transport.first[15:8]: ternary @name("icmp_type");
        }
        actions = { set_kind; }
        default_action = set_kind(OTHER);
        size = 20;
    }
    apply {
        check_header.apply(std);
        kinds.apply();
    }
}
