// The NAT. The host binds each new flow: it gives it a record, and a cell for each direction.
//
// A cell's value is the record's number, and then the address and the port that the client's are to become.
#include "connections.p4"
#include "rewriting.p4"

register<bit<64>>(RECORDS) lives;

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
        TRANSLATE(hdr, meta, std.ingress_port == FORWARD, true, old, place.value[47:0]);
    }
}

V1Switch(Parse(), VerifyErrors(), Ingress(), Egress(), Update(), Deparse()) main;
