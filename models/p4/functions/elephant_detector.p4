// The elephant detector. A cell's value is its flow's life, whose state is 1 for an elephant.
#define FIRST_VERSION 2  // a server opens a flow, and then counts its packet as a change
#include "flows.p4"

register<bit<64>>(RECORDS) sizes;
counter(2, CounterType.packets) totals;

const bit<32> ELEPHANTS = 0;
const bit<32> UNTRACKED = 1;

struct elephant_t {
    bit<64> ends;
    bit<48> ports;
    bit<64> octets;
}

// A packet whose flow found both its places taken. The host makes room, and counts it.
struct crowded_t {
    bit<64> ends;
    bit<48> ports;
    bit<32> octets;
}

control Ingress(inout headers_t hdr, inout metadata_t meta, inout standard_metadata_t std) {
    bit<64> threshold;
    bit<56> idle;

    action configure(bit<64> elephant_bytes, bit<56> idle_timeout) {
        threshold = elephant_bytes;
        idle = idle_timeout;
    }
    table settings {
        actions = { configure; }
    }

    apply {
        bit<8> fault = check_header(hdr, std);
        key_t flow;
        if (fault != 0) {
            Finish.apply(std, fault);
        } else if (!identify(hdr, std, flow)) {
            totals.count(UNTRACKED);
        } else {
            bit<64> wanted_ends = ENDS(flow);
            bit<48> wanted_ports = PORTS(flow, 8w1);
            place_t place;
            find(wanted_ends, wanted_ports, std, place);
            bool known = !IS_OVER(place.value);
            if (known && !place.matches) {
                digest<crowded_t>(1, {wanted_ends, wanted_ports, std.packet_length});
            } else {
                settings.apply();
                bit<64> octets = 0;
                bit<8> elephant = 0;
                if (known) {
                    sizes.read(octets, place.index);
                    elephant = place.value[7:0];
                } else {
                    claim(place.index, wanted_ends, wanted_ports);
                }
                octets = octets + (bit<64>)std.packet_length;
                if (elephant == 0 && octets >= threshold) {
                    elephant = 1;
                    totals.count(ELEPHANTS);
                    digest<elephant_t>(1, {wanted_ends, wanted_ports, octets});
                }
                sizes.write(place.index, octets);
                values.write(place.index, LIFE(idle, elephant));
                raise_version(place.index, known, std);
            }
        }
    }
}

V1Switch(Parse(), Verify(), Ingress(), Egress(), Update(), Deparse()) main;
