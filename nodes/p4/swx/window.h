/* The packet's bytes by offset, which SWX's own instructions cannot name, and which v1model reaches by shifting.
 *
 * It is for a pipeline that extracts no header. models/p4/pipeline/description.py says what each call does.
 */
#ifndef NF_WINDOW_H
#define NF_WINDOW_H

#include <rte_mbuf.h>

#include "switch.h"

struct window {
    struct rte_mbuf *buffer;
    uint8_t *start;
    uint32_t length;
    int32_t grown; /* since the packet came. SWX does not know of it */
    bool spoilt;   /* it could not grow or shrink as asked, and must not leave */
};

extern struct window window;

static inline void window_reset(struct rte_mbuf *buffer)
{
    window = (struct window){buffer, rte_pktmbuf_mtod(buffer, uint8_t *), buffer->data_len};
}

/* How many bytes of a span lie in the window, and where they begin. */
static inline unsigned window_span(uint64_t span, uint8_t **bytes)
{
    const unsigned start = RTE_MIN((uint16_t)span, window.length);
    *bytes = window.start + start;
    return RTE_MIN((uint16_t)(span >> 16), window.length - start);
}

/* Non-zero if SWX refuses. */
int window_register(struct rte_swx_pipeline *fresh);

#endif
