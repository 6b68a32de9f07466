#include "executor.h"

#include <rte_cycles.h>

#include "blocks/headers/headers.h"
#include "lanes.h"
#include "links.h"
#include "services.h"
#include "workers.h"
#include "yielding.h"

void nf_label(const struct nf_context *context, struct nf_packet *packet, unsigned label)
{
    const struct step *step = context->site->step;
    if (label >= step->label_count || !step->labels[label])
        return;
    /* A label stands above a default edge that was changed. */
    if (step->edges)
        packet->branches &= (uint16_t)~step->edges->leaving;
    packet->branches |= step->labels[label];
}

bool nf_owns_hash(const struct nf_context *context, uint16_t hash)
{
    const struct nf_site *site = context->site;
    const struct store *store = site->step->unit->store;
    return site->program->hash_low <= hash && hash < site->program->hash_high &&
           (!store || part_of(hash, store->shard_count) == site->shard);
}

/* Show the whole burst to the block, and give the mask of those that it dropped. */
static uint64_t process(struct job *job, const struct step *step, unsigned shard_number)
{
    struct nf_burst *burst = &job->burst;
    const struct nf_block *block = step->unit->block;
    const uint64_t arrived = burst->now;
    struct nf_site site = {job->program, step, shard_number, arrived, !job->origin.capture};
    struct nf_context context = {.settings = step->settings, .site = &site};

    uint64_t octets = job->octets;
    for (unsigned i = 0; !job->octets && i < burst->count; i++)
        octets += burst->packets[i].length;
    reshaped = false;
    burst->dropped = 0;
    const uint64_t start = rte_rdtsc();
    if (step->unit->store) {
        struct shard *shard = &step->unit->store->shards[shard_number];
        context.shard = shard->state;
        context.chain = step->seats[shard_number].state;
        context.flows = step->seats[shard_number].flows;
        pthread_mutex_lock(&shard->lock);
        burst->now = site.now = shard_advance(shard, arrived);
        block->process(burst, &context);
        pthread_mutex_unlock(&shard->lock);
        burst->now = arrived;
    } else {
        block->process(burst, &context);
    }
    if (step->unit->octet_ns > 0)
        unit_dawdle(step->unit, burst->count, octets);
    add_to(&step->tally->cycles, rte_rdtsc() - start);
    add_to(&step->tally->packets, burst->count);
    add_to(&step->tally->octets, octets);
    job->octets = reshaped ? 0 : octets;
    if (step->gate)
        edges_deliver(job, step);

    const uint64_t dropped = burst->dropped & first_bits(burst->count);
    NF_EACH_BIT (i, dropped)
        job_drop(job, i, &step->tally->drops[burst->reasons[i] % NF_MAX_REASONS]);
    return dropped;
}

/* The same for those of some packets that are on the step's branch. They keep their places in the burst. */
static uint64_t process_some(struct worker *worker, struct job *job, const struct step *step, unsigned shard,
                             uint64_t mask)
{
    mask &= meant_for(&job->burst, step);
    if (!mask)
        return 0;
    if (mask == first_bits(job->burst.count))
        return process(job, step, shard);
    struct job *some = job_split(worker, job, mask);
    uint64_t their_drops = process(some, step, shard), dropped = 0;
    unsigned place = 0;
    NF_EACH_BIT (i, mask) {
        dropped |= (their_drops >> place & 1) << i;
        job->burst.packets[i] = some->burst.packets[place++];
    }
    job_free(worker, some);
    job->octets = 0;
    return dropped;
}

static uint16_t hash_of(const struct job *job, const struct nf_packet *packet)
{
    if (packet->flow.key.version)
        return packet->flow.hash;
    struct nf_packet scratch = {.buffer = packet->buffer, .frame = nf_bytes(packet), .length = packet->length};
    nf_parse(scratch.frame, scratch.length, &scratch.layout);
    nf_identify(&scratch, job->burst.reverse, &scratch.flow);
    return scratch.flow.hash;
}

/* Each packet goes to its shard and worker. Gives the mask of those that left the job. */
static uint64_t distribute(struct worker *worker, struct job *job, const struct step *step,
                           const struct placement *placement, unsigned parts)
{
    uint64_t in_part[MAX_SHARDS] = {0}, parts_used = 0;
    for (unsigned i = 0; i < job->burst.count; i++) {
        unsigned part = part_of(hash_of(job, &job->burst.packets[i]), parts);
        in_part[part] |= bit(i);
        parts_used |= bit(part);
    }

    uint64_t for_worker[MAX_WORKERS] = {0}, others = 0, gone = 0;
    NF_EACH_BIT (part, placement ? parts_used : 0) {
        unsigned target = placement->workers[part % placement->count];
        if (target != worker->index) {
            for_worker[target] |= in_part[part];
            others |= bit(target);
            parts_used &= ~bit(part);
        }
    }
    NF_EACH_BIT (target, others) {
        hand_over(worker, job_split(worker, job, for_worker[target]), &workers[target]);
        gone |= for_worker[target];
    }
    NF_EACH_BIT (part, parts_used)
        gone |= process_some(worker, job, step, part, in_part[part]);
    return gone;
}

/* These give false once the job is out of this worker's hands. */

static bool run_block(struct worker *worker, struct job *job, const struct step *step)
{
    const struct unit *unit = step->unit;
    const struct placement *placement = atomic_load_explicit(&unit->placement, memory_order_acquire);
    const unsigned parts = unit->store ? unit->store->shard_count : placement ? placement->count : 1;
    /* Packets that pass a branch by still go where it runs, or they would overtake others of their flow. */
    if (!job->origin.probe && parts > 1) {
        job_remove(job, distribute(worker, job, step, placement, parts));
    } else if (placement && placement->workers[0] != worker->index) {
        hand_over(worker, job, &workers[placement->workers[0]]);
        return false;
    } else if (!job->origin.probe) {
        job_remove(job, process_some(worker, job, step, 0, first_bits(job->burst.count)));
    }
    return true;
}

static bool run_step(struct worker *worker, struct job *job, const struct step *step)
{
    switch (step->kind) {
    case STEP_BLOCK:
        return run_block(worker, job, step);
    case STEP_FORK:
        return !fork_lanes(worker, job);
    case STEP_LINK:
        return !link_send(worker, job);
    case STEP_YIELD:
        give_way(worker, job);
        return true;
    case STEP_LANE_END:
        if (!job->fork)
            return true;
        lane_end(job);
        break;
    case STEP_EXIT:
        for (unsigned i = 0; job->program->kept && i < job->burst.count; i++)
            job->burst.packets[i].branches &= (uint16_t)~job->program->kept;
        transmit(worker, job);
        break;
    }
    job_free(worker, job);
    return false;
}

void run(struct worker *worker, struct job *job)
{
    for (; job->burst.count; job->step++)
        if (!run_step(worker, job, &job->program->steps[job->step]))
            return;
    job_free(worker, job);
}
