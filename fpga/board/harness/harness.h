// What a single core's bench and the whole board have in common: a clock, a stream each way, and registers.
#pragma once

#include "streams.h"

// Python reads and writes this in place.
struct State {
    uint64_t cycle, now;
    uint64_t moved; // the last cycle in which a beat went in or out
};

enum Outcome : int { QUIET, EVENT, BUSY };

struct Harness {
    State state{};
    Source source;
    Sink sink;
    std::string given; // what Python was last handed

    explicit Harness(unsigned width) : source{width / 8}, sink{width / 8}
    {
    }
    virtual ~Harness() = default;
    virtual void tick() = 0;
    virtual bool quiet() const = 0;
    virtual bool has_event() const = 0;
    // The value that was read, or -1 if the access failed. Packets flow meanwhile.
    virtual int64_t access(bool write, uint32_t address, uint32_t value) = 0;

    const char *give(std::string &bytes, size_t *size)
    {
        given.swap(bytes);
        bytes.clear();
        *size = given.size();
        return given.data();
    }
};

constexpr unsigned RESET_CYCLES = 8, ACCESS_CYCLES = 1 << 20;
