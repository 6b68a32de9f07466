/* Which workers run an instance's blocks.
 *
 * A packet that took a block's new worker would overtake those that wait for the old one. So the ports are left alone
 * until the packets that are inside have left, and only then does the placement change. */
#include <unistd.h>

#include "calls.h"
#include "chains.h"

/* Packets in an isolated process may never come back, and must not stop the node for long. */
#define LONGEST_STANDSTILL (NF_SECOND / 5)
#define LONGEST_PAUSE (2 * NF_SECOND)

static bool read_placement(json_t *numbers, struct placement *placement, struct nf_error *error)
{
    if (!json_is_array(numbers) || json_array_size(numbers) > MAX_WORKERS)
        return nf_refuse(error, "a block is placed on a list of up to %d workers", MAX_WORKERS);
    size_t index;
    json_t *number;
    placement->count = 0;
    json_array_foreach (numbers, index, number) {
        if (!json_is_integer(number) || (uint64_t)json_integer_value(number) >= worker_count)
            return nf_refuse(error, "workers are numbered from 0 to %u", worker_count - 1);
        placement->workers[placement->count++] = (uint8_t)json_integer_value(number);
    }
    return true;
}

static unsigned bursts_inside(const struct instance *instance)
{
    unsigned bursts = 0;
    const char *chain;
    json_t *role;
    json_object_foreach (instance->roles, chain, role) {
        const struct revision *revision = named(chains_live(), chain);
        bursts += revision ? revision->held : 0;
    }
    return bursts;
}

static void pause_intake(const struct instance *instance)
{
    intake_paused = true;
    workers_synchronise();
    const uint64_t start = clock_now();
    uint64_t moved = start;
    for (unsigned last = 0, bursts; (bursts = bursts_inside(instance)); last = bursts, usleep(20)) {
        const uint64_t now = clock_now();
        if (bursts != last)
            moved = now;
        if (now - moved > LONGEST_STANDSTILL || now - start > LONGEST_PAUSE)
            return;
    }
}

static void resume_intake(void)
{
    intake_paused = false;
    for (unsigned i = 0; i < worker_count; i++)
        wake(&workers[i]);
}

json_t *call_place(json_t *request, struct nf_error *error)
{
    const char *name;
    json_t *lists;
    if (!nf_unpack(request, error, "{s:s, s:o}", "instance", &name, "workers", &lists))
        return NULL;
    struct instance *instance = instance_named(name, error);
    if (!instance)
        return NULL;
    const unsigned count = instance->unit_count;
    if (json_array_size(lists) != count)
        return nf_refuse(error, "the instance has %u blocks to place", count);
    struct placement wanted[MAX_BLOCKS] = {0}, *old[MAX_BLOCKS];
    for (unsigned i = 0; i < count; i++)
        if (!read_placement(json_array_get(lists, i), &wanted[i], error))
            return NULL;
    if (json_object_size(instance->roles))
        pause_intake(instance);
    for (unsigned i = 0; i < count; i++) {
        struct placement *fresh = wanted[i].count ? memcpy(zeroed(1, sizeof *fresh), &wanted[i], sizeof *fresh) : NULL;
        old[i] = atomic_exchange(&instance->units[i].placement, fresh);
    }
    resume_intake();
    workers_synchronise();
    for (unsigned i = 0; i < count; i++)
        free(old[i]);
    return json_object();
}
