/* Each worker queues the packets that it receives, so a flow's stay in order with no lock. They are copied, as the
 * ports would soon run out of buffers.
 *
 * They leave faster than they came, until the queue is empty. All at once, they would overflow the next hop's. */
#include "holds.h"

#include <unistd.h>

#include <rte_mbuf.h>

#include "chains.h"
#include "nsh.h"
#include "services.h"

#define MOST_BYTES (256UL << 20)
#define MOST_PATHS 1024
#define SPEED_UP 2
#define LONGEST_GAP (NF_SECOND / 1000)
#define LONGEST_RELEASE (2 * NF_SECOND)
#define LONGEST_SETTLING (NF_SECOND / 50)

struct waiting {
    struct waiting *next;
    uint64_t gap; /* between the one before and its own release */
    uint16_t port, length;
    uint8_t frame[];
};

struct queue {
    _Alignas(64) _Atomic(struct waiting *) first;
    struct waiting *last;
    uint64_t arrived, released; /* when the latest did. 0 if none has */
    _Atomic bool running;
};

enum phase { IDLE, HOLDING, RELEASING, HURRYING };

static _Atomic enum phase phase;
static uint32_t paths[MOST_PATHS];
static size_t path_count;
static struct queue queues[MAX_WORKERS];
static nf_counter bytes, held, dropped;
/* Only the pages in use take memory. */
static nf_counter passed[PATH_IDS];

void count_passage(uint32_t path, unsigned packets)
{
    add_to(&passed[path], packets);
}

static bool must_wait(const struct rte_mbuf *buffer)
{
    struct nsh nsh;
    if (buffer->nb_segs > 1 || !nsh_read(rte_pktmbuf_mtod(buffer, uint8_t *), buffer->data_len, &nsh) || nsh.probe)
        return false;
    for (size_t i = 0; i < path_count; i++)
        if (paths[i] == nsh.path)
            return true;
    return false;
}

static bool enqueue(struct queue *queue, const struct rte_mbuf *buffer, uint16_t port, uint64_t now)
{
    const size_t size = sizeof(struct waiting) + buffer->data_len;
    struct waiting *packet = bytes + size <= MOST_BYTES ? malloc(size) : NULL;
    if (!packet)
        return false;
    add_to(&bytes, size);
    const uint64_t gap = queue->first ? RTE_MIN((now - queue->arrived) / SPEED_UP, LONGEST_GAP) : 0;
    *packet = (struct waiting){.gap = gap, .port = port, .length = buffer->data_len};
    memcpy(packet->frame, rte_pktmbuf_mtod(buffer, uint8_t *), packet->length);
    if (queue->first)
        queue->last->next = packet;
    else
        queue->first = packet;
    queue->last = packet;
    queue->arrived = now;
    return true;
}

unsigned hold_back(struct worker *worker, struct rte_mbuf *buffers[], unsigned count, uint16_t port)
{
    struct queue *queue = &queues[worker->index];
    const bool holding = phase == HOLDING;
    if (!holding && !queue->first)
        return count;
    const uint64_t now = clock_now();
    unsigned kept = 0;
    for (unsigned i = 0; i < count; i++) {
        if (!must_wait(buffers[i])) {
            buffers[kept++] = buffers[i];
            continue;
        }
        if (enqueue(queue, buffers[i], port, now))
            add_to(&held, holding);
        else
            add_to(&dropped, 1);
        rte_pktmbuf_free(buffers[i]);
    }
    return kept;
}

static bool a_worker_is_behind(void)
{
    for (unsigned i = 0; i < worker_count; i++)
        if (workers[i].queued > MOST_QUEUED / 2)
            return true;
    return false;
}

static void release_burst(struct worker *worker, struct queue *queue, uint64_t now)
{
    struct rte_mbuf *buffers[NF_BURST];
    const uint16_t port = queue->first->port;
    unsigned count = 0;
    for (struct waiting *packet; count < NF_BURST && (packet = queue->first) && packet->port == port; count++) {
        if ((phase != HURRYING && queue->released + packet->gap > now) ||
            !(buffers[count] = rte_pktmbuf_alloc(buffer_pool)))
            break;
        memcpy(rte_pktmbuf_append(buffers[count], packet->length), packet->frame, packet->length);
        queue->released += packet->gap;
        queue->first = packet->next;
        bytes -= sizeof *packet + packet->length;
        free(packet);
    }
    receive(worker, buffers, count, (struct origin){.port = port}, now);
}

bool hold_release(struct worker *worker)
{
    struct queue *queue = &queues[worker->index];
    /* A burst that waits for an older revision's packets comes back here, and none may overtake it. */
    if (!queue->first || phase == HOLDING || queue->running)
        return false;
    const uint64_t now = clock_now();
    if (!queue->released)
        queue->released = now;
    queue->running = true;
    for (unsigned i = 0; i < SPEED_UP * worker->inlet_count && queue->first && !a_worker_is_behind(); i++)
        release_burst(worker, queue, now);
    queue->running = false;
    if (queue->first && queue->released + queue->first->gap > now)
        sched_yield();
    return true;
}

static void enter(enum phase next)
{
    phase = next;
    /* A worker that saw the last phase may yet queue a packet. */
    workers_synchronise();
    for (unsigned i = 0; i < worker_count; i++)
        wake(&workers[i]);
}

static bool any_queued(void)
{
    for (const struct queue *queue = queues; queue < queues + worker_count; queue++)
        if (queue->first || queue->running)
            return true;
    return false;
}

static void await_release(void)
{
    for (const uint64_t start = clock_now(); any_queued(); usleep(100))
        if (clock_now() - start > LONGEST_RELEASE)
            phase = HURRYING;
    enter(IDLE);
}

void hold_clear(void)
{
    if (phase == IDLE)
        return;
    enter(HURRYING);
    await_release();
}

json_t *call_hold(json_t *request, struct nf_error *error)
{
    const json_t *asked = json_object_get(request, "paths");
    if (json_array_size(asked) > MOST_PATHS)
        return nf_refuse(error, "a hold has up to %d paths", MOST_PATHS);
    if (phase == HOLDING)
        return nf_refuse(error, "it is holding other packets");
    await_release();
    for (path_count = 0; path_count < json_array_size(asked); path_count++)
        paths[path_count] = (uint32_t)json_integer_value(json_array_get(asked, path_count));
    for (unsigned i = 0; i < worker_count; i++)
        queues[i].released = 0;
    held = dropped = 0;
    enter(HOLDING);
    return json_object();
}

json_t *call_lift(json_t *request, struct nf_error *error)
{
    (void)error;
    if (json_is_true(json_object_get(request, "at_once")))
        hold_clear();
    else if (phase == HOLDING)
        enter(RELEASING);
    return json_object();
}

json_t *call_passage(json_t *request, struct nf_error *error)
{
    const char *chain;
    if (!nf_unpack(request, error, "{s:s}", "chain", &chain))
        return NULL;
    const struct revision *revision = named(chains_live(), chain);
    const bool releasing = phase != HOLDING && any_queued();
    json_t *counts = json_array();
    for (size_t i = 0; revision && i < revision->program_count; i++) {
        const uint32_t path = revision->programs[i].path;
        json_array_append_new(counts, json_pack("[iI]", path, (json_int_t)passed[path]));
    }
    /* A probe can overtake a packet that waits for another worker, so those that were counted get time to leave. */
    workers_synchronise();
    for (const uint64_t start = clock_now(); revision && revision->held && clock_now() - start < LONGEST_SETTLING;)
        usleep(50);
    return json_pack("{s:o, s:I, s:I, s:b, s:I}", "passed", counts, "held", (json_int_t)held, "dropped",
                     (json_int_t)dropped, "releasing", releasing, "room", (json_int_t)MOST_BYTES);
}
