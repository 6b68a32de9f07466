#include "instances.h"

#include "calls.h"
#include "registry.h"
#include "workers.h"

#define MOST_FLOWS (1 << 26)
#define AGEING_PERIOD (NF_SECOND / 1000)
#define AGEING_EFFORT 256
#define IDLE_AGEING_ROUNDS 64

static json_t *instances;

struct instance *instance_named(const char *name, struct nf_error *error)
{
    struct instance *instance = named(instances, name);
    return instance ? instance : nf_refuse(error, "there is no instance '%.100s'", name);
}

json_t *instances_live(void)
{
    return instances;
}

void tally_add(struct tally *sum, const struct tally *more)
{
    add_to(&sum->packets, more->packets);
    add_to(&sum->octets, more->octets);
    add_to(&sum->cycles, more->cycles);
    add_to(&sum->alerts, more->alerts);
    for (unsigned i = 0; i < NF_MAX_REASONS; i++)
        if (more->drops[i])
            add_to(&sum->drops[i], more->drops[i]);
}

static void close_store(struct store *store)
{
    for (unsigned i = 0; i < store->shard_count; i++) {
        struct shard *shard = &store->shards[i];
        if (shard->table)
            nf_table_close(shard->table);
        if (shard->state && store->module->close)
            store->module->close(shard->state);
        pthread_mutex_destroy(&shard->lock);
    }
    free(store->shards);
}

static bool open_store(struct store *store, struct nf_sizes sizes, struct nf_error *error)
{
    const struct nf_module *module = store->module;
    if (!module->by_flow)
        sizes.shards = 1;
    /* Flows never fall evenly on shards. */
    if (sizes.shards > 1)
        sizes.flows = (sizes.flows + sizes.flows / 4) / sizes.shards + 1;
    store->shards = must(aligned_alloc(_Alignof(struct shard), sizes.shards * sizeof(struct shard)));
    for (sizes.shard = 0; sizes.shard < sizes.shards; sizes.shard++) {
        struct shard *shard = &store->shards[store->shard_count++];
        *shard = (struct shard){.lock = PTHREAD_ADAPTIVE_MUTEX_INITIALIZER_NP};
        if (module->open && !(shard->state = module->open(&sizes, error)))
            return false;
        if (module->flows && !(shard->table = nf_table_open(module->flows, &sizes, shard->state, error)))
            return false;
    }
    return true;
}

static void free_instance(struct instance *instance)
{
    for (unsigned i = 0; i < instance->store_count; i++)
        close_store(&instance->stores[i]);
    for (unsigned i = 0; i < instance->unit_count; i++)
        free(instance->units[i].placement);
    json_decref(instance->roles);
    free(instance->name);
    free(instance);
}

static bool add_unit(struct instance *instance, const char *type, struct nf_sizes sizes, struct nf_error *error)
{
    const struct nf_block *block = type ? block_named(type) : NULL;
    if (!block)
        return nf_refuse(error, "the node has no block '%.100s'", type ? type : "");
    struct unit *unit = &instance->units[instance->unit_count++];
    unit->block = block;
    if (!keeps_state(block->module))
        return true;
    for (unsigned i = 0; i < instance->store_count; i++)
        if (instance->stores[i].module == block->module) {
            unit->store = &instance->stores[i];
            return true;
        }
    unit->store = &instance->stores[instance->store_count++];
    *unit->store = (struct store){.module = block->module, .first_unit = instance->unit_count - 1};
    return open_store(unit->store, sizes, error);
}

json_t *call_deploy(json_t *request, struct nf_error *error)
{
    const char *name;
    json_t *blocks, *type;
    json_int_t flows, shards = 1, near = 0;
    if (!nf_unpack(request, error, "{s:s, s:o, s:I, s?I, s?I}", "instance", &name, "blocks", &blocks, "max_flows",
                   &flows, "shards", &shards, "near", &near))
        return NULL;
    if (named(instances, name))
        return nf_refuse(error, "there is an instance '%.100s' already", name);
    if (json_array_size(blocks) > MAX_BLOCKS || flows < 1 || flows > MOST_FLOWS || shards < 1 || shards > MAX_SHARDS)
        return nf_refuse(error, "an instance has up to %d blocks, 1 to %d flows and 1 to %d shards", MAX_BLOCKS,
                         MOST_FLOWS, MAX_SHARDS);
    if ((uint64_t)near >= worker_count)
        return nf_refuse(error, "there is no worker %lld", near);

    struct instance *instance = zeroed(1, sizeof *instance);
    instance->name = must(strdup(name));
    struct nf_sizes sizes = {.shards = (unsigned)shards, .flows = (uint32_t)flows, .numa = workers[near].heap};
    size_t index;
    json_array_foreach (blocks, index, type)
        if (!add_unit(instance, json_string_value(type), sizes, error)) {
            free_instance(instance);
            return NULL;
        }
    enter_name(&instances, name, instance);
    return json_object(); // NOLINT(clang-analyzer-unix.Malloc): it is kept under its name
}

json_t *call_destruct(json_t *request, struct nf_error *error)
{
    const char *name;
    if (!nf_unpack(request, error, "{s:s}", "instance", &name))
        return NULL;
    struct instance *instance = named(instances, name);
    if (instance && json_object_size(instance->roles))
        return nf_refuse(error, "the instance '%.100s' still serves a chain", name);
    if (instance)
        free_instance(instance);
    json_object_del(instances, name);
    return json_object();
}

uint64_t shard_advance(struct shard *shard, uint64_t now)
{
    if (now > shard->now)
        shard->now = now;
    if (shard->table && shard->now - shard->aged >= AGEING_PERIOD) {
        shard->aged = shard->now;
        nf_table_age(shard->table, shard->now, AGEING_EFFORT);
    }
    return shard->now;
}

static void age_store(const struct store *store, uint64_t now)
{
    for (unsigned i = 0; store->module->flows && i < store->shard_count; i++) {
        struct shard *shard = &store->shards[i];
        for (unsigned round = 0; round < IDLE_AGEING_ROUNDS && !pthread_mutex_trylock(&shard->lock); round++) {
            nf_table_age(shard->table, shard_advance(shard, now), AGEING_EFFORT);
            pthread_mutex_unlock(&shard->lock);
        }
    }
}

void instances_age(uint64_t now)
{
    const char *name;
    json_t *entry;
    json_object_foreach (instances, name, entry) {
        const struct instance *instance = pointer_in(entry);
        for (unsigned i = 0; i < instance->store_count; i++)
            age_store(&instance->stores[i], now);
    }
}

void instances_clear(void)
{
    const char *name;
    json_t *entry;
    json_object_foreach (instances, name, entry)
        free_instance(pointer_in(entry));
    json_object_clear(instances);
}
