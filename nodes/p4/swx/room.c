/* Waiting packets are copied, so that they keep no buffers from other paths. Once a hold has ended, later packets of
 * its paths still come through here until the room is empty, so none overtakes. */
#include "room.h"

#include <rte_byteorder.h>

#define ROOM_BYTES (1U << 25)
#define LONGEST_HOLD_SECONDS 86400
/* Packets leave this many times as fast as they came, as the queues after this switch have no room for them all. */
#define HASTE 4
#define LONGEST_GAP (NF_SECOND / 4000)

struct __attribute__((packed)) outer {
    uint8_t macs[12];
    rte_be16_t ethertype, flags, types;
    rte_be32_t path_and_index;
};

#define NSH_ETHERTYPE 0x894f
#define NSH_PROBE 0x2000

/* It comes before each packet's bytes. */
struct place {
    uint32_t gap; /* in ns, after the one before it has left */
    uint16_t port, length;
};

struct hold {
    struct bytes paths; /* sorted */
    uint64_t until;
};

static struct hold hold;
static uint8_t ring[ROOM_BYTES];
static uint32_t head, tail;
static uint64_t last_came, last_left;
static _Atomic bool holding, diverting;
static nf_counter queued, lost;

static void put(const void *data, uint32_t length)
{
    const uint32_t at = tail % ROOM_BYTES, first = RTE_MIN(length, ROOM_BYTES - at);
    memcpy(ring + at, data, first);
    memcpy(ring, (const uint8_t *)data + first, length - first);
    tail += length;
}

static void peek(void *data, uint32_t from, uint32_t length)
{
    const uint32_t at = from % ROOM_BYTES, first = RTE_MIN(length, ROOM_BYTES - at);
    memcpy(data, ring + at, first);
    memcpy((uint8_t *)data + first, ring, length - first);
}

static int path_order(const void *one, const void *other)
{
    return (int)*(const uint32_t *)one - (int)*(const uint32_t *)other;
}

/* One from the control plane is on its way back from a function's host, so it has had its turn. */
static bool is_held(const struct arrival *arrival)
{
    const struct outer *outer = rte_pktmbuf_mtod(arrival->buffer, const struct outer *);
    if (arrival->port == CONTROL_PORT || arrival->buffer->data_len < sizeof *outer ||
        outer->ethertype != RTE_BE16(NSH_ETHERTYPE) || outer->flags & RTE_BE16(NSH_PROBE))
        return false;
    const uint32_t path = rte_be_to_cpu_32(outer->path_and_index) >> 8;
    return bsearch(&path, hold.paths.data, hold.paths.length / sizeof path, sizeof path, path_order);
}

unsigned room_divert(struct arrival arrivals[], unsigned count)
{
    if (likely(!diverting))
        return count;
    unsigned passing = 0;
    const uint64_t now = clock_now();
    for (const struct arrival *each = arrivals; each < arrivals + count; each++) {
        if (!is_held(each)) {
            arrivals[passing++] = *each;
            continue;
        }
        const struct place place = {RTE_MIN((now - last_came) / HASTE, LONGEST_GAP), each->port,
                                    each->buffer->data_len};
        const bool fits = tail - head + sizeof place + place.length <= ROOM_BYTES;
        if (fits) {
            put(&place, sizeof place);
            put(rte_pktmbuf_mtod(each->buffer, const void *), place.length);
        }
        add_to_own(fits ? &queued : &lost, 1);
        last_came = now;
        rte_pktmbuf_free(each->buffer);
    }
    return passing;
}

bool room_release(void)
{
    if (likely(!diverting))
        return false;
    const uint64_t now = clock_now();
    if (holding) {
        if (now < hold.until)
            return false;
        holding = false;
        last_left = now;
    }
    struct arrival arrivals[NF_BURST];
    unsigned count = 0;
    for (struct place place; head != tail && count < NF_BURST; count++) {
        peek(&place, head, sizeof place);
        struct rte_mbuf *buffer = last_left + place.gap <= now ? rte_pktmbuf_alloc(buffer_pool) : NULL;
        if (!buffer)
            break;
        peek(rte_pktmbuf_mtod(buffer, void *), head + sizeof place, place.length);
        buffer->pkt_len = buffer->data_len = place.length;
        arrivals[count] = (struct arrival){buffer, now / 1000, place.port};
        head += sizeof place + place.length;
        last_left += place.gap;
    }
    traffic_pass(arrivals, count, &to_ports);
    diverting = head != tail;
    return true;
}

void room_clear(void)
{
    free(hold.paths.data);
    hold = (struct hold){0};
    head = tail = 0;
    holding = diverting = false;
}

/* Afterwards the argument has the paths to free. */
static void change_hold(struct worker *worker, void *argument)
{
    (void)worker;
    struct hold *given = argument, before = hold;
    if (!given->paths.length) {
        hold.until = 0;
        return;
    }
    if (!diverting)
        queued = lost = head = tail = 0;
    hold = *given;
    *given = before;
    holding = diverting = true;
}

/* With no paths, it ends the hold. Packets that wait already stay ahead of those of a new one. */
json_t *call_hold(json_t *request, struct nf_error *error)
{
    json_t *paths;
    double seconds;
    struct hold given;
    if (!pipeline_loaded(error) || !nf_unpack(request, error, "{s:o, s:F}", "paths", &paths, "seconds", &seconds) ||
        !bytes_from_json(paths, &given.paths, error))
        return NULL;
    qsort(given.paths.data, given.paths.length / sizeof(uint32_t), sizeof(uint32_t), path_order);
    given.until = clock_now() + (uint64_t)(RTE_MIN(RTE_MAX(seconds, 0), LONGEST_HOLD_SECONDS) * NF_SECOND);
    workers_borrow(change_hold, &given);
    free(given.paths.data);
    return json_object();
}

json_t *room_described(void)
{
    return json_pack("{s:b, s:I, s:I}", "busy", (int)diverting, "queued", (json_int_t)queued, "lost", (json_int_t)lost);
}
