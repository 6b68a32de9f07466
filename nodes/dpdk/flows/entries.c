/* Finding, opening and ending flows. */
#include <stdlib.h>

#include "blocks/headers/headers.h"
#include "flows/entries.h"
#include "flows/index.h"

#define SHORTEST_LIST NF_GROUP

static bool enter(struct nf_flows *flows, const struct nf_key *key, uint32_t digest, bool alias, struct nf_flow *flow)
{
    struct nf_index_key whole = {*key, nf_scope(flows, alias)};
    return !rte_hash_add_key_with_hash_data(flows->table->index, &whole, nf_signature(flows, digest), flow);
}

static void strike(struct nf_flows *flows, const struct nf_key *key, uint32_t digest, bool alias, uint32_t number)
{
    struct nf_index_key whole = {*key, nf_scope(flows, alias)};
    rte_hash_del_key_with_hash(flows->table->index, &whole, nf_signature(flows, digest));
    nf_hint_withdraw(&flows->table->hints[alias], nf_signature(flows, digest), number);
}

static bool resize_list(struct nf_flows *flows, uint32_t capacity)
{
    uint32_t *list = reallocarray(flows->list, capacity, sizeof *list);
    if (!list)
        return false;
    flows->list = list;
    uint64_t *marks = reallocarray(flows->marks, capacity / NF_GROUP, sizeof *marks);
    if (marks)
        flows->marks = marks;
    if (marks || capacity < flows->capacity)
        flows->capacity = capacity;
    return marks;
}

static void stamp(struct nf_flows *flows, struct nf_books *books)
{
    const uint64_t mark = nf_current_mark();
    if (books->mark != mark)
        books->mark = flows->marks[books->place / NF_GROUP] = flows->mark = mark;
}

struct nf_flow *nf_entry_add(struct nf_flows *flows, const struct nf_identity *identity, bool judged)
{
    struct nf_table *table = flows->table;
    if (flows->count == flows->capacity && !resize_list(flows, flows->capacity ? 2 * flows->capacity : SHORTEST_LIST))
        return NULL;
    bool fresh = table->count == table->touched;
    uint32_t number = fresh ? table->touched : table->free;
    struct nf_flow *flow = nf_entry(table, number);
    if (!enter(flows, &identity->key, identity->digest, false, flow))
        return NULL;
    if (fresh)
        table->hints[0].mask = table->hints[1].mask = nf_hints_mask(++table->touched);
    else
        table->free = table->books[number].place;
    nf_hint_give(&table->hints[0], nf_signature(flows, identity->digest), number);

    judged |= !table->type->admits;
    *flow = (struct nf_flow){.key = identity->key, .expires = table->now + 1, .version = 1, .hash = identity->hash};
    memset(nf_flow_value(flow), 0, table->type->size);
    table->books[number] = (struct nf_books){
        .owner = flows, .place = flows->count, .digest = identity->digest, .judged = flows->epoch - !judged};
    stamp(flows, &table->books[number]);
    flows->unjudged += !judged;
    table->unreserved += flows->count >= flows->reserved;
    flows->list[flows->count++] = number;
    table->count++;
    return flow;
}

void nf_entry_end(struct nf_table *table, struct nf_flow *flow)
{
    const uint32_t number = nf_number_of(table, flow);
    struct nf_books *books = &table->books[number];
    struct nf_flows *flows = books->owner;
    if (books->aliased) {
        struct nf_key alias;
        table->type->alias(flow, &alias);
        strike(flows, &alias, nf_digest(&alias), true, number);
    }
    strike(flows, &flow->key, books->digest, false, number);
    if (table->type->forget)
        table->type->forget(table->shard, flows->chain, flow);
    flow->key.version = 0;
    flow->expires = 0;

    uint32_t last = flows->list[--flows->count];
    flows->list[books->place] = last;
    table->books[last].place = books->place;
    if (flows->marks[books->place / NF_GROUP] < table->books[last].mark)
        flows->marks[books->place / NF_GROUP] = table->books[last].mark;
    if (flows->capacity > SHORTEST_LIST && flows->count < flows->capacity / 4)
        resize_list(flows, flows->capacity / 2);
    flows->unjudged -= books->judged != flows->epoch;
    table->unreserved -= flows->count >= flows->reserved;
    table->count--;
    books->place = table->free;
    table->free = number;
}

bool nf_entry_review(struct nf_flows *flows, struct nf_flow *flow)
{
    struct nf_table *table = flows->table;
    bool lives = flow->expires > table->now;
    if (lives && flows->unjudged) {
        struct nf_books *books = nf_books_of(table, flow);
        if (books->judged != flows->epoch) {
            books->judged = flows->epoch;
            flows->unjudged--;
            flow->denied = !table->type->admits(flows->settings, flow);
            lives = !flow->denied || flows->tentative;
        }
    }
    /* An earlier packet of the burst may have ended it. */
    if (!lives && flow->key.version)
        nf_entry_end(table, flow);
    return lives;
}

struct nf_flow *nf_entry_find(struct nf_flows *flows, const struct nf_key *key, uint32_t digest, bool alias)
{
    struct nf_index_key whole = {*key, nf_scope(flows, alias)};
    void *flow;
    if (rte_hash_lookup_with_hash_data(flows->table->index, &whole, nf_signature(flows, digest), &flow) < 0)
        return NULL;
    return nf_entry_review(flows, flow) ? flow : NULL;
}

void nf_flows_expect(const struct nf_flows *flows, const struct nf_flow *const records[], unsigned count)
{
    const struct nf_table *table = flows->table;
    struct nf_index_key keys[2 * NF_EXPECTED];
    const void *pointers[2 * NF_EXPECTED];
    uint32_t signatures[2 * NF_EXPECTED];
    int32_t places[2 * NF_EXPECTED];
    const unsigned total = table->type->alias ? 2 * count : count;
    for (unsigned i = 0; i < total; i++) {
        const bool alias = i >= count;
        const struct nf_flow *record = records[alias ? i - count : i];
        keys[i] = (struct nf_index_key){record->key, nf_scope(flows, alias)};
        if (alias)
            table->type->alias(record, &keys[i].key);
        pointers[i] = &keys[i];
        signatures[i] = nf_signature(flows, nf_digest(&keys[i].key));
        if (!alias)
            __builtin_prefetch(nf_hint_set(&table->hints[0], signatures[i]), 1);
    }
    /* An rte_hash has no other way to prefetch. */
    if (total)
        rte_hash_lookup_with_hash_bulk(table->index, pointers, signatures, total, places);
}

bool nf_entry_claim_alias(struct nf_flows *flows, struct nf_flow *flow)
{
    struct nf_key alias;
    flows->table->type->alias(flow, &alias);
    uint32_t digest = nf_digest(&alias);
    if (nf_entry_find(flows, &alias, digest, true) || !enter(flows, &alias, digest, true, flow))
        return false;
    nf_books_of(flows->table, flow)->aliased = true;
    return true;
}

struct nf_flow *nf_flow_find(const struct nf_context *context, const struct nf_identity *identity)
{
    return nf_entry_find(context->flows, &identity->key, identity->digest, false);
}

struct nf_flow *nf_flow_open(const struct nf_context *context, const struct nf_identity *identity)
{
    struct nf_flows *flows = context->flows;
    if (!identity->key.version || !nf_flows_make_room(flows))
        return NULL;
    /* A packet may still come under settings that have been replaced. */
    return nf_entry_add(flows, identity, !flows->settings || context->settings == flows->settings);
}

bool nf_flow_claim_alias(const struct nf_context *context, struct nf_flow *flow)
{
    return nf_entry_claim_alias(context->flows, flow);
}

void nf_flow_changed(const struct nf_context *context, struct nf_flow *flow)
{
    struct nf_flows *flows = context->flows;
    struct nf_books *books = nf_books_of(flows->table, flow);
    flow->version++;
    stamp(flows, books);
    /* What replaced settings made of it, the new ones have yet to judge. */
    if (context->settings != flows->settings && flows->settings && flows->table->type->admits &&
        books->judged == flows->epoch) {
        books->judged--;
        flows->unjudged++;
    }
}

void nf_flow_close(const struct nf_context *context, struct nf_flow *flow)
{
    if (flow->key.version)
        nf_entry_end(context->flows->table, flow);
}

bool nf_flows_sweep(const struct nf_context *context)
{
    return nf_table_sweep(context->flows->table);
}
