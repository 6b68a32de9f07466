/* What the node and its blocks have counted. */
#include <rte_cycles.h>
#include <rte_mempool.h>

#include "calls.h"
#include "chains.h"
#include "workers.h"

static const char *const node_reasons[NODE_DROPS] = {
    [DROP_UNCLASSIFIED] = "unclassified", [DROP_BAD_NSH] = "bad_nsh",
    [DROP_UNKNOWN_PATH] = "unknown_path", [DROP_RUNT] = "runt",
    [DROP_TOO_LONG] = "too_long",         [DROP_QUEUE_FULL] = "queue_full",
    [DROP_PORT_FULL] = "port_full",       [DROP_PROCESS_DOWN] = "process_down",
};

static json_t *by_reason(const char *const reasons[], const nf_counter counts[], unsigned size)
{
    json_t *drops = json_object();
    for (unsigned i = 0; i < size; i++)
        if (counts[i])
            json_object_set_new(drops, reasons[i] ? reasons[i] : "other", json_integer((json_int_t)counts[i]));
    return drops;
}

static json_int_t count_flows(const struct binding *binding)
{
    json_int_t count = 0;
    EACH_STORE (binding->role->instance, store)
        for (unsigned shard = 0; store->module->flows && shard < store->shard_count; shard++) {
            count += nf_flows_count(binding_lock(binding, store, shard).flows);
            unlock(store, shard);
        }
    return count;
}

static json_t *block_stats(const struct instance *instance, const struct tally tallies[])
{
    json_t *blocks = json_array();
    for (unsigned i = 0; i < instance->unit_count; i++) {
        const struct nf_block *block = instance->units[i].block;
        const struct tally *tally = &tallies[i];
        json_array_append_new(blocks,
                              json_pack("{s:s, s:I, s:I, s:I, s:I, s:o}", "type", block->type, "packets",
                                        (json_int_t)tally->packets, "octets", (json_int_t)tally->octets, "cycles",
                                        (json_int_t)tally->cycles, "alerts", (json_int_t)tally->alerts, "drops",
                                        by_reason(block->reasons, tally->drops, NF_MAX_REASONS)));
    }
    return blocks;
}

static json_t *role_stats(const struct binding *binding)
{
    const struct role *role = binding->role;
    return json_pack("{s:I, s:o}", "flows", count_flows(binding), "blocks", block_stats(role->instance, role->tallies));
}

/* Over every chain that it has had. */
static json_t *instance_stats(const struct instance *instance)
{
    struct tally sums[MAX_BLOCKS] = {0};
    const char *chain;
    json_t *entry;
    for (unsigned i = 0; i < instance->unit_count; i++)
        tally_add(&sums[i], &instance->units[i].of_the_departed);
    json_object_foreach (instance->roles, chain, entry)
        for (unsigned i = 0; i < instance->unit_count; i++)
            tally_add(&sums[i], &((const struct role *)pointer_in(entry))->tallies[i]);
    return json_pack("{s:o}", "blocks", block_stats(instance, sums));
}

static json_t *all_instance_stats(void)
{
    json_t *all = json_object(), *entry;
    const char *name;
    json_object_foreach (instances_live(), name, entry)
        json_object_set_new(all, name, instance_stats(pointer_in(entry)));
    return all;
}

static void add_chain(json_t *all, const char *name)
{
    const struct revision *revision = name ? named(chains_live(), name) : NULL;
    if (!revision)
        return;
    json_t *roles = json_object();
    for (size_t i = 0; i < revision->binding_count; i++)
        json_object_set_new(roles, revision->bindings[i].role->instance->name, role_stats(&revision->bindings[i]));
    json_object_set_new(all, name, roles);
}

static json_t *chain_stats(json_t *wanted)
{
    json_t *all = json_object(), *each;
    const char *name;
    size_t index;
    json_array_foreach (wanted, index, each)
        add_chain(all, json_string_value(each));
    json_t *every = json_is_array(wanted) ? NULL : chains_live();
    json_object_foreach (every, name, each)
        add_chain(all, name);
    return all;
}

json_t *call_stats(json_t *request, struct nf_error *error)
{
    (void)error;
    json_t *each_worker = json_array();
    json_int_t received = 0, sent = 0;
    for (const struct worker *worker = workers; worker < workers + worker_count; worker++) {
        received += (json_int_t)worker->received;
        sent += (json_int_t)worker->sent;
        json_array_append_new(each_worker, json_pack("{s:I, s:I, s:i, s:I}", "busy_cycles",
                                                     (json_int_t)worker->busy_cycles, "cycles", (json_int_t)rte_rdtsc(),
                                                     "tid", worker->tid, "received", (json_int_t)worker->received));
    }
    return json_pack("{s:o, s:o, s:o, s:I, s:I, s:{s:i, s:i}, s:o, s:o}", "instances", all_instance_stats(), "chains",
                     chain_stats(json_object_get(request, "chains")), "drops",
                     by_reason(node_reasons, node_drops, NODE_DROPS), "received", received, "sent", sent, "pool",
                     "size", buffer_pool->size, "free", rte_mempool_avail_count(buffer_pool), "workers", each_worker,
                     "ports", ports_described());
}

json_t *call_report(json_t *request, struct nf_error *error)
{
    const struct binding *binding = binding_asked(request, error);
    if (!binding)
        return NULL;
    const struct instance *instance = binding->role->instance;
    json_t *reports = json_object();
    EACH_STORE (instance, store) {
        if (!store->module->report)
            continue;
        json_t *shards = json_array();
        for (unsigned shard = 0; shard < store->shard_count; shard++) {
            const struct nf_context context = binding_lock(binding, store, shard);
            json_array_append_new(shards, store->module->report(&context));
            unlock(store, shard);
        }
        json_object_set_new(reports, instance->units[store->first_unit].block->type, shards);
    }
    return json_pack("{s:o}", "reports", reports);
}
