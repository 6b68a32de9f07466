/* The ports that the store has leased to one chain on one shard. The agent decides which (state/nat), and keeps them
 * coming, so a new flow never waits. Everything here is under the shard's lock. */
#ifndef NF_LEASES_H
#define NF_LEASES_H

#include <stdatomic.h>

#include "blocks/stateful/mappings.h"
#include "blocks/stateful/rows.h"

#define NF_LEASE_BUCKETS 256
#define NF_MOST_TOLD 16384

/* Of one protocol on one address. */
struct nf_lease {
    struct nf_lease *next, *next_wanting;
    uint32_t address;
    uint8_t proto;
    bool wanting, changed; /* since the agent last heard */
    uint64_t until;
    uint8_t marks[256];     /* a row with no more spare ports than this wants more */
    struct nf_barred spent; /* all but the spare ports */
};

struct nf_lessee {
    atomic_bool stirred; /* it has news */
    bool seated;         /* the agent has it, so it outlasts its chain */
    void *shard;
    const void *chain; /* NULL once it has left */
    struct nf_flows *flows;
    uint64_t bound, refused;
    struct nf_lease *wanting;
    struct nf_mapping *told; /* NULL unless others want its new mappings */
    unsigned told_count;
    struct nf_mapping_hints hints;
    struct nf_lease *leases[NF_LEASE_BUCKETS];
};

/* Chains that join from now on give out only leased ports. */
void nf_ports_lease(void);

/* A module's `join` and `leave`. */
bool nf_lessee_join(const struct nf_context *context, struct nf_error *error);
void nf_lessee_leave(const struct nf_context *context);
void nf_lessee_free(struct nf_lessee *lessee);

/* From a chain's state. NULL with no store. */
static inline struct nf_lessee *nf_lessee_of(const void *chain)
{
    return *(struct nf_lessee *const *)chain;
}

/* A new flow, or NULL for a packet that found no port. */
void nf_lessee_count(struct nf_lessee *lessee, const struct nf_flow *flow);

/* False if the flow does not have its inside endpoint's mapping. */
bool nf_mapping_of(const struct nf_flow *flow, struct nf_mapping *mapping);

/* One is made if need be. NULL if there is no memory. */
struct nf_lease *nf_lease_for(struct nf_lessee *lessee, uint32_t address, uint8_t proto);

/* NULL if there is no lease in force. */
const struct nf_barred *nf_lease_barred(const struct nf_lessee *lessee, uint32_t address, uint8_t proto, uint64_t now);

/* A flow has the port, from here or from elsewhere. False if there is no memory to say so. */
bool nf_lease_spend(struct nf_lessee *lessee, uint8_t proto, const struct nf_binding *binding);

void nf_lease_freed(struct nf_lessee *lessee, uint32_t address, uint8_t proto);
void nf_lease_want(struct nf_lessee *lessee, uint32_t address, uint8_t proto);

/* As Holding.after in models/stocks.py. */
void nf_lease_change(struct nf_lease *lease, const byte_set held[256], const byte_set grant[256],
                     const byte_set revoke[256]);

#endif
