// The elephant detector. A cell's value is its flow's life, whose state is 1 for an elephant.
#include "counting.p4"

register<bit<64>>(RECORDS) sizes;

struct elephant_t {
    key_t key;
    bit<64> octets;
}

control Ingress(inout headers_t hdr, inout metadata_t meta, inout standard_metadata_t std) {
    CheckHeader(false) check_header;
    bit<64> now = (bit<64>)std.ingress_global_timestamp;
    bit<64> threshold;
    bit<64> life;

    action configure(bit<64> elephant_bytes, bit<64> idle_timeout) {
        threshold = elephant_bytes;
        life = now + idle_timeout;
    }
    table settings {
        actions = { configure; }
    }

    apply {
        check_header.apply(std);
        if (std.parser_error == error.Unreadable) @unlikely {
            totals.count(UNTRACKED);
            return;
        }
        key_t flow;
        place_t place;
        identify(meta, std, 1, flow);
        find(flow, now, place);
        bit<64> octets = (bit<64>)std.packet_length;
        bit<1> elephant = 0;
        if (!IS_ALIVE(place.value)) @unlikely {
            claim(place.index, flow);
            set_version(place.index, FIRST_VERSION, now);
        } else if (place.matches) @likely {
            bit<64> earlier;
            sizes.read(earlier, place.index);
            octets = octets + earlier;
            elephant = place.value[56:56];
            raise_version(place.index, now);
        } else {
            digest<crowded_t>(1, {flow, std.packet_length, std.ingress_port != FORWARD});
            return;
        }
        settings.apply();
        if (elephant == 1) {
            life[56:56] = 1;
        } else if (octets >= threshold) @unlikely {
            life[56:56] = 1;
            totals.count(ELEPHANTS);
            digest<elephant_t>(1, {flow, octets});
        }
        sizes.write(place.index, octets);
        values.write(place.index, life);
    }
}

V1Switch(Parse(), Verify(), Ingress(), Egress(), Update(), Deparse()) main;
