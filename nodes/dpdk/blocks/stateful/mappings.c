/* Open addressing, with nothing ever removed: a table that is half used is built anew from the hints still in force. */
#include <stdlib.h>

#include "blocks/headers/headers.h"
#include "blocks/stateful/mappings.h"

#define LEAST_PLACES 1024U
#define MOST_PLACES (1U << 21)
#define PROBES 32
#define SLICE 128

/* The endpoint's place, or the empty one that it would take. NULL if it has neither. */
static struct nf_mapping_hint *place_of(const struct nf_mapping_hints *hints, uint32_t inside, uint16_t port,
                                        uint8_t proto)
{
    uint32_t at = nf_digest(&(struct nf_key){.src = {inside}, .src_port = port, .proto = proto, .version = 4});
    for (unsigned probe = 0; probe < PROBES; probe++) {
        struct nf_mapping_hint *hint = &hints->places[(at += probe) & (hints->size - 1)];
        const struct nf_mapping *mapping = &hint->mapping;
        if (!hint->until || (mapping->inside == inside && mapping->inside_port == port && mapping->proto == proto))
            return hint;
    }
    return NULL;
}

bool nf_hinted(const struct nf_mapping_hints *hints, const struct nf_key *key, uint64_t now, struct nf_binding *binding)
{
    const struct nf_mapping_hint *hint = hints->size ? place_of(hints, key->src[0], key->src_port, key->proto) : NULL;
    if (!hint || hint->until * NF_SECOND <= now)
        return false;
    binding->address = hint->mapping.address;
    binding->port = hint->mapping.port;
    return true;
}

static void enter(struct nf_mapping_hints *hints, const struct nf_mapping *mapping, uint32_t until)
{
    struct nf_mapping_hint *hint = place_of(hints, mapping->inside, mapping->inside_port, mapping->proto);
    if (hint && (hint->until || hints->used < hints->size / 2)) {
        hints->used += !hint->until;
        *hint = (struct nf_mapping_hint){*mapping, until};
    }
}

static void rebuild(struct nf_mapping_hints *hints, pthread_mutex_t *lock, size_t more, uint32_t now)
{
    struct nf_mapping_hints fresh = {.size = LEAST_PLACES, .rebuilt = now}, old = *hints;
    for (uint32_t i = 0; i < old.size; i++)
        more += old.places[i].until > now;
    while (fresh.size < MOST_PLACES && fresh.size < 3 * more)
        fresh.size *= 2;
    if (!(fresh.places = calloc(fresh.size, sizeof *fresh.places)))
        return;
    for (uint32_t i = 0; i < old.size; i++)
        if (old.places[i].until > now)
            enter(&fresh, &old.places[i].mapping, old.places[i].until);
    pthread_mutex_lock(lock);
    *hints = fresh;
    pthread_mutex_unlock(lock);
    free(old.places);
}

void nf_mapping_hints_add(struct nf_mapping_hints *hints, pthread_mutex_t *lock, const struct nf_mapping *mappings,
                          size_t count, uint64_t now, uint64_t until)
{
    const uint32_t second = (uint32_t)(now / NF_SECOND), last = (uint32_t)(until / NF_SECOND);
    if (hints->used + count > hints->size / 2 && (hints->size < MOST_PLACES || second - hints->rebuilt > 10))
        rebuild(hints, lock, count, second);
    for (size_t i = 0; hints->size && last > second && i < count; pthread_mutex_unlock(lock)) {
        pthread_mutex_lock(lock);
        for (unsigned left = SLICE; left && i < count; left--)
            enter(hints, &mappings[i++], last);
    }
}
