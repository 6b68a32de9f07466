/* Sets of ports, with a row for each low byte, since the flow hash follows that byte. */
#ifndef NF_ROWS_H
#define NF_ROWS_H

#include <stdbool.h>
#include <stdint.h>

#define FIRST_PORT 1024U

typedef uint64_t byte_set[4];

/* The ports that cannot be given out. */
struct nf_barred {
    byte_set full; /* the rows that have no other */
    byte_set rows[256];
};

static inline bool has(const byte_set members, unsigned byte)
{
    return members[byte / 64] >> byte % 64 & 1;
}

static inline void add(byte_set members, unsigned byte)
{
    members[byte / 64] |= UINT64_C(1) << byte % 64;
}

static inline void take_out(byte_set members, unsigned byte)
{
    members[byte / 64] &= ~(UINT64_C(1) << byte % 64);
}

/* The first byte from `start` on, and round again, that is in neither set. -1 if there is none. */
static inline int first_absent(const byte_set one, const byte_set other, unsigned start)
{
    for (unsigned step = 0; step <= 4; step++) {
        unsigned word = (start / 64 + step) % 4;
        uint64_t absent = ~(one[word] | other[word]) & (step ? UINT64_MAX : UINT64_MAX << start % 64);
        if (absent)
            return (int)word * 64 + __builtin_ctzll(absent);
    }
    return -1;
}

static const byte_set well_known = {(1U << FIRST_PORT / 256) - 1};

static inline void bar(struct nf_barred *barred, unsigned port)
{
    add(barred->rows[port & 255], port >> 8);
    if (first_absent(barred->rows[port & 255], well_known, 0) < 0)
        add(barred->full, port & 255);
}

#endif
