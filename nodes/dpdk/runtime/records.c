/* Flow records in and out. A shard's lock is held for a slice at a time, so packets keep moving. */
#include "calls.h"
#include "chains.h"
#include "workers.h"

#define PAGE 4096

static const struct store *travelling(const struct binding *binding)
{
    EACH_STORE (binding->role->instance, store)
        if (store->module->flows && store->module->flows->fields)
            return store;
    return NULL;
}

/* Lock a shard, with its table at the present time. */
static struct nf_flows *lock_flows(const struct binding *binding, const struct store *store, unsigned shard,
                                   uint64_t now)
{
    struct nf_flows *flows = binding_lock(binding, store, shard).flows;
    nf_table_age(store->shards[shard].table, shard_advance(&store->shards[shard], now), 0);
    return flows;
}

/* With no ports, time moves only with each shard's own packets. */
static uint64_t present(void)
{
    return port_count ? clock_now() : 0;
}

json_t *call_mark(json_t *request, struct nf_error *error)
{
    (void)request, (void)error;
    return json_pack("{s:I}", "mark", (json_int_t)nf_flows_mark());
}

json_t *call_flows(json_t *request, struct nf_error *error)
{
    const struct binding *binding = binding_asked(request, error);
    if (!binding)
        return NULL;
    const struct store *store = travelling(binding);
    const uint64_t since = (uint64_t)json_integer_value(json_object_get(request, "since")), now = present();
    const json_t *from = json_object_get(request, "cursor");
    unsigned shard = (unsigned)json_integer_value(json_array_get(from, 0));
    uint64_t cursor = (uint64_t)json_integer_value(json_array_get(from, 1));
    if (!store)
        return json_pack("{s:[], s:n}", "attached", "cursor");
    struct nf_page page;
    nf_page_begin(&page, store->module->flows);
    while (shard < store->shard_count && page.count < PAGE) {
        const bool done = nf_flows_export(lock_flows(binding, store, shard, now), since, &cursor, &page);
        unlock(store, shard);
        if (done) {
            shard++;
            cursor = 0;
        }
    }
    json_t *onward = shard < store->shard_count ? json_pack("[iI]", shard, (json_int_t)cursor) : NULL;
    json_t *answer =
        json_pack("{s:[o*], s:o?}", "attached", page.count ? nf_page_bytes(&page) : NULL, "cursor", onward);
    nf_page_close(&page);
    return answer;
}

static bool has_changed(const struct revision *revision, uint64_t since)
{
    bool changed = false;
    for (const struct binding *each = revision->bindings; each < revision->bindings + revision->binding_count; each++) {
        const struct store *store = travelling(each);
        for (unsigned shard = 0; store && !changed && shard < store->shard_count; shard++) {
            changed = nf_flows_changed_since(binding_lock(each, store, shard).flows, since);
            unlock(store, shard);
        }
    }
    return changed;
}

json_t *call_changed(json_t *request, struct nf_error *error)
{
    (void)error;
    const uint64_t since = (uint64_t)json_integer_value(json_object_get(request, "since")), mark = nf_flows_mark();
    json_t *changed = json_array(), *entry;
    const char *name;
    json_object_foreach (chains_live(), name, entry)
        if (has_changed(pointer_in(entry), since))
            json_array_append_new(changed, json_string(name));
    return json_pack("{s:I, s:o}", "mark", (json_int_t)mark, "chains", changed);
}

struct migration {
    const struct binding *binding;
    const struct store *store;
    uint64_t now;
    size_t arriving_count, leaving_count, record_size;
    uint8_t *arriving;
    struct nf_key *leaving;
};

static struct nf_flow *record_at(const struct migration *migration, size_t index)
{
    return (struct nf_flow *)(migration->arriving + index * migration->record_size);
}

static bool read_arriving(struct migration *migration, const struct nf_page *page, struct nf_error *error)
{
    const size_t room = migration->arriving_count + page->count + 1;
    migration->arriving = must(reallocarray(migration->arriving, room, migration->record_size));
    for (size_t i = 0; i < page->count; i++)
        if (!nf_page_record(page, i, record_at(migration, migration->arriving_count++), error))
            return false;
    return true;
}

static bool read_leaving(struct migration *migration, const struct nf_page *page, struct nf_error *error)
{
    const size_t room = migration->leaving_count + page->count + 1;
    migration->leaving = must(reallocarray(migration->leaving, room, sizeof *migration->leaving));
    for (size_t i = 0; i < page->count; i++)
        if (!nf_page_key(page, i, &migration->leaving[migration->leaving_count++], error))
            return false;
    return true;
}

/* The first pages arrive, and the rest leave. */
static bool read_all(struct migration *migration, const json_t *request, struct nf_error *error)
{
    const struct nf_flow_type *type = migration->store->module->flows;
    const json_t *pages = json_object_get(request, "attached");
    const size_t arriving = (size_t)json_integer_value(json_object_get(request, "arriving"));
    migration->record_size = nf_record_size(type);
    bool good = true;
    for (size_t i = 0; good && i < json_array_size(pages); i++) {
        struct nf_page page;
        good = nf_page_open(&page, type, json_array_get(pages, i), error) &&
               (i < arriving ? read_arriving : read_leaving)(migration, &page, error);
        nf_page_close(&page);
    }
    return good;
}

/* Call `act` with each record that belongs to the shard, and give how often it said true. */
static size_t each_arriving(const struct migration *migration, unsigned shard,
                            bool (*act)(struct nf_flows *, const struct nf_flow *))
{
    size_t count = 0;
    for (size_t next = 0; next < migration->arriving_count;) {
        const struct nf_flow *records[NF_EXPECTED];
        unsigned taken = 0;
        for (; next < migration->arriving_count && taken < NF_EXPECTED; next++)
            if (part_of(record_at(migration, next)->hash, migration->store->shard_count) == shard)
                records[taken++] = record_at(migration, next);
        struct nf_flows *flows = lock_flows(migration->binding, migration->store, shard, migration->now);
        nf_flows_expect(flows, records, taken);
        for (unsigned i = 0; i < taken; i++)
            count += act(flows, records[i]);
        unlock(migration->store, shard);
    }
    return count;
}

static size_t each_leaving(const struct migration *migration, unsigned shard,
                           bool (*act)(struct nf_flows *, const struct nf_key *))
{
    size_t count = 0;
    for (size_t i = 0; i < migration->leaving_count; i++) {
        count += act(lock_flows(migration->binding, migration->store, shard, migration->now), &migration->leaving[i]);
        unlock(migration->store, shard);
    }
    return count;
}

static bool adds(struct nf_flows *flows, const struct nf_flow *record)
{
    return nf_flows_weigh(flows, record) == NF_ADDS;
}

static bool fails(struct nf_flows *flows, const struct nf_flow *record)
{
    return !nf_flows_import(flows, record);
}

static bool forget(struct nf_flows *flows, const struct nf_key *key)
{
    nf_flows_forget(flows, key);
    return true;
}

static bool has_room(const struct migration *migration, struct nf_error *error)
{
    for (unsigned shard = 0; shard < migration->store->shard_count; shard++) {
        const size_t room = nf_flows_room(lock_flows(migration->binding, migration->store, shard, migration->now));
        unlock(migration->store, shard);
        if (migration->arriving_count > room &&
            each_arriving(migration, shard, adds) > room + each_leaving(migration, shard, nf_flows_holds))
            return nf_refuse(error, "the flow table of '%.100s' is full", migration->binding->role->instance->name);
    }
    return true;
}

json_t *call_migrate(json_t *request, struct nf_error *error)
{
    struct migration migration = {.binding = binding_asked(request, error), .now = present()};
    if (!migration.binding)
        return NULL;
    size_t lost = 0;
    bool good = true;
    if ((migration.store = travelling(migration.binding))) {
        good = read_all(&migration, request, error) && has_room(&migration, error);
        for (unsigned shard = 0; good && shard < migration.store->shard_count; shard++) {
            each_leaving(&migration, shard, forget);
            /* Only if new flows have taken the room meanwhile. */
            lost += each_arriving(&migration, shard, fails);
        }
    }
    free(migration.arriving);
    free(migration.leaving);
    return good ? json_pack("{s:I}", "lost", (json_int_t)lost) : NULL;
}
