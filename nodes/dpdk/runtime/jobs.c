#include "jobs.h"

#include <rte_mbuf.h>

#include "capture.h"
#include "lanes.h"
#include "workers.h"

#define MOST_SPARE_JOBS 128

nf_counter node_drops[NODE_DROPS];
_Thread_local bool reshaped;

struct job *job_new(struct worker *worker, const struct program *program, struct origin origin, uint64_t now)
{
    struct job *job = worker->spare_jobs;
    if (job) {
        worker->spare_jobs = job->next;
        worker->spare_count--;
    } else {
        job = must(aligned_alloc(_Alignof(struct job), sizeof *job));
    }
    memset(job, 0, offsetof(struct job, burst.reasons));
    job->program = program;
    job->origin = origin;
    job->burst.reverse = program->reverse;
    job->burst.now = now;
    if (origin.capture)
        origin.capture->jobs++;
    return job;
}

struct job *job_beside(struct worker *worker, const struct job *job)
{
    struct job *other = job_new(worker, job->program, job->origin, job->burst.now);
    other->step = job->step;
    other->yields = job->yields;
    other->fork = job->fork;
    other->lane = job->lane;
    return other;
}

struct job *job_split(struct worker *worker, struct job *job, uint64_t mask)
{
    struct job *other = job_beside(worker, job);
    NF_EACH_BIT (i, mask)
        other->burst.packets[other->burst.count++] = job->burst.packets[i];
    return other;
}

bool job_absorb(struct job *job, const struct job *next)
{
    struct nf_burst *burst = &job->burst;
    if (job->program != next->program || job->step != next->step || job->fork || next->fork || job->origin.capture ||
        next->origin.capture || job->origin.port != next->origin.port || job->origin.nsh != next->origin.nsh ||
        job->origin.probe != next->origin.probe || job->yields != next->yields ||
        burst->count + next->burst.count > NF_BURST)
        return false;
    memcpy(burst->packets + burst->count, next->burst.packets, next->burst.count * sizeof *burst->packets);
    burst->count += next->burst.count;
    burst->now = next->burst.now;
    job->octets = 0;
    return true;
}

void job_free(struct worker *worker, struct job *job)
{
    if (job->holds)
        job->program->revision->held--;
    if (job->origin.capture)
        job->origin.capture->jobs--;
    if (worker->spare_count == MOST_SPARE_JOBS) {
        free(job);
        return;
    }
    job->next = worker->spare_jobs;
    worker->spare_jobs = job;
    worker->spare_count++;
}

void job_hold(struct job *job)
{
    if (!job->holds)
        job->program->revision->held++;
    job->holds = true;
}

void job_drop(struct job *job, unsigned index, nf_counter *reason)
{
    if (job->fork) {
        lane_drop(job, index, reason);
        return;
    }
    add_to(reason, 1);
    rte_pktmbuf_free(job->burst.packets[index].buffer);
}

void job_abandon(struct worker *worker, struct job *job, enum node_drop reason)
{
    for (unsigned i = 0; i < job->burst.count; i++)
        job_drop(job, i, &node_drops[reason]);
    job_free(worker, job);
}

void job_remove(struct job *job, uint64_t mask)
{
    if (!mask)
        return;
    struct nf_burst *burst = &job->burst;
    unsigned kept = (unsigned)__builtin_ctzll(mask);
    NF_EACH_BIT (i, first_bits(burst->count) & ~mask & ~first_bits(kept))
        burst->packets[kept++] = burst->packets[i];
    burst->count = kept;
    job->octets = 0;
}

uint8_t *nf_bytes(const struct nf_packet *packet)
{
    return rte_pktmbuf_mtod(packet->buffer, uint8_t *);
}

bool nf_reshape(struct nf_packet *packet, int front, int back)
{
    struct rte_mbuf *buffer = packet->buffer;
    long start = (long)buffer->data_off - front, length = (long)packet->length + front + back;
    if (start < 0 || length < 0 || start + length > buffer->buf_len)
        return false;
    reshaped = true;
    buffer->data_off = (uint16_t)start;
    buffer->pkt_len = buffer->data_len = (uint16_t)length;
    *packet = (struct nf_packet){.buffer = buffer,
                                 .frame = nf_bytes(packet),
                                 .length = (uint16_t)length,
                                 .branches = packet->branches,
                                 .runtime = packet->runtime};
    return true;
}
