// One core by itself, with the harness where the shell would be.
#include <memory>

#include "harness.h"

namespace
{
struct Bench : Harness {
    std::unique_ptr<Core> core;
    CoreInputs in{};
    CoreOutputs out{};
    std::string events, entries;
    int64_t inside = 0;
    bool takes_events = true;

    Bench(Core *model, unsigned width) : Harness(width), core(model)
    {
        in.reset = true;
        for (unsigned cycle = 0; cycle < RESET_CYCLES; cycle++) {
            core->settle(in, out);
            core->clock();
        }
        in.reset = false;
    }

    void tick() override
    {
        source.offer(in.beat);
        if (in.beat.valid)
            state.now = std::max(state.now, source.header.time);
        in.now = state.now;
        in.ready = !sink.stalls();
        in.event_ready = takes_events && !sink.stalls();
        core->settle(in, out);
        core->clock();
        if (in.beat.valid && out.ready) {
            if (source.first) {
                entries.append(reinterpret_cast<const char *>(&state.cycle), sizeof state.cycle);
                inside++;
            }
            source.taken(in.beat);
            state.moved = state.cycle;
        }
        if (sink.watch(out.beat, in.ready, state.cycle)) {
            inside--;
            state.moved = state.cycle;
        }
        if (out.event_valid && in.event_ready)
            events.append(reinterpret_cast<const char *>(out.event), sizeof out.event);
        state.cycle++;
    }

    bool quiet() const override
    {
        return source.empty() && inside <= 0 && !(takes_events && out.event_valid);
    }

    bool has_event() const override
    {
        return !events.empty();
    }

    int64_t access(bool write, uint32_t address, uint32_t value) override
    {
        in.address = address & 0xFFFF;
        in.value = value;
        (write ? in.write : in.read) = true;
        for (unsigned cycle = 0; cycle < ACCESS_CYCLES; cycle++) {
            tick();
            in.write = in.read = false;
            if (out.done)
                return out.value;
        }
        return -1;
    }
};
} // namespace

NF_EXPORT Harness *nf_new_bench(Core *core, unsigned width)
{
    return new Bench(core, width);
}

NF_EXPORT const char *nf_bench_events(Bench *bench, size_t *size)
{
    return bench->give(bench->events, size);
}

// The cycle in which each packet's first beat went in.
NF_EXPORT const char *nf_bench_entries(Bench *bench, size_t *size)
{
    return bench->give(bench->entries, size);
}

NF_EXPORT void nf_bench_take_events(Bench *bench, bool takes)
{
    bench->takes_events = takes;
}

NF_EXPORT bool nf_bench_ready(Bench *bench)
{
    return bench->out.ready;
}
