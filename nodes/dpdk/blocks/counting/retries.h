/* Remembers dropped SYNs, to know one that is sent again. A real client does that after a second, with the same
 * sequence number, and a flood of forged SYNs does not.
 *
 * An entry is the high bits of a SYN's mark, and the time. It cannot be replaced before its client has had its turn,
 * so a flood that overfills the table lowers each client's chance only in proportion. */
#ifndef NF_RETRIES_H
#define NF_RETRIES_H

#include <nfweave/block.h>

#define RETRY_WAYS 4
#define RETRY_SETS 16384
#define RETRY_TICK (NF_SECOND / 16)

enum { SOONEST_RETRY = 8, KEPT_FOR = 24, LATEST_RETRY = 160 }; /* in ticks */

struct retries {
    uint32_t sets[RETRY_SETS][RETRY_WAYS];
};

/* Whether the SYN was dropped a while ago. If not, it is remembered as dropped now. */
static inline bool is_retry(struct retries *retries, uint32_t mark, uint64_t now)
{
    const uint32_t low = RETRY_SETS - 1, tick = (uint32_t)(now / RETRY_TICK) & low, high = (mark | 1U << 31) & ~low;
    uint32_t *set = retries->sets[mark & low], *oldest = NULL, most = KEPT_FOR;
    for (uint32_t *entry = set; entry < set + RETRY_WAYS; entry++) {
        const uint32_t age = *entry ? (tick - *entry) & low : UINT32_MAX;
        if ((*entry & ~low) == high && age <= LATEST_RETRY)
            return age >= SOONEST_RETRY;
        if (age > most) {
            most = age;
            oldest = entry;
        }
    }
    if (oldest)
        *oldest = high | tick;
    return false;
}

#endif
