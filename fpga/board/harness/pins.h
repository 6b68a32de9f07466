// A region's boundary as plain values, wide enough for any parameters. Models and harness are compiled apart.
#pragma once

#include <cstdint>

#define NF_EXPORT extern "C" __attribute__((visibility("default")))

struct Beat {
    uint32_t data[16];
    uint32_t user[8];
    uint64_t keep;
    bool valid, last;
};

struct CoreInputs {
    Beat beat;
    uint64_t now;
    uint32_t address, value;
    bool reset, ready, write, read, event_ready;
};

struct CoreOutputs {
    Beat beat;
    uint32_t event[8];
    uint32_t value;
    bool ready, done, event_valid;
};

// A cycle is `settle`, with the clock low, and then `clock`.
template <class Inputs, class Outputs> struct Model {
    virtual ~Model() = default;
    virtual void settle(const Inputs &inputs, Outputs &outputs) = 0;
    virtual void clock() = 0;
};

using Core = Model<CoreInputs, CoreOutputs>;

constexpr unsigned MOST_REGIONS = 8;

// The shell's ports. Its register bus is AXI-Lite, on which the harness always takes an answer at once.
struct ShellInputs {
    Beat beat;
    uint64_t now;
    uint32_t address, value;
    bool reset, ready, write_address, write_value, read;
    CoreOutputs regions[MOST_REGIONS];
};

struct ShellOutputs {
    Beat beat;
    uint32_t value;
    bool ready, took_write_address, took_write_value, took_read, done;
};

struct Shell : Model<ShellInputs, ShellOutputs> {
    // These come from flip-flops, so they are known before the cycle's inputs are.
    virtual void drive_region(unsigned region, CoreInputs &inputs) const = 0;
    virtual bool idle() const = 0;
    virtual bool interrupts() const = 0;
};
