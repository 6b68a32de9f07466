/* How messages reach the branch memory. The context is a gate's, and its shard is locked. */
#ifndef NF_BRANCHES_H
#define NF_BRANCHES_H

#include <nfweave/block.h>

/* Whether it is a gate, or stands in for a branch. Its step must have edges. */
bool memory_reads_edges(const struct nf_block *block);

/* `asks` holds `enum ask`, and `branch` is the flow's new default edge if that is among them. */
void memory_enter(const struct nf_context *context, const struct nf_packet *packet, unsigned asks, uint16_t branch);

/* For every flow, and for a while. */
void memory_change_default(const struct nf_context *context, uint16_t branch);

#endif
