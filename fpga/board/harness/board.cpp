// The shell, with a core in each region that has been loaded.
#include <memory>

#include "harness.h"

namespace
{
// Logic that is being replaced may drive anything. Only the shell's isolation keeps this from the others.
const CoreOutputs GARBAGE{{{~0U}, {~0U, ~0U, ~0U}, 5, true, true}, {~0U}, ~0U, true, true, true};

struct Board : Harness {
    std::unique_ptr<Shell> shell;
    std::unique_ptr<Core> cores[MOST_REGIONS];
    CoreInputs region{};
    ShellInputs in{};
    ShellOutputs out{};

    Board(Shell *model, unsigned width) : Harness(width), shell(model)
    {
        std::fill_n(in.regions, MOST_REGIONS, GARBAGE);
        in.reset = true;
        for (unsigned cycle = 0; cycle < RESET_CYCLES; cycle++) {
            shell->settle(in, out);
            shell->clock();
        }
        in.reset = false;
    }

    void tick() override
    {
        source.offer(in.beat);
        if (in.beat.valid && source.header.time)
            state.now = source.header.time;
        in.now = state.now;
        in.ready = !sink.stalls();
        for (unsigned number = 0; number < MOST_REGIONS; number++)
            if (Core *core = cores[number].get()) {
                shell->drive_region(number, region);
                core->settle(region, in.regions[number]);
                core->clock();
            }
        shell->settle(in, out);
        shell->clock();
        if (in.beat.valid && out.ready) {
            source.taken(in.beat);
            state.moved = state.cycle;
        }
        if (sink.watch(out.beat, in.ready, state.cycle))
            state.moved = state.cycle;
        in.write_address &= !out.took_write_address;
        in.write_value &= !out.took_write_value;
        in.read &= !out.took_read;
        state.cycle++;
    }

    bool quiet() const override
    {
        return source.empty() && shell->idle() && state.cycle > state.moved + 2;
    }

    bool has_event() const override
    {
        return shell->interrupts();
    }

    int64_t access(bool write, uint32_t address, uint32_t value) override
    {
        in.address = 4 * address;
        in.value = value;
        in.write_address = in.write_value = write;
        in.read = !write;
        for (unsigned cycle = 0; cycle < ACCESS_CYCLES; cycle++) {
            tick();
            if (out.done)
                return out.value;
        }
        return -1;
    }
};
} // namespace

NF_EXPORT Harness *nf_new_board(Shell *shell, unsigned width)
{
    return new Board(shell, width);
}

// With no core, the region is left empty.
NF_EXPORT void nf_board_load(Board *board, unsigned region, Core *core)
{
    board->cores[region].reset(core);
    board->in.regions[region] = GARBAGE;
}

// As nf_run, but traffic does not wait for the host: it stops for an event only when that is new.
NF_EXPORT int nf_board_run(Board *board, uint64_t cycles, bool idling)
{
    for (bool known = board->has_event(); cycles && (idling || !board->quiet()); cycles--) {
        board->tick();
        if (board->has_event() && !known)
            break;
    }
    return (board->has_event() ? EVENT : 0) | (board->quiet() ? 0 : BUSY);
}
