/* A job is a burst on its way through a program. It passes between workers as one pointer. */
#ifndef NF_JOBS_H
#define NF_JOBS_H

#include "programs.h"

struct worker;

/* Why the node itself drops a packet. */
enum node_drop {
    DROP_UNCLASSIFIED,
    DROP_BAD_NSH,
    DROP_UNKNOWN_PATH,
    DROP_RUNT,
    DROP_TOO_LONG,
    DROP_QUEUE_FULL,
    DROP_PORT_FULL,
    DROP_PROCESS_DOWN,
    NODE_DROPS
};

extern nf_counter node_drops[NODE_DROPS];
/* Set whenever this thread changes the length of a packet. */
extern _Thread_local bool reshaped;

/* How a burst came, and so how it leaves. */
struct origin {
    struct capture *capture; /* or else a port */
    uint16_t port;
    bool nsh, probe;
};

struct job {
    const struct program *program;
    unsigned step;
    struct origin origin;
    bool holds;        /* its revision */
    bool yields;       /* its packets are elephants', and wait in each worker's line */
    struct fork *fork; /* if it is part of a lane */
    unsigned lane;
    struct job *next, *before;
    uint64_t octets; /* of its packets, or 0 once they have changed */
    struct nf_burst burst;
};

struct job *job_new(struct worker *worker, const struct program *program, struct origin origin, uint64_t now);

/* An empty job at the same point. */
struct job *job_beside(struct worker *worker, const struct job *job);

/* A job with copies of some of its packets. */
struct job *job_split(struct worker *worker, struct job *job, uint64_t mask);

/* Add the packets of a later job at the same point, if they fit. That one must then be freed. */
bool job_absorb(struct job *job, const struct job *next);

/* It must have no packets left to pass on. */
void job_free(struct worker *worker, struct job *job);

/* It is going to outlast this turn of its worker. */
void job_hold(struct job *job);

/* End one packet, and count it. It stays in the burst until job_remove. */
void job_drop(struct job *job, unsigned index, nf_counter *reason);

/* End all its packets, and the job. */
void job_abandon(struct worker *worker, struct job *job, enum node_drop reason);

void job_remove(struct job *job, uint64_t mask);

/* The mask of the packets that have taken all these branches. */
static inline uint64_t on_branch(const struct nf_burst *burst, uint16_t needs)
{
    if (!needs)
        return first_bits(burst->count);
    uint64_t mask = 0;
    for (unsigned i = 0; i < burst->count; i++)
        mask |= (uint64_t)((burst->packets[i].branches & needs) == needs) << i;
    return mask;
}

/* The mask of the packets that a step is for. */
static inline uint64_t meant_for(const struct nf_burst *burst, const struct step *step)
{
    uint64_t mask = on_branch(burst, step->needs);
    for (unsigned i = 0; step->gate && i < burst->count; i++)
        mask &= ~((uint64_t)burst->packets[i].runtime.skipping << i);
    return mask;
}

#endif
