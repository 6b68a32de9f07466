/* Takes a burst through the pipeline, by way of port types of our own. */
#ifndef NF_TRAFFIC_H
#define NF_TRAFFIC_H

#include <rte_mbuf.h>

#include "switch.h"

struct arrival {
    struct rte_mbuf *buffer;
    uint64_t time; /* in µs */
    uint16_t port;
};

struct departure {
    struct rte_mbuf *buffer;
    uint16_t port, cause; /* the number of its arrival, in the burst */
};

/* Where packets go, unless they are dropped. `take` frees their buffers. */
struct outlet {
    void (*take)(struct outlet *outlet, const struct departure departures[], unsigned count);
    bool keeps_notices; /* however many there are */
};

/* The real ports, and the control plane. */
extern struct outlet to_ports;

struct traffic {
    struct outlet *outlet;
    const struct arrival *arrivals;
    unsigned count, admitted, begun, finished;
    const void *holder; /* which of SWX's threads is part of the way through a packet, if it has told */
    uint64_t copies;    /* the ports that get a copy of that packet */
};

extern struct traffic traffic;

/* It returns when all have left. */
void traffic_pass(const struct arrival arrivals[], unsigned count, struct outlet *outlet);

/* Sends a copy of the packet in hand. */
void traffic_copy(uint16_t port, const struct rte_swx_pkt *packet);

bool traffic_connect(struct rte_swx_pipeline *fresh);

/* Packets lost by the host, by reason. */
json_t *traffic_losses(void);

#endif
