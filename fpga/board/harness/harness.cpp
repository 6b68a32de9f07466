// The calls that bench and board share.
#include "harness.h"

NF_EXPORT State *nf_state(Harness *harness)
{
    return &harness->state;
}

NF_EXPORT void nf_free(Harness *harness)
{
    delete harness;
}

NF_EXPORT void nf_stall(Harness *harness, double in, double out, unsigned seed)
{
    harness->source.stalls = {std::minstd_rand(2 * seed + 1), in};
    harness->sink.stalls = {std::minstd_rand(2 * seed + 12346), out};
}

NF_EXPORT void nf_push(Harness *harness, const char *packets, size_t size)
{
    harness->source.push(packets, size);
}

NF_EXPORT size_t nf_waiting(Harness *harness)
{
    return harness->source.waiting.size() - harness->source.next;
}

NF_EXPORT const char *nf_pull(Harness *harness, size_t *size)
{
    return harness->give(harness->sink.packets, size);
}

// At most so many cycles: fewer if an event waits or, unless it is `idling`, once no packet is left.
NF_EXPORT int nf_run(Harness *harness, uint64_t cycles, bool idling)
{
    for (; !harness->has_event(); harness->tick()) {
        if (!idling && harness->quiet())
            return QUIET;
        if (!cycles--)
            return BUSY;
    }
    return EVENT;
}

NF_EXPORT int64_t nf_access(Harness *harness, bool write, uint32_t address, uint32_t value)
{
    return harness->access(write, address, value);
}
