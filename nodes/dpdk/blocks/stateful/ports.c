/* Choosing outside ports.
 *
 * Each public address in use has a pool for each protocol: a bitmap with a row for each low byte of a port, since the
 * flow hash follows that byte. A second bitmap marks the full rows, so a search takes a few words however few ports
 * are left. One index finds the pools, and the port that each inside endpoint already has. With a store, the
 * same search runs over a lease's bitmap instead. */
#include <assert.h>
#include <stdlib.h>

#include "blocks/headers/headers.h"
#include "blocks/stateful/leases.h"
#include "flows/index.h"

#define ADDRESSES_USED 256U /* of a longer prefix. They bound the memory of a chain's pools */
#define ADDRESSES_TRIED 16U

struct pool {
    uint32_t held;
    uint32_t extras; /* leased ports only: the holders of a port past its first */
    struct nf_barred taken;
};

enum kind { ENDPOINT, POOL, EXTRAS };

struct name {
    const void *chain;
    uint32_t address;
    uint16_t port;
    uint8_t proto;
    uint8_t kind;
};

/* An inside endpoint's port. It is stored in the index, in the place of a pointer. */
union mapping {
    struct {
        uint32_t address;
        uint16_t port, flows;
    };
    uint64_t count; /* of a port's extra holders, instead */
    void *data;
};

_Static_assert(sizeof(struct name) == 16 && sizeof(union mapping) == sizeof(void *), "a 64-bit machine");

static hash_sig_t sign(const struct name *name)
{
    return nf_digest(&(struct nf_key){.src = {name->address},
                                      .dst = {(uint32_t)(uintptr_t)name->chain},
                                      .src_port = name->port,
                                      .dst_port = name->kind,
                                      .proto = name->proto,
                                      .version = 4});
}

static void *get(struct rte_hash *index, struct name name)
{
    void *data;
    return rte_hash_lookup_with_hash_data(index, &name, sign(&name), &data) < 0 ? NULL : data;
}

/* NULL removes it. */
static bool put(struct rte_hash *index, struct name name, void *data)
{
    return (data ? rte_hash_add_key_with_hash_data(index, &name, sign(&name), data)
                 : rte_hash_del_key_with_hash(index, &name, sign(&name))) >= 0;
}

static struct name endpoint_name(const void *chain, const struct nf_key *key)
{
    return (struct name){chain, key->src[0], key->src_port, key->proto, ENDPOINT};
}

static struct name pool_name(const void *chain, const struct nf_key *key, uint32_t address)
{
    return (struct name){chain, address, 0, key->proto, POOL};
}

static struct name extras_name(const void *chain, const struct nf_key *key, const struct nf_binding *binding)
{
    return (struct name){chain, binding->address, binding->port, key->proto, EXTRAS};
}

static bool is_taken(const struct pool *pool, unsigned port)
{
    return pool && has(pool->taken.rows[port & 255], port >> 8);
}

/* Hold the binding's port, which is free. `pool` is NULL if its address has none yet. */
static bool hold(struct rte_hash *index, const void *chain, const struct nf_key *key, struct pool *pool, bool share,
                 struct nf_binding *binding)
{
    if (!pool) {
        pool = calloc(1, sizeof *pool);
        if (!pool || !put(index, pool_name(chain, key, binding->address), pool)) {
            free(pool);
            return false;
        }
    }
    bar(&pool->taken, ntohs(binding->port));
    pool->held++;
    union mapping mapping = {{binding->address, binding->port, 1}};
    binding->hold = share && put(index, endpoint_name(chain, key), mapping.data) ? NF_SHARED : NF_OWN;
    return true;
}

static bool join(struct rte_hash *index, const void *chain, const struct nf_key *key, union mapping mapping,
                 struct nf_binding *binding)
{
    if (mapping.flows++ == UINT16_MAX)
        return false;
    put(index, endpoint_name(chain, key), mapping.data);
    binding->address = mapping.address;
    binding->port = mapping.port;
    binding->hold = NF_SHARED;
    return true;
}

/* Whether replies to a port with this low byte come back to this shard. */
static bool comes_back(const struct nf_context *context, const struct nf_key *key, unsigned low)
{
    return low == (ntohs(key->src_port) & 255U) || key->proto == IPPROTO_ICMP ||
           nf_owns_hash(context, nf_hash_ports((uint16_t)low, ntohs(key->dst_port)));
}

/* The free port nearest to the flow's own, or -1. `foreign` gathers the rows that do not come back. */
static int choose_port(const struct nf_context *context, const struct nf_key *key, const struct nf_barred *barred,
                       unsigned attempt, byte_set foreign)
{
    unsigned own = ntohs(key->src_port);
    for (int low; (low = first_absent(barred->full, foreign, own & 255)) >= 0; add(foreign, (unsigned)low))
        if (comes_back(context, key, (unsigned)low))
            return first_absent(barred->rows[low], well_known, ((own >> 8) + attempt * 101) & 255) << 8 | low;
    return -1;
}

/* The mapping that another shard or device has given the inside endpoint, if it can serve here too. */
static bool take_hinted(const struct nf_context *context, const struct nf_key *key, uint64_t now, bool share,
                        struct nf_binding *binding)
{
    if (!nf_hinted(&nf_lessee_of(context->chain)->hints, key, now, binding) ||
        !nf_is_public(context->settings, binding->address) || !comes_back(context, key, ntohs(binding->port) & 255))
        return false;
    struct pool *pool = get(context->shard, pool_name(context->chain, key, binding->address));
    return !is_taken(pool, ntohs(binding->port)) && hold(context->shard, context->chain, key, pool, share, binding);
}

bool nf_ports_take(const struct nf_context *context, const struct nf_key *key, unsigned attempt, uint64_t now,
                   struct nf_binding *binding)
{
    static const struct nf_barred none;
    struct nf_lessee *lessee = nf_lessee_of(context->chain);
    const struct nf_public *public = context->settings;
    struct rte_hash *index = context->shard;
    union mapping mapping = {.data = get(index, endpoint_name(context->chain, key))};
    if (mapping.data && !attempt && nf_is_public(public, mapping.address) &&
        comes_back(context, key, ntohs(mapping.port) & 255) && join(index, context->chain, key, mapping, binding))
        return true;
    if (lessee && !attempt && take_hinted(context, key, now, !mapping.data, binding))
        return true;

    /* A client's own address follows from its bytes alone, so every replica gives it the same. */
    uint32_t client = key->src[0] ^ key->src[0] >> 16, span = public->span % ADDRESSES_USED;
    byte_set foreign = {0};
    for (uint32_t step = 0; step <= span && step < ADDRESSES_TRIED; step++) {
        binding->address = htonl(public->first + (((client ^ client >> 8) + step) & span));
        struct pool *pool = get(index, pool_name(context->chain, key, binding->address));
        const struct nf_barred *barred = pool ? &pool->taken : &none;
        if (lessee)
            barred = nf_lease_barred(lessee, binding->address, key->proto, now);
        int port = barred ? choose_port(context, key, barred, attempt, foreign) : -1;
        if (port >= 0) {
            binding->port = htons((uint16_t)port);
            return hold(index, context->chain, key, pool, !mapping.data, binding);
        }
        if (lessee)
            nf_lease_want(lessee, binding->address, key->proto);
    }
    return false;
}

bool nf_ports_adopt(void *shard, const void *chain, const struct nf_key *key, struct nf_binding *binding)
{
    union mapping mapping = {.data = get(shard, endpoint_name(chain, key))};
    if (mapping.data && mapping.address == binding->address && mapping.port == binding->port &&
        join(shard, chain, key, mapping, binding))
        return true;
    /* Two replicas may have given out one port, towards different destinations. Their aliases keep them apart. */
    struct pool *pool = get(shard, pool_name(chain, key, binding->address));
    unsigned port = ntohs(binding->port);
    struct nf_lessee *lessee = nf_lessee_of(chain);
    if (port < FIRST_PORT || (is_taken(pool, port) && !lessee))
        return true;
    if (lessee && !nf_lease_spend(lessee, key->proto, binding))
        return false;
    if (!is_taken(pool, port))
        return hold(shard, chain, key, pool, !mapping.data, binding);
    /* The store must hear of the port for as long as any flow has it. */
    union mapping extras = {.data = get(shard, extras_name(chain, key, binding))};
    extras.count++;
    if (!put(shard, extras_name(chain, key, binding), extras.data))
        return false;
    pool->extras++;
    binding->hold = NF_OWN;
    return true;
}

const struct nf_barred *nf_ports_held(void *shard, const void *chain, uint32_t address, uint8_t proto)
{
    const struct pool *pool = get(shard, pool_name(chain, &(struct nf_key){.proto = proto}, address));
    return pool ? &pool->taken : NULL;
}

void nf_ports_release(void *shard, const void *chain, const struct nf_key *key, struct nf_binding *binding)
{
    enum nf_hold held = binding->hold;
    binding->hold = NF_UNHELD;
    if (held == NF_UNHELD)
        return;
    if (held == NF_SHARED) {
        union mapping mapping = {.data = get(shard, endpoint_name(chain, key))};
        mapping.flows--;
        put(shard, endpoint_name(chain, key), mapping.flows ? mapping.data : NULL);
        if (mapping.flows)
            return;
    }
    struct name name = pool_name(chain, key, binding->address);
    struct pool *pool = get(shard, name);
    unsigned port = ntohs(binding->port);
    assert(pool);
    union mapping extras = {.data = pool->extras ? get(shard, extras_name(chain, key, binding)) : NULL};
    if (extras.data) {
        extras.count--;
        put(shard, extras_name(chain, key, binding), extras.data);
        pool->extras--;
        return;
    }
    if (nf_lessee_of(chain))
        nf_lease_freed(nf_lessee_of(chain), binding->address, key->proto);
    take_out(pool->taken.rows[port & 255], port >> 8);
    take_out(pool->taken.full, port & 255);
    if (!--pool->held) {
        put(shard, name, NULL);
        free(pool);
    }
}

void *nf_ports_open(const struct nf_sizes *sizes, struct nf_error *error)
{
    /* At worst, each flow has an endpoint and a pool to itself. */
    return nf_index_open(2 * (uint64_t)sizes->flows, sizeof(struct name), sizes->numa, error);
}

void nf_ports_close(void *shard)
{
    rte_hash_free(shard);
}
