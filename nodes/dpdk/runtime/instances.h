/* Instances: the blocks of one function, the state that they share, and the workers that run them. */
#ifndef NF_INSTANCES_H
#define NF_INSTANCES_H

#include <pthread.h>

#include "base.h"
#include "flows/table.h"

/* Its lock is what makes any placement right. One that keeps a shard on one worker leaves the lock uncontended. */
struct shard {
    _Alignas(64) pthread_mutex_t lock;
    void *state;
    struct nf_table *table;
    uint64_t now, aged;
};

/* One module's state in one instance. */
struct store {
    const struct nf_module *module;
    unsigned first_unit;
    unsigned shard_count;
    struct shard *shards;
};

struct placement {
    unsigned count;
    uint8_t workers[MAX_WORKERS];
};

struct tally {
    nf_counter packets, octets, cycles, alerts;
    nf_counter drops[NF_MAX_REASONS];
};

/* One block of an instance. */
struct unit {
    const struct nf_block *block;
    struct store *store;                   /* NULL if it keeps no state */
    _Atomic(struct placement *) placement; /* NULL: wherever the packet is. Replaced under RCU */
    _Atomic float octet_ns, packet_ns;     /* the `slow` fault. The first is 0 without it */
    struct tally of_the_departed;          /* chains that have left */
};

struct instance {
    char *name;
    json_t *roles; /* by chain */
    unsigned unit_count, store_count;
    struct unit units[MAX_BLOCKS];
    struct store stores[MAX_BLOCKS];
};

#define EACH_STORE(instance, store)                                                                                    \
    for (const struct store *(store) = (instance)->stores; (store) < (instance)->stores + (instance)->store_count;     \
         (store)++)

struct instance *instance_named(const char *name, struct nf_error *error);

/* Bring a locked shard's clock forward, age its flows, and give its time. */
uint64_t shard_advance(struct shard *shard, uint64_t now);

/* Age the shards that no packet has come to. */
void instances_age(uint64_t now);

json_t *instances_live(void);
void instances_clear(void);

/* Sleep for as long as the `slow` fault makes a burst take. */
void unit_dawdle(const struct unit *unit, unsigned packets, uint64_t octets);

void tally_add(struct tally *sum, const struct tally *more);

/* Which of `parts` a flow belongs to. It is mixed again, so that a route's range of hashes still covers them all. */
static inline unsigned part_of(uint16_t hash, unsigned parts)
{
    return ((hash >> 8) * 157U & 0xffU) * parts >> 8;
}

#endif
