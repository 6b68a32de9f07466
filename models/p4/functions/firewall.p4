// The stateful firewall. A cell's value is its flow's life.
#include "connections.p4"

control Ingress(inout headers_t hdr, inout metadata_t meta, inout standard_metadata_t std) {
    bit<8> fault;
    bit<8> kind;
    key_t flow;
    place_t place;
    bit<8> before;
    bit<8> after;
    bit<56> idle;
    bit<2> side;
    bool renews;

    action refuse(bit<8> reason) {
        fault = reason;
    }
    // `opener` is the direction whose rules must allow the flow.
    action pass(bit<2> opener) {
        side = opener;
    }
    action enter(bit<2> opener, bit<8> state, bit<56> lasts) {
        side = opener;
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
        actions = { refuse; pass; enter; }
        default_action = refuse(BAD_TCP_FLAGS);
        size = 320;
    }
    // Every packet meets the rules as its flow's first did, so new rules hold from the moment that they are live.
    table rules {
        key = {
            side: ternary;
            flow.client: ternary;
            flow.server: ternary;
            flow.protocol: ternary;
            flow.client_port: ternary;
            flow.server_port: ternary;
        }
        actions = { refuse; NoAction; }
        default_action = refuse(DENIED);
        size = RULES;
    }

    apply {
        Screen.apply(hdr, std, fault, kind, flow);
        if (fault == 0) {
            bit<64> wanted_ends = ENDS(flow);
            bit<48> wanted_ports = PORTS(flow, 8w1);
            find(wanted_ends, wanted_ports, std, place);
            before = NO_FLOW;
            if (place.matches && !IS_OVER(place.value)) {
                before = place.value[7:0];
            }
            steps.apply();
            if (fault == 0) {
                rules.apply();
            }
            if (fault == 0 && renews) {
                if (!place.matches && !IS_OVER(place.value)) {
                    std.egress_spec = HOST;
                } else {
                    values.write(place.index, LIFE(idle, after));
                    if (before == NO_FLOW) {
                        claim(place.index, wanted_ends, wanted_ports);
                    }
                    if (after != before) {
                        raise_version(place.index, before != NO_FLOW, std);
                    }
                }
            }
        }
        Finish.apply(std, fault);
    }
}

V1Switch(Parse(), Verify(), Ingress(), Egress(), Update(), Deparse()) main;
