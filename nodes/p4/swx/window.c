#include "window.h"

#include <rte_ip.h>

#include "externs.h"
#include "table.h"
#include "traffic.h"

struct window window;

struct mailbox {
    uint64_t where, value;
};

struct place {
    uint8_t *bytes; /* NULL unless all of it lies in the window */
    unsigned skip, width;
};

static inline struct place place_of(uint64_t where)
{
    const uint64_t offset = (uint32_t)where;
    const unsigned skip = where >> 32 & 7, width = (uint8_t)(where >> 40);
    const bool inside = width - 1 < 64 && 8 * offset + skip + width <= 8 * (uint64_t)window.length;
    return (struct place){inside ? window.start + offset : NULL, skip, width};
}

/* These two touch up to nine bytes, so a packet that grows leaves that many of its buffer. */
#define SLACK 8

static int get(void *object, void *mailbox)
{
    (void)object;
    struct mailbox *box = mailbox;
    const struct place place = place_of(box->where);
    if (unlikely(!place.bytes)) {
        box->value = 0;
        return 1;
    }
    uint64_t word = rte_be_to_cpu_64(word_at(place.bytes)) << place.skip;
    if (unlikely(place.skip + place.width > 64))
        word |= place.bytes[8] >> (8 - place.skip);
    box->value = word >> (64 - place.width);
    return 1;
}

static int put(void *object, void *mailbox)
{
    (void)object;
    const struct mailbox *box = mailbox;
    const struct place place = place_of(box->where);
    if (unlikely(!place.bytes))
        return 1;
    const uint64_t mask = UINT64_MAX << (64 - place.width), value = box->value << (64 - place.width);
    const uint64_t word =
        (word_at(place.bytes) & ~rte_cpu_to_be_64(mask >> place.skip)) | rte_cpu_to_be_64(value >> place.skip);
    memcpy(place.bytes, &word, sizeof word);
    if (unlikely(place.skip + place.width > 64))
        place.bytes[8] = (place.bytes[8] & ~(mask << (8 - place.skip))) | (uint8_t)(value << (8 - place.skip));
    return 1;
}

static int checksum(void *object, void *mailbox)
{
    (void)object;
    const uint64_t where = ((const struct mailbox *)mailbox)->where, field = where >> 32;
    uint8_t *bytes;
    const unsigned length = window_span(where, &bytes);
    if (unlikely(field + 2 > window.length))
        return 1;
    memset(window.start + field, 0, 2);
    /* IPv4's usual length gets code without loops. */
    const uint16_t sum = ~(length == sizeof(struct rte_ipv4_hdr) ? rte_raw_cksum(bytes, sizeof(struct rte_ipv4_hdr))
                                                                 : rte_raw_cksum(bytes, length));
    memcpy(window.start + field, &sum, sizeof sum);
    return 1;
}

static int open_at(void *object, void *mailbox)
{
    (void)object;
    const unsigned all = window.buffer->data_len + window.grown;
    const unsigned start = RTE_MIN(((const struct mailbox *)mailbox)->value, all);
    window.start = rte_pktmbuf_mtod_offset(window.buffer, uint8_t *, start);
    window.length = all - start;
    return 1;
}

/* What follows moves, so that the packet still begins where SWX has it. New bytes are zeros. */
static int resize(void *object, void *mailbox)
{
    (void)object;
    const struct mailbox *box = mailbox;
    const int64_t by = (int64_t)box->value, room = rte_pktmbuf_tailroom(window.buffer) - window.grown - SLACK;
    if (box->where > window.length || (by > 0 && by > room) || by < (int64_t)box->where - window.length) {
        window.spoilt = true;
        return 1;
    }
    uint8_t *at = window.start + box->where;
    const size_t added = RTE_MAX(by, 0), removed = RTE_MAX(-by, 0);
    memmove(at + added, at + removed, window.length - box->where - removed);
    memset(at, 0, added);
    window.length += by;
    window.grown += (int32_t)by;
    return 1;
}

static int copy(void *object, void *mailbox)
{
    (void)object;
    struct rte_swx_pkt packet = {window.buffer, window.buffer->buf_addr, window.buffer->data_off,
                                 window.buffer->data_len + window.grown};
    if (!window.spoilt)
        traffic_copy(((const struct mailbox *)mailbox)->value % SWITCH_PORTS, &packet);
    return 1;
}

static void *the_window(const char *arguments)
{
    (void)arguments;
    return &window;
}

static void leave(void *object)
{
    (void)object;
}

int window_register(struct rte_swx_pipeline *fresh)
{
    return MAILBOX(fresh, "window box", {"where", 64}, {"value", 64}) ||
           rte_swx_pipeline_extern_type_register(fresh, "window", "window box", the_window, leave) ||
           rte_swx_pipeline_extern_type_member_func_register(fresh, "window", "open", open_at) ||
           rte_swx_pipeline_extern_type_member_func_register(fresh, "window", "get", get) ||
           rte_swx_pipeline_extern_type_member_func_register(fresh, "window", "put", put) ||
           rte_swx_pipeline_extern_type_member_func_register(fresh, "window", "checksum", checksum) ||
           rte_swx_pipeline_extern_type_member_func_register(fresh, "window", "resize", resize) ||
           rte_swx_pipeline_extern_type_member_func_register(fresh, "window", "copy", copy) ||
           rte_swx_pipeline_extern_object_config(fresh, "window", "window", NULL);
}
