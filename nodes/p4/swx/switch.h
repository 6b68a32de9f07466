/* The P4 switch: a host for one pipeline of DPDK's SWX, which one worker runs.
 *
 * SWX keeps sixteen packets in hand, and changes between them whenever a table waits for memory. Here no table waits,
 * so each packet runs to its end, in order of arrival, and finds the registers as the last one left them. Whatever
 * the control thread changes, it prepares beforehand, and the worker puts in place between two bursts.
 */
#ifndef NF_SWITCH_H
#define NF_SWITCH_H

#include <rte_swx_ctl.h>
#include <rte_swx_pipeline.h>

#include "runtime/host.h"

#define SWITCH_PORTS 512
#define CONTROL_PORT 510
#define DROP_PORT 511
/* How much a packet may grow in front, beyond DPDK's own headroom. SWX does not check. */
#define PRIVATE_ROOM 896
/* Of work for the control plane, between two looks at the ports. */
#define STEPS_IN_A_TURN 128

extern struct rte_swx_pipeline *pipeline;

nf_call call_load, call_commit, call_read, call_swap, call_fill, call_run, call_loop, call_notices, call_counts,
    call_lookups, call_hold, call_scan;

void pipeline_unload(void);

/* False, with the error filled in, while there is no pipeline. */
bool pipeline_loaded(struct nf_error *error);

/* Bytes that grow at the end. They cross the control socket as hexadecimal. */
struct bytes {
    uint8_t *data;
    size_t length, room;
};

#define EACH(type, each, array)                                                                                        \
    for (__typeof__(type) *(each) = (void *)(array).data; (size_t)((uint8_t *)(each) - (array).data) < (array).length; \
         (each)++)

void bytes_add(struct bytes *bytes, const void *data, size_t length);

/* It frees them. */
json_t *bytes_to_json(struct bytes *bytes);
bool bytes_from_json(json_t *text, struct bytes *bytes, struct nf_error *error);

#endif
