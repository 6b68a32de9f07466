/* The records of a few flows, at a cost that does not grow with the table. */
#include <nfweave/settings.h>

#include "calls.h"
#include "chains.h"
#include "flows/finding.h"

static bool add_page(const struct binding *binding, const struct store *store, json_t *keys, json_t *pages,
                     struct nf_error *error)
{
    struct nf_page page;
    struct nf_key key;
    bool good = true;
    nf_page_begin(&page, store->module->flows);
    for (size_t i = 0; i < json_array_size(keys) && (good = nf_read_key(json_array_get(keys, i), &key, error)); i++)
        for (unsigned shard = 0; shard < store->shard_count; shard++) {
            nf_flows_describe(binding_lock(binding, store, shard).flows, &key, &page);
            unlock(store, shard);
        }
    json_array_append_new(pages, nf_page_bytes(&page));
    nf_page_close(&page);
    return good;
}

json_t *call_find(json_t *request, struct nf_error *error)
{
    const struct binding *binding = binding_asked(request, error);
    if (!binding)
        return NULL;
    json_t *pages = json_array();
    EACH_STORE (binding->role->instance, store)
        if (store->module->flows && store->module->flows->fields &&
            !add_page(binding, store, json_object_get(request, "keys"), pages, error)) {
            json_decref(pages);
            return NULL;
        }
    return json_pack("{s:o}", "attached", pages);
}
