// The NAT. The host binds each new flow: it gives it a record, and a cell for each direction.
//
// A cell's value is the record's number, and then the address and the port that the client's are to become.
#include "connections.p4"

register<bit<64>>(RECORDS) lives;

// RFC 1624's update of a checksum, for fields that go from `old` to `new`.
#define ADJUST(checksum, old, new) hash(checksum, HashAlgorithm.csum16, 0, {~checksum, ~(old), new}, 1 << 16)

// The client's end of a packet goes from `old` to `new`, each an address and a port.
void rewrite(inout ipv4_t ip, inout transport_t transport, inout tcp_rest_t tcp, in bool is_source, in bit<48> old,
             in bit<48> new) {
    if (ip.protocol == PROTO_ICMP) @unlikely {
        transport.third = new[15:0];
        ADJUST(transport.second, old[15:0], new[15:0]);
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
        if (is_source) {
            transport.first = new[15:0];
        } else {
            transport.second = new[15:0];
        }
    }
    if (is_source) {
        ip.src = new[47:16];
    } else {
        ip.dst = new[47:16];
    }
}

void rewrite_error(inout headers_t hdr, in bool forward, in bit<48> old, in bit<48> new) {
    bit<16> before;
    bit<16> after;
    hash(before, HashAlgorithm.csum16, 0, {hdr.quote_transport, hdr.quote_tcp.checksum}, 1 << 16);
    rewrite(hdr.quote, hdr.quote_transport, hdr.quote_tcp, !forward, old, new);
    hash(after, HashAlgorithm.csum16, 0, {hdr.quote_transport, hdr.quote_tcp.checksum}, 1 << 16);
    // The quoted IP header's own checksum makes up for its new address.
    ADJUST(hdr.quote.checksum, old[47:16], new[47:16]);
    ADJUST(hdr.transport.second, after, before);
    if (forward) {
        hdr.ip.src = new[47:16];
    } else {
        hdr.ip.dst = new[47:16];
    }
}

// RFC 5508 has a NAT check an error, and the IP header that it quotes.
control VerifyErrors(inout headers_t hdr, inout metadata_t meta) {
    apply {
        if (meta.is_error) @unlikely {
            verify_checksum(true, {hdr.quote, hdr.quote_options}, 16w0, HashAlgorithm.csum16);
            // The payload would take a trailer in. With one, a wrong checksum is only kept wrong.
            verify_checksum_with_payload(
                !meta.has_trailer, {hdr.transport, hdr.quote, hdr.quote_options, hdr.quote_transport, hdr.quote_tcp},
                16w0, HashAlgorithm.csum16);
        }
        Verify.apply(hdr, meta);
    }
}

control Ingress(inout headers_t hdr, inout metadata_t meta, inout standard_metadata_t std) {
    bit<64> now = (bit<64>)std.ingress_global_timestamp;
    bit<8> kind;
    key_t flow;
    place_t place;
    bit<8> before = NO_FLOW;
    bit<2> effect;
    bit<64> life;
    bit<32> outside;

    action ask_host() {
        std.egress_spec = HOST;
        exit;
    }
    // `lasts` is the flow's new life, from now.
    action step(bit<2> does, bit<64> lasts) {
        effect = does;
        life = now + lasts;
    }
    table steps {
        key = {
            kind: exact;
            before: exact;
            std.ingress_port[1:0]: exact @name("direction");
        }
        actions = { step; ask_host; refuse(std); }
        default_action = refuse(std, BAD_TCP_FLAGS);
        size = STEPS;
    }
    // A flow outside `public` passes nothing, though the host has yet to end it.
    table public {
        key = { outside: lpm; }
        actions = { NoAction; refuse(std); }
        const default_action = refuse(std, NO_BINDING);
        size = 1;
    }

    apply {
        Screen.apply(hdr, std, kind);
        identify(meta, std, (bit<8>)REVERSE, flow);
        find(flow, now, place);
        bit<32> record = (bit<32>)place.value[63:48];
        if (place.matches) @likely {
            lives.read(life, record);
            if (IS_ALIVE(life)) @likely {
                before = life[63:56];
            }
        }
        steps.apply();
        outside = std.ingress_port == FORWARD ? place.value[47:16] : flow.ends[63:32];
        public.apply();
        if (effect != LEAVE) @likely {
            lives.write(record, life);
            if (effect == CHANGE) @unlikely {
                raise_version(record, now);
            }
        }
        bit<48> old = flow.ends[63:32] ++ flow.ports[31:16];
        if (meta.is_error) @unlikely {
            rewrite_error(hdr, std.ingress_port == FORWARD, old, place.value[47:0]);
        } else if (std.ingress_port == FORWARD) {
            rewrite(hdr.ip, hdr.transport, hdr.tcp, true, old, place.value[47:0]);
        } else {
            rewrite(hdr.ip, hdr.transport, hdr.tcp, false, old, place.value[47:0]);
        }
        seal(hdr);
    }
}

V1Switch(Parse(), VerifyErrors(), Ingress(), Egress(), Update(), Deparse()) main;
