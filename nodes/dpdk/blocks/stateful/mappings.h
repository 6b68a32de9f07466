/* The mappings that a chain's other shards and devices have made. Workers read it, and the control thread writes it. */
#ifndef NF_MAPPINGS_H
#define NF_MAPPINGS_H

#include <pthread.h>

#include "blocks/stateful/ports.h"

/* As models/stocks.py packs it, in network order. */
struct __attribute__((packed)) nf_mapping {
    uint32_t inside;
    uint16_t inside_port;
    uint8_t proto;
    uint32_t address;
    uint16_t port;
};

struct nf_mapping_hint {
    struct nf_mapping mapping;
    uint32_t until; /* in seconds. 0 in a place that was never used */
};

struct nf_mapping_hints {
    struct nf_mapping_hint *places;
    uint32_t size, used; /* the size is 0 or a power of two */
    uint32_t rebuilt;    /* when, in seconds */
};

bool nf_hinted(const struct nf_mapping_hints *hints, const struct nf_key *key, uint64_t now,
               struct nf_binding *binding);

/* It takes the shard's lock for a few at a time. Those that find no room are left out. */
void nf_mapping_hints_add(struct nf_mapping_hints *hints, pthread_mutex_t *lock, const struct nf_mapping *mappings,
                          size_t count, uint64_t now, uint64_t until);

#endif
