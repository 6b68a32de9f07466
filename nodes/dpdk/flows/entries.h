/* The inside of a flow table.
 *
 * Flows lie in one array. An rte_hash finds them by chain and key, or by chain and alias, when the hints in front of
 * it do not. What packets do not need lies in a second array, so a flow with a value of 8 bytes takes one cache line.
 * Each chain lists its own flows, which lets it be walked, or be made to give one up, without a look at anyone
 * else's. */
#ifndef NF_ENTRIES_H
#define NF_ENTRIES_H

#include "flows/hints.h"
#include "flows/table.h"

/* How many flows a walk takes while it holds the lock. */
#define NF_SLICE 256
/* How many places of a chain's list share a mark. */
#define NF_GROUP 16U

/* rte_hash compares keys of 48 bytes with vector instructions, and gives each a cache line. */
struct nf_index_key {
    struct nf_key key;
    uint64_t scope; /* the chain's nf_flows, plus 1 for an alias */
};

struct nf_books {
    struct nf_flows *owner;
    uint64_t mark;  /* of its last change */
    uint32_t place; /* in its owner's list. Of a free entry: the next free one */
    uint32_t digest;
    uint32_t judged; /* its owner's `epoch` when it was last judged */
    bool aliased;
};

struct nf_table {
    const struct nf_flow_type *type;
    void *shard;
    struct rte_hash *index;
    struct nf_hints hints[2]; /* for keys, and for aliases */
    uint8_t *entries;         /* a free one has a key of version 0, and has expired */
    struct nf_books *books;
    void *memory; /* of the hints, entries and books */
    size_t mapped, stride;
    uint64_t now;
    uint32_t size, count;
    uint32_t touched;              /* entries from here on have never been used */
    uint32_t free;                 /* the first free entry below `touched`, if count < touched */
    uint32_t hand;                 /* where ageing goes on */
    uint32_t reserved, unreserved; /* the entries promised to chains, and the flows beyond their promises */
    uint32_t chain_count, joins;
    struct nf_flows *chains; /* a ring, entered where the last flow was taken from a borrower */
};

struct nf_flows {
    struct nf_table *table;
    struct nf_flows *next, *previous;
    void *chain;
    const void *settings;
    bool tentative;
    uint32_t salt;            /* no two chains have the same, so their equal keys have different signatures */
    uint32_t epoch, unjudged; /* how often the settings have changed, and the flows that have yet to meet them */
    uint32_t reserved, count, capacity;
    uint32_t *list;
    uint64_t *marks; /* by group of the list: none of its flows has changed later */
    uint64_t mark;   /* nor has any of the chain's */
};

static inline struct nf_flow *nf_entry(const struct nf_table *table, uint32_t number)
{
    return (struct nf_flow *)(table->entries + number * table->stride);
}

static inline uint32_t nf_number_of(const struct nf_table *table, const struct nf_flow *flow)
{
    return (uint32_t)((size_t)((const uint8_t *)flow - table->entries) / table->stride);
}

static inline struct nf_books *nf_books_of(const struct nf_table *table, const struct nf_flow *flow)
{
    return &table->books[nf_number_of(table, flow)];
}

static inline uint64_t nf_scope(const struct nf_flows *flows, bool alias)
{
    return (uintptr_t)flows | alias;
}

static inline uint32_t nf_signature(const struct nf_flows *flows, uint32_t digest)
{
    return digest ^ flows->salt;
}

/* entries.c */

/* The live flow with this key or alias. */
struct nf_flow *nf_entry_find(struct nf_flows *flows, const struct nf_key *key, uint32_t digest, bool alias);
/* There must be room. */
struct nf_flow *nf_entry_add(struct nf_flows *flows, const struct nf_identity *identity, bool judged);
bool nf_entry_claim_alias(struct nf_flows *flows, struct nf_flow *flow);
void nf_entry_end(struct nf_table *table, struct nf_flow *flow);

/* End the flow if it has expired or is denied for good. True if it lives. */
bool nf_entry_review(struct nf_flows *flows, struct nf_flow *flow);

/* table.c */

/* See that the chain may have one more flow, at a borrower's cost if need be. */
bool nf_flows_make_room(struct nf_flows *flows);

/* Age a few entries. True if any ended. */
bool nf_table_sweep(struct nf_table *table);

/* walks.c */

uint64_t nf_current_mark(void);

#endif
