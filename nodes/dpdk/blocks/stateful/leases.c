#include <stdlib.h>
#include <string.h>

#include "blocks/stateful/leases.h"

static bool leasing;

void nf_ports_lease(void)
{
    leasing = true;
}

bool nf_lessee_join(const struct nf_context *context, struct nf_error *error)
{
    if (!leasing || nf_lessee_of(context->chain))
        return true;
    struct nf_lessee *lessee = calloc(1, sizeof *lessee);
    if (!lessee)
        return nf_refuse(error, "the node has no memory for leases");
    lessee->shard = context->shard;
    lessee->chain = context->chain;
    lessee->flows = context->flows;
    *(struct nf_lessee **)context->chain = lessee;
    return true;
}

void nf_lessee_leave(const struct nf_context *context)
{
    struct nf_lessee *lessee = nf_lessee_of(context->chain);
    if (lessee && lessee->seated)
        lessee->chain = NULL;
    else if (lessee)
        nf_lessee_free(lessee);
}

void nf_lessee_free(struct nf_lessee *lessee)
{
    for (unsigned i = 0; i < NF_LEASE_BUCKETS; i++)
        for (struct nf_lease *lease; (lease = lessee->leases[i]); free(lease))
            lessee->leases[i] = lease->next;
    free(lessee->hints.places);
    free(lessee->told);
    free(lessee);
}

static void stir(struct nf_lessee *lessee)
{
    atomic_store_explicit(&lessee->stirred, true, memory_order_relaxed);
}

bool nf_mapping_of(const struct nf_flow *flow, struct nf_mapping *mapping)
{
    const struct nf_binding *binding = nf_flow_value(flow);
    const struct nf_key *key = &flow->key;
    *mapping = (struct nf_mapping){key->src[0], key->src_port, key->proto, binding->address, binding->port};
    return binding->hold == NF_SHARED;
}

void nf_lessee_count(struct nf_lessee *lessee, const struct nf_flow *flow)
{
    ++*(flow ? &lessee->bound : &lessee->refused);
    if (flow && lessee->told && lessee->told_count < NF_MOST_TOLD)
        lessee->told_count += nf_mapping_of(flow, &lessee->told[lessee->told_count]);
    stir(lessee);
}

static struct nf_lease *find(const struct nf_lessee *lessee, uint32_t address, uint8_t proto)
{
    struct nf_lease *lease = lessee->leases[ntohl(address) % NF_LEASE_BUCKETS];
    while (lease && (lease->address != address || lease->proto != proto))
        lease = lease->next;
    return lease;
}

struct nf_lease *nf_lease_for(struct nf_lessee *lessee, uint32_t address, uint8_t proto)
{
    struct nf_lease *lease = find(lessee, address, proto), **first = &lessee->leases[ntohl(address) % NF_LEASE_BUCKETS];
    if (lease || !(lease = calloc(1, sizeof *lease)))
        return lease;
    memset(&lease->spent, 0xff, sizeof lease->spent);
    lease->address = address;
    lease->proto = proto;
    lease->next = *first;
    return *first = lease;
}

const struct nf_barred *nf_lease_barred(const struct nf_lessee *lessee, uint32_t address, uint8_t proto, uint64_t now)
{
    const struct nf_lease *lease = find(lessee, address, proto);
    return lease && now < lease->until ? &lease->spent : NULL;
}

static void want(struct nf_lessee *lessee, struct nf_lease *lease)
{
    if (!lease || lease->wanting)
        return;
    lease->wanting = true;
    lease->next_wanting = lessee->wanting;
    lessee->wanting = lease;
    stir(lessee);
}

static unsigned spare_in(const byte_set row)
{
    unsigned count = 0;
    for (unsigned word = 0; word < 4; word++)
        count += (unsigned)__builtin_popcountll(~row[word]);
    return count;
}

bool nf_lease_spend(struct nf_lessee *lessee, uint8_t proto, const struct nf_binding *binding)
{
    struct nf_lease *lease = nf_lease_for(lessee, binding->address, proto);
    if (!lease)
        return false;
    const unsigned port = ntohs(binding->port), low = port & 255;
    const bool spare = !has(lease->spent.rows[low], port >> 8);
    bar(&lease->spent, port);
    lease->changed = true;
    if (!lease->until || (spare && spare_in(lease->spent.rows[low]) <= lease->marks[low]))
        want(lessee, lease);
    return true;
}

void nf_lease_freed(struct nf_lessee *lessee, uint32_t address, uint8_t proto)
{
    struct nf_lease *lease = find(lessee, address, proto);
    if (lease)
        lease->changed = true;
}

void nf_lease_want(struct nf_lessee *lessee, uint32_t address, uint8_t proto)
{
    want(lessee, find(lessee, address, proto));
}

void nf_lease_change(struct nf_lease *lease, const byte_set held[256], const byte_set grant[256],
                     const byte_set revoke[256])
{
    memset(lease->spent.full, 0, sizeof(byte_set));
    for (unsigned low = 0; low < 256; low++) {
        uint64_t *row = lease->spent.rows[low];
        for (unsigned word = 0; word < 4; word++)
            row[word] = (row[word] & ~grant[low][word]) | held[low][word] | revoke[low][word] | well_known[word];
        const unsigned spare = spare_in(row);
        lease->marks[low] = (uint8_t)(spare * 3 / 4);
        if (!spare)
            add(lease->spent.full, low);
    }
}
