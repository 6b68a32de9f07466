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
