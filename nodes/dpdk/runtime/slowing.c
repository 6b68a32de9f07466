/* The `slow` fault: a block sleeps after each burst, so that overload can be tried at rates that anything can send. */
#include <rte_common.h>

#include "calls.h"
#include "instances.h"

#define LONGEST_DAWDLE 250000000L

json_t *call_slow(json_t *request, struct nf_error *error)
{
    const char *name;
    json_int_t block;
    double packet_ns, octet_ns;
    if (!nf_unpack(request, error, "{s:s, s:I, s:F, s:F}", "instance", &name, "block", &block, "packet_ns", &packet_ns,
                   "octet_ns", &octet_ns))
        return NULL;
    struct instance *instance = instance_named(name, error);
    if (!instance)
        return NULL;
    if ((uint64_t)block >= instance->unit_count)
        return nf_refuse(error, "the instance has %u blocks", instance->unit_count);
    struct unit *unit = &instance->units[block];
    unit->packet_ns = (float)packet_ns;
    unit->octet_ns = (float)octet_ns;
    return json_object();
}

void unit_dawdle(const struct unit *unit, unsigned packets, uint64_t octets)
{
    const float asked = RTE_MAX(unit->packet_ns * (float)packets, unit->octet_ns * (float)octets);
    /* A worker that slept for long would be taken to be stuck. */
    nanosleep(&(struct timespec){.tv_nsec = (long)RTE_MIN(asked, (float)LONGEST_DAWDLE)}, NULL);
}
