// The monitor. A cell's value is its flow's life.
#include "counting.p4"

register<bit<64>>(RECORDS) packets;
register<bit<64>>(RECORDS) octets;
register<bit<64>>(RECORDS) reverse_packets;
register<bit<64>>(RECORDS) reverse_octets;

// The host keeps the largest of the flows that have lost their cells. Only one with more bytes than `bar` can join.
register<bit<64>>(LARGEST_CELLS) largest;
register<bit<64>>(1) bar;

struct ended_t {
    bit<64> ends;
    bit<64> ports;
    bit<64> packets;
    bit<64> octets;
    bit<64> reverse_packets;
    bit<64> reverse_octets;
}

#define ADD(counts, amount) { bit<64> had; counts.read(had, place.index); counts.write(place.index, had + amount); }

control Ingress(inout headers_t hdr, inout metadata_t meta, inout standard_metadata_t std) {
    CheckHeader(false) check_header;
    bit<64> now = (bit<64>)std.ingress_global_timestamp;
    bit<64> life;
    place_t place;

    action configure(bit<64> idle_timeout) {
        life = now + idle_timeout;
    }
    table settings {
        actions = { configure; }
    }
    action clear() {
        ended_t ended;
        bit<64> least;
        ends.read(ended.ends, place.index);
        ports.read(ended.ports, place.index);
        packets.read(ended.packets, place.index);
        octets.read(ended.octets, place.index);
        reverse_packets.read(ended.reverse_packets, place.index);
        reverse_octets.read(ended.reverse_octets, place.index);
        bar.read(least, 0);
        if (ended.octets + ended.reverse_octets > least) {
            digest(1, ended);
        }
        packets.write(place.index, 0);
        octets.write(place.index, 0);
        reverse_packets.write(place.index, 0);
        reverse_octets.write(place.index, 0);
    }

    apply {
        check_header.apply(std);
        totals.count((bit<32>)std.ingress_port);
        if (std.parser_error == error.Unreadable) @unlikely {
            totals.count(UNTRACKED);
            return;
        }
        key_t flow;
        identify(meta, std, 1, flow);
        find(flow, now, place);
        if (!IS_ALIVE(place.value)) @unlikely {
            clear();
            claim(place.index, flow);
            set_version(place.index, FIRST_VERSION, now);
        } else if (place.matches) @likely {
            raise_version(place.index, now);
        } else {
            digest<crowded_t>(1, {flow, std.packet_length, std.ingress_port != FORWARD});
            return;
        }
        if (std.ingress_port == FORWARD) {
            ADD(packets, 1)
            ADD(octets, (bit<64>)std.packet_length)
        } else {
            ADD(reverse_packets, 1)
            ADD(reverse_octets, (bit<64>)std.packet_length)
        }
        settings.apply();
        values.write(place.index, life);
    }
}

V1Switch(Parse(), Verify(), Ingress(), Egress(), Update(), Deparse()) main;
