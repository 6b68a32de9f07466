/* Packets that wait while their flows' state arrives. A node has one hold at a time. */
#ifndef NF_HOLDS_H
#define NF_HOLDS_H

#include "host.h"

/* Take out the packets that must wait, and give how many are left. */
unsigned hold_back(struct worker *worker, struct rte_mbuf *buffers[], unsigned count, uint16_t port);

/* Run the packets whose turn has come. False once the worker has none to release. */
bool hold_release(struct worker *worker);

/* Packets of the path are about to be run. */
void count_passage(uint32_t path, unsigned packets);

/* Whatever waits is run at once. */
void hold_clear(void);

nf_call call_hold, call_lift, call_passage;

#endif
