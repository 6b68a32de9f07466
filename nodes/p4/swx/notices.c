#include "notices.h"

#include <sys/eventfd.h>

#include <rte_common.h>

/* For each owner, between two calls. */
#define MOST_NOTICES 256
#define MOST_BYTES (256 * 1024)

/* For each owner, in a second, so that none can keep the controller to itself. A second's worth may come at once. */
static const uint64_t rates[] = {[NOTICE_PACKET] = 2000, [NOTICE_DIGEST] = 1000};

struct notice {
    uint16_t kind, length;
};

struct room {
    uint32_t round, notices, bytes;
    uint64_t paid_until[RTE_DIM(rates)];
};

struct takings {
    struct bytes notices;
    uint64_t lost;
};

static struct takings waiting;
static struct room rooms[UINT16_MAX + 1];
static uint32_t current_round;
static int bell = -1;

static bool has_room(struct room *room, enum notice_kind kind, uint16_t length)
{
    const uint64_t now = clock_now(), until = RTE_MAX(room->paid_until[kind], now) + NF_SECOND / rates[kind];
    if (room->notices >= MOST_NOTICES || room->bytes + length > MOST_BYTES || until > now + NF_SECOND)
        return false;
    room->paid_until[kind] = until;
    return true;
}

void notice_add(enum notice_kind kind, const uint8_t *data, uint16_t length, bool always)
{
    struct room *room = &rooms[length < 2 ? 0 : data[0] << 8 | data[1]];
    if (room->round != current_round) {
        room->round = current_round;
        room->notices = room->bytes = 0;
    }
    if (!always && !has_room(room, kind, length)) {
        waiting.lost++;
        return;
    }
    room->notices++;
    room->bytes += length;
    if (!waiting.notices.length)
        eventfd_write(bell, 1);
    bytes_add(&waiting.notices, &(struct notice){kind, length}, sizeof(struct notice));
    bytes_add(&waiting.notices, data, length);
}

bool notices_wait(void)
{
    return waiting.notices.length;
}

static void take(struct worker *worker, void *argument)
{
    (void)worker;
    *(struct takings *)argument = waiting;
    waiting.notices = (struct bytes){0};
    current_round++;
}

json_t *call_notices(json_t *request, struct nf_error *error)
{
    (void)request, (void)error;
    struct takings taken;
    workers_borrow(take, &taken);
    return json_pack("{s:o, s:I}", "notices", bytes_to_json(&taken.notices), "lost", (json_int_t)taken.lost);
}

void notices_announce_on(int doorbell)
{
    bell = doorbell;
}

void notices_clear(void)
{
    free(waiting.notices.data);
    waiting.notices = (struct bytes){0};
}
