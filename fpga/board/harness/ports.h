// Between plain values and a Verilated model's ports, whose types depend on their widths.
#pragma once

#include <cstring>

#include "verilated.h"

#include "pins.h"

// Whatever has no reset starts as noise, so that nothing can rely on it. The noise is the same each time.
inline VerilatedContext *noisy_context()
{
    VerilatedContext *context = Verilated::defaultContextp();
    if (context->threads() != 1)
        context->threads(1);
    context->randReset(2);
    context->randSeed(1);
    return context;
}

template <class Port, class Value> void drive(Port &port, const Value &value)
{
    static_assert(sizeof port <= sizeof value, "a port is wider than the harness");
    std::memcpy(static_cast<void *>(&port), &value, sizeof port);
}

template <class Value, class Port> void sample(Value &value, const Port &port)
{
    static_assert(sizeof port <= sizeof value, "a port is wider than the harness");
    std::memcpy(&value, &port, sizeof port);
}
