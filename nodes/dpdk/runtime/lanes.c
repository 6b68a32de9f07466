#include "lanes.h"

#include <netinet/in.h>

#include "executor.h"
#include "workers.h"

typedef uint8_t headers[NF_MAX_HEADERS];

/* What one lane made of the burst. */
struct outcome {
    nf_counter *blame[NF_BURST]; /* NULL: it passed */
    struct nf_packet packets[NF_BURST];
    headers copies[NF_BURST];
};

struct fork {
    struct job *job;
    struct worker *owner;
    struct fork *next;
    _Atomic unsigned awaited; /* packets, over all lanes */
    headers before[NF_BURST];
    uint16_t branches[NF_BURST]; /* as they were before */
    struct outcome outcomes[];
};

static void arrive(struct fork *fork, unsigned packets)
{
    /* The owner may free the fork as soon as the count is zero. */
    struct worker *owner = fork->owner;
    if (atomic_fetch_sub(&fork->awaited, packets) == packets)
        wake(owner);
}

void lane_drop(const struct job *job, unsigned index, nf_counter *reason)
{
    job->fork->outcomes[job->lane].blame[job->burst.packets[index].runtime.index] = reason;
    arrive(job->fork, 1);
}

void lane_end(const struct job *job)
{
    struct outcome *outcome = &job->fork->outcomes[job->lane];
    for (unsigned i = 0; i < job->burst.count; i++)
        outcome->packets[job->burst.packets[i].runtime.index] = job->burst.packets[i];
    arrive(job->fork, job->burst.count);
}

static unsigned home_of(const struct worker *worker, const struct program *program, const struct lane *lane)
{
    for (unsigned i = lane->first; i < lane->end; i++) {
        const struct placement *placement = program->steps[i].unit->placement;
        if (placement)
            return placement->workers[0];
    }
    return worker->index;
}

static size_t header_size(const struct nf_packet *packet)
{
    return packet->length < NF_MAX_HEADERS ? packet->length : NF_MAX_HEADERS;
}

static struct job *lane_job(struct worker *worker, struct fork *fork, const struct lane *lane, unsigned number)
{
    struct outcome *outcome = &fork->outcomes[number];
    struct job *job = job_split(worker, fork->job, first_bits(fork->job->burst.count));
    job->step = lane->first;
    job->fork = fork;
    job->lane = number;
    for (unsigned i = 0; i < job->burst.count; i++) {
        struct nf_packet *packet = &job->burst.packets[i];
        packet->runtime.index = (uint8_t)i;
        outcome->blame[i] = NULL;
        fork->branches[i] = packet->branches;
        if (lane->copy) {
            memcpy(fork->before[i], packet->frame, header_size(packet));
            packet->frame = memcpy(outcome->copies[i], packet->frame, header_size(packet));
        }
    }
    return job;
}

bool fork_lanes(struct worker *worker, struct job *job)
{
    const struct step *step = &job->program->steps[job->step];
    const unsigned count = step->lane_count;
    uint64_t homes = 0, here = 0;
    for (unsigned i = 0; i < count; i++) {
        unsigned home = home_of(worker, job->program, &step->lanes[i]);
        homes |= bit(home);
        here |= (uint64_t)(home == worker->index) << i;
    }
    if (__builtin_popcountll(homes) < 2)
        return false;

    struct fork *fork = must(aligned_alloc(_Alignof(struct fork), sizeof *fork + count * sizeof(struct outcome)));
    struct fork **last = &worker->forks;
    fork->job = job;
    fork->owner = worker;
    fork->next = NULL;
    fork->awaited = count * job->burst.count;
    job_hold(job);
    while (*last)
        last = &(*last)->next;
    *last = fork;

    /* Every copy is made before any lane starts, and other workers get theirs before this one is busy. */
    struct job *jobs[MAX_LANES];
    NF_EACH_BIT (i, first_bits(count))
        jobs[i] = lane_job(worker, fork, &step->lanes[i], i);
    NF_EACH_BIT (i, first_bits(count) & ~here)
        run(worker, jobs[i]);
    NF_EACH_BIT (i, here)
        run(worker, jobs[i]);
    return true;
}

/* Where the transport checksum lies, or 0. */
static unsigned transport_checksum(const struct nf_layout *layout)
{
    if (!(layout->traits & NF_TRANSPORT))
        return 0;
    return layout->l4 + (layout->proto == IPPROTO_TCP ? 16 : layout->proto == IPPROTO_UDP ? 6 : 2);
}

/* Where the packet's checksum and the copy's both changed, add the changes up (RFC 1624). */
static void add_checksum(uint8_t *frame, const uint8_t *before, uint8_t *copy, unsigned offset, bool never_zero)
{
    uint16_t own, old, theirs;
    memcpy(&own, frame + offset, sizeof own);
    memcpy(&old, before + offset, sizeof old);
    memcpy(&theirs, copy + offset, sizeof theirs);
    if (!offset || own == old || theirs == old)
        return;
    uint32_t sum = (uint32_t)(uint16_t)~own + old + (uint16_t)~theirs;
    sum = (sum & 0xffff) + (sum >> 16);
    uint16_t joined = (uint16_t) ~(sum + (sum >> 16));
    if (!joined && never_zero)
        joined = 0xffff;
    memcpy(frame + offset, &joined, sizeof joined);
    memcpy(copy + offset, &old, sizeof old);
}

/* Lanes write different fields, so the bits that the copy changed are the lane's. */
static void take_headers(struct nf_packet *packet, const uint8_t *before, uint8_t *copy)
{
    const struct nf_layout *layout = &packet->layout;
    if (layout->version == 4)
        add_checksum(packet->frame, before, copy, layout->l3 + 10, false);
    add_checksum(packet->frame, before, copy, transport_checksum(layout), layout->proto == IPPROTO_UDP);
    for (size_t i = 0, size = header_size(packet); i < size; i++)
        packet->frame[i] ^= before[i] ^ copy[i];
}

static void take_results(struct nf_packet *packet, const struct nf_packet *theirs, uint16_t before,
                         const struct step *step, const struct step *end)
{
    packet->branches = (packet->branches | (theirs->branches & ~before)) & (theirs->branches | ~before);
    packet->runtime.asks |= theirs->runtime.asks;
    for (; step < end; step++) {
        const struct nf_block *block = step->unit->block;
        if ((theirs->branches & step->needs) == step->needs)
            memcpy((char *)packet + block->result.offset, (const char *)theirs + block->result.offset,
                   block->result.size);
    }
}

static void join(struct fork *fork)
{
    struct job *job = fork->job;
    const struct step *steps = job->program->steps, *step = &steps[job->step];
    uint64_t dropped = 0;
    for (unsigned number = 0; number < step->lane_count; number++) {
        const struct lane *lane = &step->lanes[number];
        struct outcome *outcome = &fork->outcomes[number];
        NF_EACH_BIT (i, first_bits(job->burst.count) & ~dropped) {
            if (outcome->blame[i]) {
                job_drop(job, i, outcome->blame[i]);
                dropped |= bit(i);
                continue;
            }
            take_results(&job->burst.packets[i], &outcome->packets[i], fork->branches[i], steps + lane->first,
                         steps + lane->end);
            if (lane->copy)
                take_headers(&job->burst.packets[i], fork->before[i], outcome->copies[i]);
        }
        job->step = lane->end + 1;
    }
    job_remove(job, dropped);
}

static bool behind_its_own(const struct fork *first, const struct fork *fork)
{
    while (first->job->program != fork->job->program)
        first = first->next;
    return first != fork;
}

bool join_lanes(struct worker *worker)
{
    for (struct fork **place = &worker->forks, *fork; (fork = *place); place = &fork->next) {
        if (fork->awaited || behind_its_own(worker->forks, fork))
            continue;
        struct job *job = fork->job;
        *place = fork->next;
        join(fork);
        free(fork);
        run(worker, job);
        return true;
    }
    return false;
}
