// The stateful firewall. A cell's value is its flow's life.
#include "connections.p4"

control Ingress(inout headers_t hdr, inout metadata_t meta, inout standard_metadata_t std) {
    bit<64> now = (bit<64>)std.ingress_global_timestamp;
    bit<8> kind;
    key_t flow;
    place_t place;
    bit<8> before = NO_FLOW;
    bit<2> side;
    bit<2> effect;
    bit<64> life;

    // `opener` is the direction whose rules must allow the flow, and `lasts` is its new life, from now.
    action step(bit<2> opener, bit<2> does, bit<64> lasts) {
        side = opener;
        effect = does;
        life = now + lasts;
    }
    table steps {
        key = {
            kind: exact;
            before: exact;
            std.ingress_port[1:0]: exact @name("direction");
        }
        actions = { step; refuse(std); }
        default_action = refuse(std, BAD_TCP_FLAGS);
        size = STEPS;
    }
    // Every packet meets the rules as its flow's first did, so new rules hold from the moment that they are live.
    action allow() {}
    action deny() {
        refuse(std, DENIED);
    }
    table rules {
        key = {
            side: ternary;
            flow.ends[63:32]: ternary @name("client");
            flow.ends[31:0]: ternary @name("server");
            flow.ports[39:32]: ternary @name("protocol");
            flow.ports[31:16]: ternary @name("client_port");
            flow.ports[15:0]: ternary @name("server_port");
        }
        actions = { allow; deny; }
        default_action = deny();
        size = RULES;
    }

    apply {
        Screen.apply(hdr, std, kind);
        identify(meta, std, 1, flow);
        find(flow, now, place);
        if (place.matches && IS_ALIVE(place.value)) @likely {
            before = place.value[63:56];
        }
        steps.apply();
        rules.apply();
        if (effect == RENEW) @likely {
            values.write(place.index, life);
        } else if (effect == CHANGE) {
            values.write(place.index, life);
            raise_version(place.index, now);
        } else if (effect == OPEN) {
            if (IS_ALIVE(place.value)) {
                std.egress_spec = HOST;
            } else {
                claim(place.index, flow);
                values.write(place.index, life);
                set_version(place.index, 1, now);
            }
        }
    }
}

V1Switch(Parse(), Verify(), Ingress(), Egress(), Update(), Deparse()) main;
