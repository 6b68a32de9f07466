/* A table's memory, its ageing, and how its chains share it. */
#include <stdlib.h>
#include <sys/mman.h>

#include <rte_common.h>
#include <rte_random.h>

#include "flows/entries.h"
#include "flows/index.h"

#define SWEEP 64
#define VICTIMS 8
#define HUGE_PAGE (2UL << 20)

/* Map the table's arrays, whose pages are taken as they are first used. */
static bool map_arrays(struct nf_table *table)
{
    const size_t hints = (nf_hints_mask(table->size) + 1UL) * sizeof *table->hints->sets;
    const size_t sizes[] = {table->size * table->stride, table->size * sizeof *table->books, hints, hints};
    /* Huge pages spare a large table its TLB misses. */
    const size_t page = sizes[0] < HUGE_PAGE ? RTE_CACHE_LINE_SIZE : HUGE_PAGE;
    size_t starts[RTE_DIM(sizes) + 1] = {0};
    for (unsigned i = 0; i < RTE_DIM(sizes); i++)
        starts[i + 1] = starts[i] + RTE_ALIGN_CEIL(sizes[i], page);
    table->mapped = starts[RTE_DIM(sizes)] + page;
    table->memory = mmap(NULL, table->mapped, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (table->memory == MAP_FAILED)
        return false;
    if (page == HUGE_PAGE)
        madvise(table->memory, table->mapped, MADV_HUGEPAGE);
    table->entries = (uint8_t *)table->memory + -(uintptr_t)table->memory % page;
    table->books = (void *)(table->entries + starts[1]);
    table->hints[0].sets = (void *)(table->entries + starts[2]);
    table->hints[1].sets = (void *)(table->entries + starts[3]);
    return true;
}

struct nf_table *nf_table_open(const struct nf_flow_type *type, const struct nf_sizes *sizes, void *shard,
                               struct nf_error *error)
{
    struct nf_table *table = calloc(1, sizeof *table);
    if (table) {
        *table = (struct nf_table){.type = type, .shard = shard, .size = sizes->flows};
        table->stride = RTE_ALIGN_CEIL(nf_record_size(type), 64);
        table->index = nf_index_open((uint64_t)table->size * (type->alias ? 2 : 1), sizeof(struct nf_index_key),
                                     sizes->numa, error);
        if (table->index && map_arrays(table))
            return table;
    }
    nf_table_close(table);
    return nf_refuse(error, "the node has no memory left for a table of %u flows", sizes->flows);
}

void nf_table_close(struct nf_table *table)
{
    if (!table)
        return;
    rte_hash_free(table->index);
    if (table->entries)
        munmap(table->memory, table->mapped);
    free(table);
}

void nf_table_age(struct nf_table *table, uint64_t now, unsigned effort)
{
    /* Records may come before the first packet of a capture tells the time. */
    for (uint32_t number = 0; now && !table->now && number < table->touched; number++)
        if (nf_entry(table, number)->key.version)
            nf_entry(table, number)->expires += now;
    table->now = RTE_MAX(table->now, now);
    for (effort = RTE_MIN(effort, table->touched); effort && table->count; effort--) {
        table->hand = table->hand + 1 < table->touched ? table->hand + 1 : 0;
        struct nf_flow *flow = nf_entry(table, table->hand);
        if (flow->expires <= table->now && flow->key.version)
            nf_entry_end(table, flow);
    }
}

bool nf_table_sweep(struct nf_table *table)
{
    uint32_t before = table->count;
    nf_table_age(table, table->now, SWEEP);
    return table->count < before;
}

struct nf_flows *nf_flows_join(struct nf_table *table, void *chain)
{
    struct nf_flows *flows = calloc(1, sizeof *flows);
    if (!flows)
        return NULL;
    *flows = (struct nf_flows){.table = table, .chain = chain, .salt = ++table->joins * 0x9e3779b1U};
    flows->next = table->chains ? table->chains : flows;
    flows->previous = table->chains ? table->chains->previous : flows;
    flows->next->previous = flows->previous->next = table->chains = flows;
    table->chain_count++;
    return flows;
}

bool nf_flows_leave(struct nf_flows *flows)
{
    struct nf_table *table = flows->table;
    nf_flows_reserve(flows, 0);
    for (unsigned left = NF_SLICE; left && flows->count; left--)
        nf_entry_end(table, nf_entry(table, flows->list[flows->count - 1]));
    if (flows->count)
        return false;
    flows->next->previous = flows->previous;
    flows->previous->next = flows->next;
    table->chains = --table->chain_count ? flows->next : NULL;
    free(flows->list);
    free(flows->marks);
    free(flows);
    return true;
}

static uint32_t excess(uint32_t amount, uint32_t limit)
{
    return amount > limit ? amount - limit : 0;
}

bool nf_flows_reserve(struct nf_flows *flows, uint32_t entries)
{
    struct nf_table *table = flows->table;
    uint32_t others = table->reserved - flows->reserved;
    if (entries > table->size - others)
        return false;
    table->unreserved += excess(flows->count, entries) - excess(flows->count, flows->reserved);
    table->reserved = others + entries;
    flows->reserved = entries;
    return true;
}

/* The entries that nobody has reserved and nobody uses. */
static uint32_t spare(const struct nf_table *table)
{
    return excess(table->size - table->reserved, table->unreserved);
}

/* What the chain can have whatever the others do. */
static uint32_t due(const struct nf_flows *flows)
{
    const struct nf_table *table = flows->table;
    return flows->reserved + (table->size - table->reserved) / table->chain_count;
}

uint32_t nf_flows_count(const struct nf_flows *flows)
{
    return flows->count;
}

uint32_t nf_flows_room(const struct nf_flows *flows)
{
    return RTE_MAX(excess(flows->reserved, flows->count) + spare(flows->table), excess(due(flows), flows->count));
}

static bool has_free_entry(const struct nf_flows *flows)
{
    const struct nf_table *table = flows->table;
    return flows->count < flows->reserved ? table->count < table->size : spare(table) > 0;
}

/* If one chain lacks its due, another has more than its own. Of a few of its flows, the nearest to expiry ends. */
static void evict(struct nf_table *table)
{
    while (table->chains->count <= due(table->chains))
        table->chains = table->chains->next;
    const struct nf_flows *borrower = table->chains;
    struct nf_flow *victim = NULL;
    for (unsigned i = 0; i < VICTIMS; i++) {
        struct nf_flow *flow = nf_entry(table, borrower->list[rte_rand_max(borrower->count)]);
        if (!victim || flow->expires < victim->expires)
            victim = flow;
    }
    nf_entry_end(table, victim);
}

bool nf_flows_make_room(struct nf_flows *flows)
{
    if (has_free_entry(flows) || (nf_table_sweep(flows->table) && has_free_entry(flows)))
        return true;
    if (flows->count >= due(flows))
        return false;
    evict(flows->table);
    return true;
}
