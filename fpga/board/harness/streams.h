// Packets to beats and back. Python gives and takes them as a Header and a frame, back to back.
#pragma once

#include <algorithm>
#include <cstring>
#include <random>
#include <string>

#include "pins.h"

struct Header {
    uint64_t time;  // going in: microseconds. Coming out: the cycle of its last beat
    uint64_t cycle; // going in: idle cycles before it. Coming out: the cycle of its first beat
    uint32_t user[8];
    uint32_t length;
    uint32_t faults; // coming out: how its beats broke the rules of AXI-Stream
};

enum Fault : uint32_t { WRONG_KEEP = 1, UNSTABLE = 2 };

struct Stalls {
    std::minstd_rand random;
    double share = 0;

    bool operator()()
    {
        return share > 0 && random() < share * std::minstd_rand::max();
    }
};

inline uint64_t keep_of(unsigned bytes)
{
    return bytes < 64 ? (uint64_t{1} << bytes) - 1 : ~uint64_t{0};
}

struct Source {
    unsigned lanes;
    Stalls stalls;
    std::string waiting;
    size_t next = 0;
    Header header{};
    uint32_t left = 0; // bytes of the packet that have not been taken
    bool first = false;

    bool empty() const
    {
        return next == waiting.size();
    }

    void push(const char *packets, size_t size)
    {
        waiting.erase(0, next).append(packets, size);
        next = 0;
    }

    // Fills `beat` unless it still holds one. The lanes that it does not keep hold stale bytes, as on a real bus.
    void offer(Beat &beat)
    {
        if (beat.valid || empty())
            return;
        if (!left) {
            std::memcpy(&header, &waiting[next], sizeof header);
            next += sizeof header;
            left = header.length;
            first = true;
        }
        if (header.cycle) {
            header.cycle--;
        } else if (!stalls()) {
            unsigned bytes = std::min(left, lanes);
            std::memcpy(beat.data, &waiting[next], bytes);
            for (unsigned word = 0; word < 8; word++)
                beat.user[word] = first ? header.user[word] : 0;
            beat.keep = keep_of(bytes);
            beat.last = left <= lanes;
            beat.valid = true;
        }
    }

    void taken(Beat &beat)
    {
        unsigned bytes = std::min(left, lanes);
        next += bytes;
        left -= bytes;
        first = beat.valid = false;
    }
};

struct Sink {
    unsigned lanes;
    Stalls stalls;
    std::string packets, frame;
    Header header{};
    Beat held{};

    // Says whether the beat ended a packet.
    bool watch(const Beat &beat, bool ready, uint64_t cycle)
    {
        if (held.valid && !same(held, beat))
            header.faults |= UNSTABLE;
        held.valid = false;
        if (beat.valid && !ready)
            held = beat;
        if (!beat.valid || !ready)
            return false;
        if (frame.empty()) {
            header.cycle = cycle;
            std::memcpy(header.user, beat.user, sizeof header.user);
        }
        unsigned bytes = __builtin_popcountll(beat.keep);
        if (!bytes || beat.keep != keep_of(beat.last ? bytes : lanes))
            header.faults |= WRONG_KEEP;
        frame.append(reinterpret_cast<const char *>(beat.data), bytes);
        if (!beat.last)
            return false;
        header.time = cycle;
        header.length = frame.size();
        packets.append(reinterpret_cast<const char *>(&header), sizeof header).append(frame);
        frame.clear();
        header.faults = 0;
        return true;
    }

    bool same(const Beat &one, const Beat &other) const
    {
        return other.valid && one.last == other.last && one.keep == other.keep &&
               !std::memcmp(one.data, other.data, __builtin_popcountll(one.keep)) &&
               (!frame.empty() || !std::memcmp(one.user, other.user, sizeof one.user));
    }
};
