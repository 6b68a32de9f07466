// The rate limiter. Every frame counts, so it parses nothing.
#include <nfweave.p4>

struct nothing_t {}

counter(REASONS, CounterType.packets) drops;
meter(2, MeterType.bytes) buckets;

parser Parse(packet_in packet, out nothing_t hdr, inout nothing_t meta, inout standard_metadata_t std) {
    state start {
        transition accept;
    }
}

control Ingress(inout nothing_t hdr, inout nothing_t meta, inout standard_metadata_t std) {
    bit<2> colour;

    action spend(bit<32> bucket) {
        buckets.execute_meter(bucket, colour);
    }
    table directions {
        key = { std.ingress_port: exact; }
        actions = { spend; }
        const default_action = spend(0);
        size = 1;
    }

    apply {
        directions.apply();
        if (colour != 0) {
            drops.count(OVER_RATE);
            mark_to_drop(std);
        }
    }
}

control Egress(inout nothing_t hdr, inout nothing_t meta, inout standard_metadata_t std) { apply {} }
control NoChecksum(inout nothing_t hdr, inout nothing_t meta) { apply {} }
control Deparse(packet_out packet, in nothing_t hdr) { apply {} }

V1Switch(Parse(), NoChecksum(), Ingress(), Egress(), NoChecksum(), Deparse()) main;
