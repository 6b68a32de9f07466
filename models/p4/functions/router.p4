// The router. It changes only the frame: the packet still follows its chain's route.
#include "packets.p4"

control Ingress(inout headers_t hdr, inout metadata_t meta, inout standard_metadata_t std) {
    CheckHeader(false) check_header;

    action forward_from(bit<48> via, bit<48> mac) {
        hdr.ethernet.src = mac;
        hdr.ethernet.dst = via;
    }
    action forward(bit<48> via) {
        hdr.ethernet.src = hdr.ethernet.dst;
        hdr.ethernet.dst = via;
    }
    action no_route() {
        refuse(std, NO_ROUTE);
    }
    table routes {
        key = { hdr.ip.dst: lpm; }
        actions = { forward; forward_from; no_route; }
        const default_action = no_route();
        size = ROUTES;
    }

    apply {
        check_header.apply(std);
        if (hdr.ip.ttl <= 1) @unlikely {
            refuse(std, TTL_EXPIRED);
        }
        hdr.ip.ttl = hdr.ip.ttl - 1;
        seal(hdr);
        routes.apply();
    }
}

V1Switch(Parse(), Verify(), Ingress(), Egress(), Update(), Deparse()) main;
