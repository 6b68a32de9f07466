// The NAT. The host binds each new flow: it gives it a record, and a cell for each direction.
//
// A cell's value is the record's number, and then the address and the port that the client's are to become.
#define REWRITES
#include "connections.p4"

register<bit<64>>(RECORDS) lives;

// RFC 1624's update of a checksum, for fields that go from `old` to `new`.
#define ADJUST(checksum, old, new) hash(checksum, HashAlgorithm.csum16, 0, {~checksum, ~(old), new}, 1 << 16)

// The client's end of a packet goes from `old` to `new`, each an address and a port.
void rewrite(inout ipv4_t ip, inout transport_t transport, inout bit<16> tcp_checksum, in bool is_source,
             in bit<48> old, in bit<48> new) {
    ADJUST(ip.checksum, old[47:16], new[47:16]);
    if (is_source) {
        ip.src = new[47:16];
    } else {
        ip.dst = new[47:16];
    }
    if (ip.protocol == PROTO_ICMP) {
        transport.third = new[15:0];
        ADJUST(transport.second, old[15:0], new[15:0]);
        if (transport.first == 0 && transport.second == 0) {
            transport.second = 0xffff;  // an echo reply may be all zeros, and needs this form of zero then
        }
    } else {
        if (is_source) {
            transport.first = new[15:0];
        } else {
            transport.second = new[15:0];
        }
        if (ip.protocol == PROTO_TCP) {
            ADJUST(tcp_checksum, old, new);
        } else if (transport.fourth != 0) {
            ADJUST(transport.fourth, old, new);
            if (transport.fourth == 0) {
                transport.fourth = 0xffff;
            }
        }
    }
}

void rewrite_error(inout headers_t hdr, in bool forward, in bit<48> old, in bit<48> new) {
    bit<16> before;
    bit<16> after;
    bit<16> tcp_checksum = hdr.quote_tcp.checksum;
    hash(before, HashAlgorithm.csum16, 0, {hdr.quote_transport, hdr.quote_tcp.checksum}, 1 << 16);
    rewrite(hdr.quote, hdr.quote_transport, tcp_checksum, !forward, old, new);
    if (quoted_bytes(hdr) >= 18) {
        hdr.quote_tcp.checksum = tcp_checksum;
    }
    // The quoted IP header's own checksum makes up for its new address.
    hash(after, HashAlgorithm.csum16, 0, {hdr.quote_transport, hdr.quote_tcp.checksum}, 1 << 16);
    ADJUST(hdr.transport.second, after, before);
    if (forward) {
        ADJUST(hdr.ip.checksum, hdr.ip.src, new[47:16]);
        hdr.ip.src = new[47:16];
    } else {
        ADJUST(hdr.ip.checksum, hdr.ip.dst, new[47:16]);
        hdr.ip.dst = new[47:16];
    }
}

// RFC 5508 has a NAT check an error, and the IP header that it quotes.
control VerifyErrors(inout headers_t hdr, inout metadata_t meta) {
    apply {
        Verify.apply(hdr, meta);
        if (hdr.quote_transport.isValid() && !is_fragment(hdr.ip) && is_readable(hdr)) {
            verify_checksum(true, {IPV4_FIELDS(hdr.quote), hdr.quote_options.data}, hdr.quote.checksum,
                            HashAlgorithm.csum16);
            // The payload would take in whatever follows the IP packet. A wrong checksum is then only kept wrong.
            verify_checksum_with_payload(
                meta.length == frame_bytes(hdr),
                {hdr.transport, hdr.quote, hdr.quote_options, hdr.quote_transport, hdr.quote_tcp}, 16w0,
                HashAlgorithm.csum16);
        }
    }
}

control Ingress(inout headers_t hdr, inout metadata_t meta, inout standard_metadata_t std) {
    bit<8> fault;
    bit<8> kind;
    key_t flow;
    place_t place;
    bit<8> before;
    bit<8> after;
    bit<56> idle;
    bool renews;
    bit<32> outside;

    action refuse(bit<8> reason) {
        fault = reason;
    }
    action ask_host() {
        std.egress_spec = HOST;
    }
    action pass() {}
    action enter(bit<8> state, bit<56> lasts) {
        after = state;
        idle = lasts;
        renews = true;
    }
    table steps {
        key = {
            kind: exact;
            before: exact;
            std.ingress_port[1:0]: exact @name("direction");
        }
        actions = { refuse; ask_host; pass; enter; }
        default_action = refuse(BAD_TCP_FLAGS);
        size = 192;
    }
    // A flow outside `public` passes nothing, though the host has yet to end it.
    table public {
        key = { outside: lpm; }
        actions = { refuse; NoAction; }
        default_action = refuse(NO_BINDING);
        size = 1;
    }

    apply {
        Screen.apply(hdr, std, fault, kind, flow);
        if (fault == 0) {
            find(ENDS(flow), PORTS(flow, std.ingress_port[7:0]), std, place);
            bit<32> record = (bit<32>)place.value[63:48];
            before = NO_FLOW;
            if (place.matches) {
                bit<64> life;
                lives.read(life, record);
                if (!IS_OVER(life)) {
                    before = life[7:0];
                }
            }
            switch (steps.apply().action_run) {
                pass:
                enter: {
                    bool forward = std.ingress_port == FORWARD;
                    outside = forward ? place.value[47:16] : flow.client;
                    if (public.apply().hit) {
                        if (renews) {
                            lives.write(record, LIFE(idle, after));
                            if (after != before) {
                                raise_version(record, true, std);
                            }
                        }
                        bit<48> old = flow.client ++ flow.client_port;
                        if (kind == ICMP_ERROR) {
                            rewrite_error(hdr, forward, old, place.value[47:0]);
                        } else {
                            rewrite(hdr.ip, hdr.transport, hdr.tcp.checksum, forward, old, place.value[47:0]);
                        }
                    }
                }
            }
        }
        Finish.apply(std, fault);
    }
}

V1Switch(Parse(), VerifyErrors(), Ingress(), Egress(), Update(), Deparse()) main;
