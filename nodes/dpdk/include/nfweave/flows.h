/* Per-flow state. A module that declares an nf_flow_type gets a table on each shard, in which the node keeps chains
 * apart, honours their reservations, ages flows out, and moves them between devices as records. */
#ifndef NFWEAVE_FLOWS_H
#define NFWEAVE_FLOWS_H

#include <nfweave/block.h>

struct nf_flow {
    struct nf_key key;
    uint64_t expires; /* set it to burst->now plus a timeout, on opening and as packets pass */
    uint32_t version;
    uint16_t hash;
    bool denied; /* tentative settings deny it: drop its packets, and leave it as it is */
    /* The module's value follows: see nf_flow_value. */
};

enum nf_field_kind {
    NF_NUMBER,  /* unsigned, of 1, 2, 4 or 8 bytes */
    NF_PORT,    /* two bytes in network order */
    NF_ADDRESS, /* uint32_t[4] as in nf_key, or one word for IPv4 alone. Of the flow's IP version */
    NF_CHOICE,  /* one byte: an index into `choices` */
};

/* A part of a flow's value that travels in its record. */
struct nf_field {
    const char *name;
    enum nf_field_kind kind;
    size_t offset, size;
    const char *const *choices; /* ends with NULL */
    bool optional;              /* a record leaves it out when it is zero */
};

struct nf_flow_type {
    size_t size;                   /* of the value, which starts as zeros and is aligned to 8 */
    const struct nf_field *fields; /* ends with a NULL name. NULL: the flows do not travel */
    /* Whether these settings let the flow live. NULL: always. */
    bool (*admits)(const void *settings, const struct nf_flow *flow);
    /* How long a flow that arrives as a record lives with no packet. Required with `fields`. */
    uint64_t (*timeout)(const void *settings, const struct nf_flow *flow);
    /* A second key that finds the flow, such as a NAT's outside. NULL: there is none. */
    void (*alias)(const struct nf_flow *flow, struct nf_key *key);
    /* The flow has arrived as a record, and holds its alias. False if there is no room for it. */
    bool (*adopt)(void *shard, void *chain, struct nf_flow *flow);
    /* A record has come for a flow that is here: take what it adds. NULL: the higher version wins whole. It is for
     * flows of which several devices each know a part, and must leave any alias as it is. */
    void (*merge)(struct nf_flow *flow, const struct nf_flow *record);
    /* Free what the value holds. It is called however the flow ends. */
    void (*forget)(void *shard, void *chain, struct nf_flow *flow);
};

static inline void *nf_flow_value(const struct nf_flow *flow)
{
    return (void *)(flow + 1);
}

/* Look up every packet's key, or alias, at once. NULL for a packet with no key or no live flow. What it finds stays
 * valid until the block returns, unless the block closes it or lets it expire. */
void nf_flows_find(const struct nf_context *context, const struct nf_burst *burst, struct nf_flow *found[]);
void nf_flows_find_aliases(const struct nf_context *context, const struct nf_burst *burst, struct nf_flow *found[]);

/* One look-up. An earlier packet of the burst may have opened a flow that nf_flows_find missed. */
struct nf_flow *nf_flow_find(const struct nf_context *context, const struct nf_identity *identity);

/* The same for each packet that it missed, in order, with `missed` starting at 0. It spares most of the look-ups. */
static inline struct nf_flow *nf_flow_find_again(const struct nf_context *context, const struct nf_identity *identity,
                                                 uint64_t *missed)
{
    uint64_t bit = UINT64_C(1) << identity->digest % 64, seen = *missed & bit;
    *missed |= bit;
    return seen ? nf_flow_find(context, identity) : NULL;
}

/* Open a flow that is not there. NULL if the chain may have no more. */
struct nf_flow *nf_flow_open(const struct nf_context *context, const struct nf_identity *identity);

/* Enter the alias that the flow's value now gives. False if a live flow has it, or there is no room. Once it is
 * entered, the value must go on giving it. */
bool nf_flow_claim_alias(const struct nf_context *context, struct nf_flow *flow);

/* A field changed, so the flow's record has a new version. */
void nf_flow_changed(const struct nf_context *context, struct nf_flow *flow);

/* Other packets of the burst may have found the flow too: to end it safely there, let it expire. */
void nf_flow_close(const struct nf_context *context, struct nf_flow *flow);

/* End a few expired flows now, for a block that is short of what `forget` frees. False if it found none. */
bool nf_flows_sweep(const struct nf_context *context);

#endif
