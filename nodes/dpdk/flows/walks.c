/* What the control plane does to a chain's flows: judging them anew, and moving them in and out. */
#include <stdatomic.h>

#include "blocks/headers/headers.h"
#include "flows/entries.h"

static _Atomic uint64_t current_mark = 1;

uint64_t nf_current_mark(void)
{
    return atomic_load_explicit(&current_mark, memory_order_relaxed);
}

uint64_t nf_flows_mark(void)
{
    return current_mark++;
}

void nf_flows_judge_by(struct nf_flows *flows, const void *settings, bool tentative)
{
    flows->settings = settings;
    flows->tentative = tentative;
    if (flows->table->type->admits) {
        flows->epoch++;
        flows->unjudged = flows->count;
    }
}

/* A walk goes down the chain's list. The gap that a flow leaves is filled from the top, so none can slip past it.
 * The cursor is 1 more than the number of places still to visit. */
static bool walk(struct nf_flows *flows, uint64_t *cursor, uint64_t since, struct nf_page *page)
{
    const struct nf_table *table = flows->table;
    uint64_t place = *cursor && *cursor <= flows->count ? *cursor - 1 : flows->count;
    for (unsigned work = 0; work < NF_SLICE * NF_GROUP && place; work++) {
        if (page && flows->marks[(place - 1) / NF_GROUP] <= since) {
            place = (place - 1) / NF_GROUP * NF_GROUP;
            continue;
        }
        work += NF_GROUP - 1;
        uint32_t number = flows->list[--place];
        if (page && table->books[number].mark <= since)
            continue;
        struct nf_flow *flow = nf_entry(table, number);
        if (nf_entry_review(flows, flow) && page)
            nf_page_add(page, flow);
    }
    *cursor = place + 1;
    return !place;
}

bool nf_flows_purge(struct nf_flows *flows, uint64_t *cursor)
{
    return !flows->unjudged || walk(flows, cursor, 0, NULL);
}

bool nf_flows_changed_since(const struct nf_flows *flows, uint64_t since)
{
    return flows->mark > since;
}

bool nf_flows_export(struct nf_flows *flows, uint64_t since, uint64_t *cursor, struct nf_page *page)
{
    return !nf_flows_changed_since(flows, since) || walk(flows, cursor, since, page);
}

static struct nf_flow *find(struct nf_flows *flows, const struct nf_key *key)
{
    return nf_entry_find(flows, key, nf_digest(key), false);
}

static bool admits(const struct nf_flows *flows, const struct nf_flow *record)
{
    const struct nf_flow_type *type = flows->table->type;
    return !type->admits || type->admits(flows->settings, record);
}

enum nf_arrival nf_flows_weigh(struct nf_flows *flows, const struct nf_flow *record)
{
    const struct nf_flow *own = find(flows, &record->key);
    if ((own && own->version >= record->version) || !(flows->tentative || admits(flows, record)))
        return NF_IGNORED;
    return own ? NF_REPLACES : NF_ADDS;
}

static void end_rival(struct nf_flows *flows, const struct nf_flow *record)
{
    struct nf_key alias;
    flows->table->type->alias(record, &alias);
    struct nf_flow *rival = nf_entry_find(flows, &alias, nf_digest(&alias), true);
    if (rival)
        nf_entry_end(flows->table, rival);
}

/* False if the flow is not here. */
static bool merged(struct nf_flows *flows, const struct nf_flow *record)
{
    struct nf_flow *own = find(flows, &record->key);
    if (!own)
        return false;
    const uint32_t version = own->version > record->version ? own->version : record->version;
    flows->table->type->merge(own, record);
    nf_flow_changed(&(struct nf_context){.settings = flows->settings, .flows = flows}, own);
    own->version = version;
    own->expires = flows->table->now + flows->table->type->timeout(flows->settings, own);
    return true;
}

bool nf_flows_import(struct nf_flows *flows, const struct nf_flow *record)
{
    struct nf_table *table = flows->table;
    const struct nf_flow_type *type = table->type;
    if (type->merge && merged(flows, record))
        return true;
    enum nf_arrival arrival = nf_flows_weigh(flows, record);
    if (arrival == NF_IGNORED)
        return true;
    if (arrival == NF_REPLACES)
        nf_flows_forget(flows, &record->key);
    if (type->alias)
        end_rival(flows, record);

    struct nf_identity identity = {record->key, nf_digest(&record->key), record->hash};
    bool fits = arrival == NF_REPLACES || nf_flows_make_room(flows);
    struct nf_flow *flow = fits ? nf_entry_add(flows, &identity, true) : NULL;
    if (!flow)
        return false;
    memcpy(nf_flow_value(flow), nf_flow_value(record), type->size);
    flow->version = record->version;
    flow->denied = flows->tentative && !admits(flows, flow);
    flow->expires = table->now + type->timeout(flows->settings, flow);
    if ((!type->alias || nf_entry_claim_alias(flows, flow)) &&
        (!type->adopt || type->adopt(table->shard, flows->chain, flow)))
        return true;
    nf_entry_end(table, flow);
    return false;
}

bool nf_flows_holds(struct nf_flows *flows, const struct nf_key *key)
{
    return find(flows, key);
}

void nf_flows_forget(struct nf_flows *flows, const struct nf_key *key)
{
    struct nf_flow *flow = find(flows, key);
    if (flow)
        nf_entry_end(flows->table, flow);
}
