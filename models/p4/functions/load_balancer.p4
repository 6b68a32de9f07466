// The load balancer. A cell's value is its flow's life.
//
// There is one virtual address, so a reply finds its flow by that, whichever backend it comes from.
#include "flows.p4"
#include "rewriting.p4"

register<bit<32>>(RECORDS) backends;

control Ingress(inout headers_t hdr, inout metadata_t meta, inout standard_metadata_t std) {
    CheckHeader(false) check_header;
    bit<64> now = (bit<64>)std.ingress_global_timestamp;
    bit<32> address;
    bit<64> life;
    bit<32> backend;
    bit<12> bucket;
    place_t place;

    action configure(bit<32> virtual_address, bit<64> idle_timeout) {
        address = virtual_address;
        life = now + idle_timeout;
    }
    action pass() {
        exit;
    }
    table settings {
        actions = { configure; pass; }
        default_action = pass();
    }
    action choose(bit<32> chosen) {
        backends.write(place.index, chosen);
    }
    table buckets {
        key = { bucket: exact; }
        actions = { choose; }
        size = BUCKETS;
    }
    // Draining ones too.
    table known {
        key = { backend: exact; }
        actions = { NoAction; }
        size = BACKENDS;
    }

    apply {
        check_header.apply(std);
        settings.apply();
        if (std.parser_error == error.Unreadable) @unlikely {
            return;
        }
        if (std.ingress_port == FORWARD && meta.dst != address) @unlikely {
            return;
        }
        if (std.parser_error == error.Fragment) @unlikely {
            backend = meta.src;
            if (std.ingress_port == FORWARD || known.apply().hit) {
                refuse(std, FRAGMENT);
            }
            return;
        }
        key_t flow;
        identify(meta, std, 1, flow);
        flow.ends[31:0] = address;
        find(flow, now, place);
        if (place.matches && IS_ALIVE(place.value)) @likely {
            backends.read(backend, place.index);
            if (std.ingress_port != FORWARD && meta.src != backend) @unlikely {
                return;
            }
            if (known.apply().miss) {
                refuse(std, DENIED);
            }
        } else if (std.ingress_port != FORWARD) {
            return;
        } else {
            bit<8> kind = hdr.transport.first[15:8];
            bool is_request = hdr.ip.protocol == PROTO_ICMP && (kind == 8 || kind == 13);
            if (meta.is_error) {
                refuse(std, NO_FLOW);
            } else if (hdr.ip.protocol != PROTO_TCP && hdr.ip.protocol != PROTO_UDP && !is_request) {
                refuse(std, UNSUPPORTED);
            } else if (IS_ALIVE(place.value)) {
                std.egress_spec = HOST;
                return;
            }
            bit<64> crc;
            hash(crc, HashAlgorithm.crc32_custom, 0, {meta.src, meta.src_port, meta.dst_port, meta.protocol}, 1 << 32);
            bucket = (crc * BUCKETS)[43:32];
            buckets.apply();
            backends.read(backend, place.index);
            claim(place.index, flow);
            set_version(place.index, 1, now);
        }
        if (!meta.is_error) @likely {
            values.write(place.index, life);
        }
        bit<48> old = (std.ingress_port == FORWARD ? address : backend) ++ 16w0;
        bit<48> new = (std.ingress_port == FORWARD ? backend : address) ++ 16w0;
        TRANSLATE(hdr, meta, std.ingress_port != FORWARD, false, old, new);
    }
}

V1Switch(Parse(), Verify(), Ingress(), Egress(), Update(), Deparse()) main;
