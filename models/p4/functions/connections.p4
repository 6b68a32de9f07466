// How the firewall and the NAT both begin. connections.py gives the number of each kind of packet, and of NO_FLOW.
#include "flows.p4"

const bit<9> HOST = 510;

// Gives the reason for a drop, or else 0 with the packet's kind and key.
control Screen(in headers_t hdr, in standard_metadata_t std, inout bit<8> fault, inout bit<8> kind, inout key_t key) {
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
        size = 32;
    }
    apply {
        fault = check_header(hdr, std);
        if (fault == 0) {
            if (is_fragment(hdr.ip)) {
                fault = FRAGMENT;
            } else if (!identify(hdr, std, key)) {
                fault = UNREADABLE;
            } else {
                kinds.apply();
            }
        }
    }
}
