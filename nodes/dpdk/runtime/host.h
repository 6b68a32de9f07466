/* The node and the P4 switch share their start, control socket, ports and workers. Each supplies what is here. */
#ifndef NF_HOST_H
#define NF_HOST_H

#include "workers.h"

/* A call of the control protocol gives its answer, or NULL with the error filled in and nothing changed. */
typedef json_t *nf_call(json_t *request, struct nf_error *error);

struct named_call {
    const char *name;
    nf_call *answer;
};

struct host {
    const struct named_call *calls; /* the last has no name */
    uint16_t private_room;          /* bytes before each buffer's headroom */
    json_t *(*blocks)(void);        /* optional: for `hello` */
    void (*age)(uint64_t now);      /* optional: every second, if there are ports */
    void (*stop)(void);             /* it calls workers_stop */
};

extern const struct host host;

/* Take packets that came in by a port. */
void worker_receive(struct worker *worker, struct rte_mbuf *buffers[], unsigned count, uint16_t port);

/* Carry on with what waited. False if nothing did. */
bool worker_continue(struct worker *worker);

/* The rest is supplied for them. */
nf_call call_start, call_hello, call_ping;

/* Answer calls, one JSON object to a line, until the socket closes. */
void control_serve(int socket);

#endif
