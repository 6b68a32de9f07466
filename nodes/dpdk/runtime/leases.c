/* The agent's side of a NAT's leased ports: the calls behind nodes/server/leases.py. Bytes travel in hex. */
#include <stdio.h>

#include <rte_common.h>

#include "blocks/stateful/leases.h"
#include "calls.h"
#include "chains.h"
#include "flows/entries.h"
#include "hex.h"
#include "workers.h"

#define PAGE 4096

/* A lessee that the agent knows by name. */
struct lessee_seat {
    struct nf_lessee *lessee;
    pthread_mutex_t *lock;
};

static json_t *seats;

/* A lessee whose chain has left is the control thread's alone, and its shard may be gone. */
static pthread_mutex_t *lock_of(const struct lessee_seat *seat)
{
    static pthread_mutex_t unshared = PTHREAD_MUTEX_INITIALIZER;
    return seat->lessee->chain ? seat->lock : &unshared;
}

static struct lessee_seat *seat_asked(json_t *request, struct nf_error *error)
{
    const char *name;
    if (!nf_unpack(request, error, "{s:s}", "seat", &name))
        return NULL;
    struct lessee_seat *seat = named(seats, name);
    return seat ? seat : nf_refuse(error, "there is no seat '%.100s'", name);
}

json_t *call_lease_ports(json_t *request, struct nf_error *error)
{
    (void)request, (void)error;
    nf_ports_lease();
    return json_object();
}

/* A name for each shard of a chain's NAT. It stays the same until the seat is closed. */
json_t *call_port_seats(json_t *request, struct nf_error *error)
{
    const struct binding *binding = binding_asked(request, error);
    if (!binding)
        return NULL;
    json_t *names = json_array();
    // NOLINTBEGIN(clang-analyzer-unix.Malloc): each seat is kept under its name
    EACH_STORE (binding->role->instance, store)
        for (unsigned shard = 0; store->module->join == nf_lessee_join && shard < store->shard_count; shard++) {
            struct nf_lessee *lessee = nf_lessee_of(seats_of(binding->role, store)[shard].state);
            if (!lessee)
                continue;
            char name[32];
            snprintf(name, sizeof name, "%p", (void *)lessee);
            json_array_append_new(names, json_string(name));
            if (!lessee->seated) {
                struct lessee_seat *seat = zeroed(1, sizeof *seat);
                *seat = (struct lessee_seat){lessee, &store->shards[shard].lock};
                lessee->seated = true;
                enter_name(&seats, name, seat);
            }
        }
    return json_pack("{s:o}", "seats", names);
    // NOLINTEND(clang-analyzer-unix.Malloc)
}

static void close_seat(struct lessee_seat *seat)
{
    seat->lessee->seated = false;
    if (!seat->lessee->chain)
        nf_lessee_free(seat->lessee);
    free(seat);
}

json_t *call_port_close(json_t *request, struct nf_error *error)
{
    struct lessee_seat *seat = seat_asked(request, error);
    if (!seat)
        return NULL;
    close_seat(seat);
    json_object_del(seats, json_string_value(json_object_get(request, "seat")));
    return json_object();
}

void leases_clear(void)
{
    const char *name;
    json_t *entry;
    json_object_foreach (seats, name, entry)
        close_seat(pointer_in(entry));
    json_object_clear(seats);
}

static json_t *news_of(const struct lessee_seat *seat)
{
    static struct nf_mapping told[NF_MOST_TOLD];
    struct nf_lessee *lessee = seat->lessee;
    json_t *wanting = json_array();
    pthread_mutex_lock(lock_of(seat));
    for (struct nf_lease *lease; (lease = lessee->wanting); lease->wanting = false) {
        json_array_append_new(wanting, json_pack("[Ii]", (json_int_t)ntohl(lease->address), lease->proto));
        lessee->wanting = lease->next_wanting;
    }
    const json_int_t bound = (json_int_t)lessee->bound, refused = (json_int_t)lessee->refused;
    const size_t size = lessee->told_count * sizeof *told;
    if (size)
        memcpy(told, lessee->told, size);
    lessee->bound = lessee->refused = lessee->told_count = 0;
    lessee->stirred = false;
    pthread_mutex_unlock(lock_of(seat));
    return json_pack("[ooII]", wanting, to_hex(told, size), bound, refused);
}

json_t *call_port_news(json_t *request, struct nf_error *error)
{
    (void)request, (void)error;
    json_t *news = json_object(), *entry;
    const char *name;
    json_object_foreach (seats, name, entry) {
        const struct lessee_seat *seat = pointer_in(entry);
        if (seat->lessee->stirred)
            json_object_set_new(news, name, news_of(seat));
    }
    return news;
}

/* It gives what the lease had before, unless only this call has changed it since it last did. */
json_t *call_port_swap(json_t *request, struct nf_error *error)
{
    const struct lessee_seat *seat = seat_asked(request, error);
    json_int_t address, until = -1;
    int proto;
    json_t *granted = NULL, *revoked = NULL;
    if (!seat || !nf_unpack(request, error, "{s:I, s:i, s?o, s?o, s?I}", "address", &address, "proto", &proto, "grant",
                            &granted, "revoke", &revoked, "until", &until))
        return NULL;
    byte_set grant[256] = {0}, revoke[256] = {0}, held[256] = {0}, spent[256];
    from_hex(granted, grant, sizeof grant);
    from_hex(revoked, revoke, sizeof revoke);

    struct nf_lessee *lessee = seat->lessee;
    pthread_mutex_lock(lock_of(seat));
    struct nf_lease *lease = must(nf_lease_for(lessee, htonl((uint32_t)address), (uint8_t)proto));
    const struct nf_barred *taken =
        lessee->chain ? nf_ports_held(lessee->shard, lessee->chain, lease->address, lease->proto) : NULL;
    const bool changed = lease->changed;
    if (taken)
        memcpy(held, taken->rows, sizeof held);
    memcpy(spent, lease->spent.rows, sizeof spent);
    if (granted || revoked)
        nf_lease_change(lease, held, grant, revoke);
    lease->until = until < 0 ? lease->until : (uint64_t)until;
    lease->changed = false;
    pthread_mutex_unlock(lock_of(seat));
    return changed ? json_pack("{s:o, s:o}", "held", to_hex(held, sizeof held), "spent", to_hex(spent, sizeof spent))
                   : json_object();
}

json_t *call_port_tell(json_t *request, struct nf_error *error)
{
    const struct lessee_seat *seat = seat_asked(request, error);
    if (!seat)
        return NULL;
    struct nf_mapping *old = seat->lessee->told;
    if (json_is_true(json_object_get(request, "telling")) == !old) {
        struct nf_mapping *fresh = old ? NULL : zeroed(NF_MOST_TOLD, sizeof *fresh);
        pthread_mutex_lock(lock_of(seat));
        seat->lessee->told = fresh;
        seat->lessee->told_count = 0;
        pthread_mutex_unlock(lock_of(seat));
        free(old);
    }
    return json_object();
}

/* Down the chain's list of flows, as flows/walks.c goes. The cursor is the number of places still to visit. */
json_t *call_port_mappings(json_t *request, struct nf_error *error)
{
    static struct nf_mapping page[PAGE];
    const struct lessee_seat *seat = seat_asked(request, error);
    if (!seat)
        return NULL;
    const struct nf_flows *flows = seat->lessee->flows;
    const uint64_t cursor = (uint64_t)json_integer_value(json_object_get(request, "cursor"));
    uint64_t place = !seat->lessee->chain ? 0 : cursor ? cursor : UINT64_MAX;
    size_t count = 0;
    for (unsigned slices = PAGE / NF_SLICE; slices && place; slices--) {
        pthread_mutex_lock(seat->lock);
        place = RTE_MIN(place, (uint64_t)flows->count);
        for (unsigned left = NF_SLICE; left && place; left--)
            count += nf_mapping_of(nf_entry(flows->table, flows->list[--place]), &page[count]);
        pthread_mutex_unlock(seat->lock);
    }
    return json_pack("{s:o, s:I}", "mappings", to_hex(page, count * sizeof *page), "cursor", (json_int_t)place);
}

json_t *call_port_hint(json_t *request, struct nf_error *error)
{
    const struct lessee_seat *seat = seat_asked(request, error);
    json_t *text;
    json_int_t until;
    if (!seat || !nf_unpack(request, error, "{s:o, s:I}", "mappings", &text, "until", &until))
        return NULL;
    const size_t count = json_string_length(text) / 2 / sizeof(struct nf_mapping);
    struct nf_mapping *mappings = zeroed(count, sizeof *mappings);
    from_hex(text, mappings, count * sizeof *mappings);
    nf_mapping_hints_add(&seat->lessee->hints, lock_of(seat), mappings, count, clock_now(), (uint64_t)until);
    free(mappings);
    return json_object();
}
