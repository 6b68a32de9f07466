#include "services.h"

#include <rte_mbuf.h>

#include "blocks/headers/headers.h"
#include "calls.h"
#include "capture.h"
#include "chains.h"
#include "executor.h"
#include "holds.h"
#include "host.h"
#include "nsh.h"
#include "ports.h"

#define ETHERNET_HEADER 14
#define LONGEST_DRAIN (NF_SECOND / 100)

/* For packets that come with no NSH. A node that has one is at the edge, and so trusts no NSH. */
struct classifier {
    struct nf_rules *rules;
    uint32_t paths[]; /* by the number of the match. The first is for none, and a path of 0 drops */
};

static _Atomic(struct classifier *) classifier;

static void install(struct classifier *fresh)
{
    struct classifier *old = atomic_exchange(&classifier, fresh);
    workers_synchronise();
    if (old && old->rules)
        nf_rules_free(old->rules);
    free(old);
}

void classifier_clear(void)
{
    install(NULL);
}

json_t *call_classify(json_t *request, struct nf_error *error)
{
    json_t *classes = json_object_get(request, "classes"), *matches = json_array();
    const size_t count = json_array_size(classes);
    struct classifier *fresh = zeroed(1, sizeof *fresh + (count + 1) * sizeof *fresh->paths);
    bool good = true;
    for (size_t i = 0; good && i <= count; i++) {
        json_int_t path = json_integer_value(json_object_get(request, "otherwise"));
        json_t *match = NULL;
        good = !i || nf_unpack(json_array_get(classes, i - 1), error, "{s:o, s:I}", "match", &match, "path", &path);
        good = good && ((uint64_t)path < PATH_IDS || nf_refuse(error, "there is no path %lld", path));
        fresh->paths[i] = (uint32_t)path;
        if (match)
            json_array_append(matches, match);
    }
    good = good && (!count || (fresh->rules = nf_rules_compile(matches, error)));
    json_decref(matches);
    if (!good || (!count && !fresh->paths[0])) {
        free(fresh);
        fresh = NULL;
    }
    if (good)
        install(fresh);
    return good ? json_object() : NULL;
}

static struct nf_packet packet_in(struct rte_mbuf *buffer)
{
    return (struct nf_packet){
        .buffer = buffer, .frame = rte_pktmbuf_mtod(buffer, uint8_t *), .length = buffer->data_len};
}

static void match_all(const struct nf_rules *rules, struct rte_mbuf *buffers[], unsigned count, uint32_t matched[])
{
    struct nf_identity identities[NF_BURST];
    const struct nf_key *keys[NF_BURST] = {0};
    for (unsigned i = 0; i < count; i++) {
        struct nf_packet packet = packet_in(buffers[i]);
        nf_parse(packet.frame, packet.length, &packet.layout);
        nf_identify(&packet, false, &identities[i]);
        keys[i] = &identities[i].key;
    }
    nf_rules_find(rules, keys, count, matched);
}

/* The bursts that one call's packets make. */
struct gathering {
    struct worker *worker;
    uint64_t now;
    unsigned count;
    struct job *jobs[NF_BURST];
};

/* Packets of a new revision would overtake those of the old that wait somewhere. */
static void let_older_leave(struct worker *worker, const struct revision *revision)
{
    const struct revision *older = revision->leaving;
    if (!older || !older->held || worker->waited_for == revision)
        return;
    worker->waited_for = revision;
    for (uint64_t start = clock_now(); older->held && clock_now() - start < LONGEST_DRAIN;)
        if (!worker_continue(worker))
            sched_yield();
    if (!older->held)
        worker->waited_for = NULL;
}

static void run_gathered(struct gathering *gathering)
{
    for (unsigned i = 0; i < gathering->count; i++) {
        struct job *job = gathering->jobs[i];
        struct capture *capture = job->origin.capture;
        if (capture && job->burst.reverse)
            capture->replies += job->burst.count;
        if (!job->origin.probe)
            count_passage(job->program->path, job->burst.count);
        let_older_leave(gathering->worker, job->program->revision);
        run(gathering->worker, job);
        if (capture)
            capture_await(gathering->worker, capture);
    }
    gathering->count = 0;
}

static struct job *job_for(struct gathering *gathering, const struct program *program, struct origin origin)
{
    if (gathering->count) {
        /* A probe keeps its place among the packets, as it may mark the end of some. */
        const struct job *last = gathering->jobs[gathering->count - 1];
        if (last->origin.probe != origin.probe || (origin.capture && last->program != program))
            run_gathered(gathering);
    }
    for (unsigned i = gathering->count; i--;)
        if (gathering->jobs[i]->program == program)
            return gathering->jobs[i];
    return gathering->jobs[gathering->count++] = job_new(gathering->worker, program, origin, gathering->now);
}

static enum node_drop fault_of(const struct rte_mbuf *buffer)
{
    return buffer->nb_segs > 1 ? DROP_TOO_LONG : buffer->data_len < ETHERNET_HEADER ? DROP_RUNT : NODE_DROPS;
}

/* Filled in place: a copy of a struct would wait for the stores that made it. */
static inline void fill(struct nf_packet *packet, struct rte_mbuf *buffer, unsigned order)
{
    uint8_t *frame = rte_pktmbuf_mtod(buffer, uint8_t *);
    const uint16_t length = buffer->data_len;
    rte_prefetch0(frame);
    memset(packet, 0, sizeof *packet);
    packet->buffer = buffer;
    packet->frame = frame;
    packet->length = length;
    packet->runtime.order = (uint8_t)order;
}

/* These add the ith packet to the burst, with those after it that plainly go the same way, and give the next. */

static unsigned admit_plain(struct nf_burst *burst, struct rte_mbuf *buffers[], const uint32_t matched[], unsigned i,
                            unsigned count)
{
    struct nf_packet *packet = burst->packets + burst->count;
    const uint32_t match = matched[i];
    do
        fill(packet++, buffers[i], i);
    while (++i < count && matched[i] == match && fault_of(buffers[i]) == NODE_DROPS);
    burst->count = (unsigned)(packet - burst->packets);
    return i;
}

static unsigned admit_wrapped(struct nf_burst *burst, struct rte_mbuf *buffers[], const struct nsh *nsh, unsigned size,
                              unsigned i, unsigned count)
{
    struct nf_packet *packet = burst->packets + burst->count;
    const uint8_t *first = rte_pktmbuf_mtod(buffers[i], uint8_t *);
    do
        fill(packet++, buffers[i], i);
    while (++i < count && fault_of(buffers[i]) == NODE_DROPS &&
           nsh_repeats(first, size, rte_pktmbuf_mtod(buffers[i], uint8_t *), buffers[i]->data_len));
    const unsigned before = burst->count;
    burst->count = (unsigned)(packet - burst->packets);
    nsh_strip_all(burst->packets + before, burst->count - before, *nsh, size);
    return i;
}

void receive(struct worker *worker, struct rte_mbuf *buffers[], unsigned count, struct origin origin, uint64_t now)
{
    const struct classifier *edge = atomic_load_explicit(&classifier, memory_order_acquire);
    struct gathering gathering;
    gathering.worker = worker;
    gathering.now = now;
    gathering.count = 0;
    origin.nsh = !edge;
    add_to_own(&worker->received, count);

    for (unsigned i = 0; (!edge || edge->rules) && i < count; i++)
        rte_prefetch0(rte_pktmbuf_mtod(buffers[i], void *));
    uint32_t matched[NF_BURST] = {0};
    if (edge && edge->rules)
        match_all(edge->rules, buffers, count, matched);

    /* Neighbours mostly share a path. Remembering it also keeps the whole burst on one revision. */
    struct nsh last = {0};
    struct job *job = NULL;
    for (unsigned i = 0; i < count;) {
        const uint8_t *frame = rte_pktmbuf_mtod(buffers[i], uint8_t *);
        const unsigned length = buffers[i]->data_len;
        struct nsh nsh = {.path = edge ? edge->paths[matched[i]] : 0};
        enum node_drop fault = fault_of(buffers[i]);
        unsigned outer = 0;
        if (fault == NODE_DROPS && (edge ? !nsh.path : !(outer = nsh_read(frame, length, &nsh))))
            fault = !edge && is_nsh(frame, length) ? DROP_BAD_NSH : DROP_UNCLASSIFIED;

        if (fault == NODE_DROPS &&
            (!job || nsh.path != last.path || nsh.position != last.position || nsh.probe != last.probe)) {
            const struct program *program = program_at(nsh.path, nsh.position);
            origin.probe = nsh.probe;
            job = program ? job_for(&gathering, program, origin) : NULL;
            last = nsh;
            fault = job ? fault : DROP_UNKNOWN_PATH;
        }
        if (fault != NODE_DROPS) {
            add_to(&node_drops[fault], 1);
            rte_pktmbuf_free(buffers[i++]);
            continue;
        }
        i = edge ? admit_plain(&job->burst, buffers, matched, i, count)
                 : admit_wrapped(&job->burst, buffers, &nsh, outer, i, count);
    }
    run_gathered(&gathering);
}

static void encapsulate(struct job *job)
{
    const struct program *program = job->program;
    struct nsh nsh = {.path = program->path, .position = program->position + 1, .probe = job->origin.probe};
    const uint64_t failed = nsh_push_all(&job->burst, nsh, program->carries_branches);
    NF_EACH_BIT (i, failed)
        job_drop(job, i, &node_drops[DROP_TOO_LONG]);
    job_remove(job, failed);
}

void transmit(struct worker *worker, struct job *job)
{
    if (job->origin.nsh)
        encapsulate(job);
    const struct nf_burst *burst = &job->burst;
    struct capture *capture = job->origin.capture;
    const unsigned count = burst->count;
    if (capture) {
        for (unsigned i = 0; i < count; i++)
            capture->leaving[burst->packets[i].runtime.order] = burst->packets[i].buffer;
        add_to_own(&worker->sent, count);
        return;
    }
    struct rte_mbuf *buffers[NF_BURST];
#pragma GCC unroll 4
    for (unsigned i = 0; i < count; i++)
        buffers[i] = burst->packets[i].buffer;
    const unsigned sent = port_send(worker, job->origin.port, buffers, count);
    add_to_own(&worker->sent, sent);
    if (sent < count)
        add_to(&node_drops[DROP_PORT_FULL], count - sent);
}
