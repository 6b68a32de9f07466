// Changes one end of a packet, and its checksums with it. It follows packets.p4.

// RFC 1624's update of a checksum, for fields that go from `old` to `new`.
#define ADJUST(checksum, old, new) hash(checksum, HashAlgorithm.csum16, 0, {~checksum, ~(old), new}, 1 << 16)

// `old` and `new` are each an address and a port. Without `ports`, both have port 0.
void rewrite(inout ipv4_t ip, inout transport_t transport, inout tcp_rest_t tcp, in bool is_source, in bool ports,
             in bit<48> old, in bit<48> new) {
    if (ip.protocol == PROTO_ICMP) @unlikely {
        if (ports) {
            transport.third = new[15:0];
            ADJUST(transport.second, old[15:0], new[15:0]);
        }
        if (transport.first == 0 && transport.second == 0) {
            transport.second = 0xffff;  // an echo reply may be all zeros, and needs this form of zero then
        }
    } else {
        if (tcp.isValid()) {
            ADJUST(tcp.checksum, old, new);
        } else if (ip.protocol == PROTO_UDP && transport.fourth != 0) @likely {
            ADJUST(transport.fourth, old, new);
            if (transport.fourth == 0) @unlikely {
                transport.fourth = 0xffff;
            }
        }
        if (ports && is_source) {
            transport.first = new[15:0];
        } else if (ports) {
            transport.second = new[15:0];
        }
    }
    if (is_source) {
        ip.src = new[47:16];
    } else {
        ip.dst = new[47:16];
    }
}

void rewrite_error(inout headers_t hdr, in bool is_source, in bool ports, in bit<48> old, in bit<48> new) {
    bit<16> before;
    bit<16> after;
    hash(before, HashAlgorithm.csum16, 0, {hdr.quote_transport, hdr.quote_tcp.checksum}, 1 << 16);
    rewrite(hdr.quote, hdr.quote_transport, hdr.quote_tcp, !is_source, ports, old, new);
    hash(after, HashAlgorithm.csum16, 0, {hdr.quote_transport, hdr.quote_tcp.checksum}, 1 << 16);
    // The quoted IP header's own checksum makes up for its new address.
    ADJUST(hdr.quote.checksum, old[47:16], new[47:16]);
    ADJUST(hdr.transport.second, after, before);
    if (is_source) {
        hdr.ip.src = new[47:16];
    } else {
        hdr.ip.dst = new[47:16];
    }
}

// A macro, so that `is_source` is tested where it stands, and not worked out first.
#define TRANSLATE(hdr, meta, is_source, ports, old, new) \
    if (meta.is_error) @unlikely { \
        rewrite_error(hdr, is_source, ports, old, new); \
    } else if (is_source) { \
        rewrite(hdr.ip, hdr.transport, hdr.tcp, true, ports, old, new); \
    } else { \
        rewrite(hdr.ip, hdr.transport, hdr.tcp, false, ports, old, new); \
    } \
    seal(hdr)
