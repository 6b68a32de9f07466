// A core for the shell's tests, of any width. It signs each packet, and misbehaves on request. rig.py has its twin.
#include <deque>
#include <vector>

#include "nf_user.h"
#include "streams.h"

// Python reads and writes this in place.
struct Knobs {
    double stalls;
    int64_t beats;   // that it may still give, if not negative
    uint32_t mark;   // its signature
    uint32_t events; // that it has yet to raise
    uint32_t pause;  // cycles after each packet, in which it takes none
    uint32_t delay;  // cycles before it answers an access
    int32_t excess;  // beats that it adds to each packet
    uint32_t faults; // beats whose tkeep or tlast did not fit the stated length
    bool garbage, parking;
};

namespace
{
// Bytes of a frame's first beat.
enum { TRAIL = 0, TIME = 4, VICTIM = 6, ORDER = 7 };
constexpr uint8_t PARK = 0xff;

uint64_t field(const Beat &beat, unsigned low, unsigned bits)
{
    unsigned __int128 user;
    std::memcpy(&user, beat.user, sizeof user);
    return user >> low & ((uint64_t{1} << bits) - 1);
}

struct StandIn : Core {
    Knobs *knobs;
    unsigned lanes;
    Stalls stalls;
    std::deque<Beat> passing;
    std::vector<Beat> parked;
    std::vector<uint32_t> words = std::vector<uint32_t>(1 << 16);
    CoreInputs in{};
    CoreOutputs out{};
    uint32_t left = 0, raised = 0, countdown = 0, resting = 0;
    bool parks = false;

    StandIn(Knobs *knobs, unsigned width) : knobs(knobs), lanes(width / 8)
    {
        stalls.random.seed(knobs->mark + 1);
    }

    void settle(const CoreInputs &inputs, CoreOutputs &outputs) override
    {
        in = inputs;
        outputs = out;
        if (knobs->garbage)
            scramble(outputs);
    }

    void scramble(CoreOutputs &outputs)
    {
        for (auto *words : {outputs.beat.data, outputs.beat.user, outputs.event})
            std::generate_n(words, 8, std::ref(stalls.random));
        for (bool *flag :
             {&outputs.beat.valid, &outputs.beat.last, &outputs.ready, &outputs.done, &outputs.event_valid})
            *flag = stalls.random() & 256;
    }

    void clock() override
    {
        if (in.reset) {
            passing.clear();
            parked.clear();
            out = {};
            left = countdown = 0;
            return;
        }
        stalls.share = knobs->stalls;
        if (in.beat.valid && out.ready)
            take(in.beat);
        if (!knobs->parking && !left) {
            passing.insert(passing.end(), parked.begin(), parked.end());
            parked.clear();
        }
        out.beat.valid &= !in.ready;
        if (!out.beat.valid && !passing.empty() && knobs->beats && !stalls()) {
            out.beat = passing.front();
            passing.pop_front();
            knobs->beats -= knobs->beats > 0;
        }
        out.ready = passing.size() < 8 && !resting && !stalls();
        resting -= resting > 0;
        answer();
        raise();
    }

    void take(Beat beat)
    {
        if (!left)
            sign(beat);
        unsigned bytes = std::min(left, lanes);
        left -= bytes;
        knobs->faults += beat.keep != keep_of(bytes) || beat.last != !left;
        resting = left ? 0 : knobs->pause;
        if (parks)
            return parked.push_back(beat);
        if (knobs->excess < 0 && left <= lanes) {
            beat.last = true;
            if (!left)
                return;
        }
        for (int extra = left ? 0 : knobs->excess; extra > 0; extra--) {
            passing.push_back(beat);
            passing.back().last = false;
        }
        passing.push_back(beat);
    }

    void sign(Beat &beat)
    {
        auto *bytes = reinterpret_cast<uint8_t *>(beat.data);
        const uint16_t time = field(beat, USER_TIME);
        const uint32_t order = bytes[VICTIM] == knobs->mark ? bytes[ORDER] : 0;
        left = field(beat, USER_LENGTH);
        beat.data[TRAIL] =
            beat.data[TRAIL] * 8191 + (knobs->mark << 9 | field(beat, USER_SLOT) << 1 | field(beat, USER_REVERSE));
        std::memcpy(bytes + TIME, &time, sizeof time);
        knobs->faults += field(beat, USER_DROP) || field(beat, USER_LABEL);
        if (!(parks = order == PARK))
            beat.user[USER_DROP_LOW / 32] |= order << USER_DROP_LOW % 32;
    }

    void answer()
    {
        if (in.write)
            words[in.address] = in.value;
        if (in.write || in.read) {
            out.value = words[in.address];
            countdown = knobs->delay + 1;
        }
        out.done = countdown && !--countdown;
    }

    void raise()
    {
        out.event_valid &= !in.event_ready;
        if (!out.event_valid && knobs->events) {
            std::fill_n(out.event, 8, knobs->mark << 24 | raised++);
            out.event_valid = true;
            knobs->events--;
        }
    }
};
} // namespace

NF_EXPORT Core *new_stand_in(Knobs *knobs, unsigned width)
{
    return new StandIn(knobs, width);
}
