/* A role is one chain's use of one instance: its state and counters, which outlive changes of configuration. */
#ifndef NF_ROLES_H
#define NF_ROLES_H

#include "instances.h"

/* The chain's part of one shard. */
struct seat {
    void *state;
    struct nf_flows *flows;
    bool joined;
};

struct role {
    char *chain;
    struct instance *instance;
    unsigned bindings;
    uint64_t alerts_due[2];         /* by `proven`: when they would be within their rate. Under the alerts' lock */
    struct seat *seats[MAX_BLOCKS]; /* by store, then by shard */
    struct tally tallies[];         /* by unit */
};

/* A block's compiled settings, shared for as long as their text is equal. */
struct prepared {
    const struct nf_module *module;
    json_t *text;
    void *value;
    unsigned users;
};

/* A role with the settings of one configuration. */
struct binding {
    struct role *role;
    const struct binding *before; /* the same role's, until this one has replaced it */
    uint32_t reserved;
    bool tentative;
    struct prepared *settings[MAX_BLOCKS]; /* by unit */
};

static inline const void *settings_of(const struct binding *binding, unsigned unit)
{
    return binding->settings[unit] ? binding->settings[unit]->value : NULL;
}

/* Compile a role's settings. `binding` has `before` and `tentative` set, and must be released whatever comes. */
bool binding_prepare(struct binding *binding, const char *chain, struct instance *instance, json_t *text,
                     struct nf_error *error);

/* Reserve its flows and tell its modules. After a refusal, or to undo it, join `before` again. */
bool binding_join(const struct binding *binding, struct nf_error *error);

/* Its settings judge the flows from now on. With `purge`, those that they deny end before this returns. */
void binding_enforce(const struct binding *binding, bool purge);

/* No packet may be using it. The role goes with its last binding. */
void binding_release(struct binding *binding);

/* Lock one shard of a store, and give what a module sees of it. */
struct nf_context binding_lock(const struct binding *binding, const struct store *store, unsigned shard);

static inline void unlock(const struct store *store, unsigned shard)
{
    pthread_mutex_unlock(&store->shards[shard].lock);
}

static inline struct seat *seats_of(const struct role *role, const struct store *store)
{
    return role->seats[store - role->instance->stores];
}

#endif
