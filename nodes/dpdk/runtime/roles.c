#include "roles.h"

#define EACH_SHARD(role, store, shard)                                                                                 \
    EACH_STORE ((role)->instance, store)                                                                               \
        for (unsigned(shard) = 0; (shard) < (store)->shard_count; (shard)++)

struct nf_context binding_lock(const struct binding *binding, const struct store *store, unsigned shard)
{
    const struct seat *seat = &seats_of(binding->role, store)[shard];
    pthread_mutex_lock(&store->shards[shard].lock);
    return (struct nf_context){.settings = settings_of(binding, store->first_unit),
                               .shard = store->shards[shard].state,
                               .chain = seat->state,
                               .flows = seat->flows};
}

static struct role *new_role(const char *chain, struct instance *instance)
{
    struct role *role = zeroed(1, sizeof *role + instance->unit_count * sizeof(struct tally));
    role->chain = must(strdup(chain));
    role->instance = instance;
    enter_name(&instance->roles, chain, role);
    for (unsigned i = 0; i < instance->store_count; i++)
        role->seats[i] = zeroed(instance->stores[i].shard_count, sizeof(struct seat));
    EACH_SHARD (role, store, shard) {
        struct seat *seat = &seats_of(role, store)[shard];
        seat->state = zeroed(1, store->module->chain_size);
        if (store->module->flows) {
            pthread_mutex_lock(&store->shards[shard].lock);
            seat->flows = must(nf_flows_join(store->shards[shard].table, seat->state));
            unlock(store, shard);
        }
    }
    return role;
}

static void end_role(const struct binding *binding)
{
    struct role *role = binding->role;
    EACH_SHARD (role, store, shard) {
        struct seat *seat = &seats_of(role, store)[shard];
        for (bool done = false; !done; unlock(store, shard)) {
            struct nf_context context = binding_lock(binding, store, shard);
            done = !context.flows || nf_flows_leave(context.flows);
            context.settings = NULL;
            context.flows = NULL;
            if (done && seat->joined && store->module->leave)
                store->module->leave(&context);
        }
        free(seat->state);
    }
    for (unsigned i = 0; i < role->instance->store_count; i++)
        free(role->seats[i]);
    for (unsigned i = 0; i < role->instance->unit_count; i++)
        tally_add(&role->instance->units[i].of_the_departed, &role->tallies[i]);
    json_object_del(role->instance->roles, role->chain);
    free(role->chain);
    free(role);
}

static struct prepared *equal_settings(const struct binding *binding, const struct nf_module *module, json_t *text)
{
    for (unsigned i = 0; binding && i < MAX_BLOCKS; i++) {
        struct prepared *known = binding->settings[i];
        if (known && known->module == module && json_equal(known->text, text))
            return known;
    }
    return NULL;
}

static bool prepare_unit(struct binding *binding, unsigned unit, json_t *text, struct nf_error *error)
{
    const struct nf_block *block = binding->role->instance->units[unit].block;
    const struct nf_module *module = block->module;
    if (!module || !module->prepare)
        return true;
    struct prepared *prepared = equal_settings(binding, module, text);
    if (!prepared && !(prepared = equal_settings(binding->before, module, text))) {
        struct nf_error cause = {"its settings were refused"};
        void *value = module->prepare(text, &cause);
        if (!value)
            return nf_refuse(error, "%s: %s", block->type, cause.text);
        prepared = zeroed(1, sizeof *prepared);
        *prepared = (struct prepared){.module = module, .text = json_incref(text), .value = value};
    }
    prepared->users++;
    binding->settings[unit] = prepared;
    return true;
}

bool binding_prepare(struct binding *binding, const char *chain, struct instance *instance, json_t *text,
                     struct nf_error *error)
{
    binding->role = binding->before ? binding->before->role : new_role(chain, instance);
    binding->role->bindings++;
    json_int_t reserved = 0;
    json_t *settings;
    if (!nf_unpack(text, error, "{s?I, s:o}", "flows", &reserved, "settings", &settings))
        return false;
    if ((uint64_t)reserved > UINT32_MAX)
        return nf_refuse(error, "%lld flows cannot be reserved", reserved);
    if (json_array_size(settings) != instance->unit_count)
        return nf_refuse(error, "the instance '%.100s' needs settings for %u blocks", instance->name,
                         instance->unit_count);
    binding->reserved = (uint32_t)reserved;
    for (unsigned i = 0; i < instance->unit_count; i++)
        if (!prepare_unit(binding, i, json_array_get(settings, i), error))
            return false;
    return true;
}

bool binding_join(const struct binding *binding, struct nf_error *error)
{
    EACH_SHARD (binding->role, store, shard) {
        const struct nf_context context = binding_lock(binding, store, shard);
        uint32_t share = (uint32_t)(((uint64_t)binding->reserved + store->shard_count - 1) / store->shard_count);
        bool joined = !context.flows || nf_flows_reserve(context.flows, share) ||
                      nf_refuse(error, "the flow table of '%.100s' has no room to reserve %u entries",
                                binding->role->instance->name, binding->reserved);
        joined = joined && (!store->module->join || store->module->join(&context, error));
        seats_of(binding->role, store)[shard].joined |= joined;
        unlock(store, shard);
        if (!joined)
            return false;
    }
    return true;
}

void binding_enforce(const struct binding *binding, bool purge)
{
    EACH_SHARD (binding->role, store, shard) {
        if (!store->module->flows)
            continue;
        const struct nf_context context = binding_lock(binding, store, shard);
        nf_flows_judge_by(context.flows, context.settings, binding->tentative);
        unlock(store, shard);
        uint64_t cursor = 0;
        for (bool done = !purge; !done; unlock(store, shard))
            done = nf_flows_purge(binding_lock(binding, store, shard).flows, &cursor);
    }
}

void binding_release(struct binding *binding)
{
    if (binding->role && !--binding->role->bindings)
        end_role(binding);
    for (unsigned i = 0; i < MAX_BLOCKS; i++) {
        struct prepared *prepared = binding->settings[i];
        if (!prepared || --prepared->users)
            continue;
        if (prepared->module->release)
            prepared->module->release(prepared->value);
        json_decref(prepared->text);
        free(prepared);
    }
}
