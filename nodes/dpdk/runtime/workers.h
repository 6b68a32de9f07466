/* The threads that move packets. Each polls its receive queues and its ring, and sleeps when all are empty. */
#ifndef NF_WORKERS_H
#define NF_WORKERS_H

#include "ports.h"

#define MAX_INLETS 32
/* The packets that may wait for one worker. */
#define MOST_QUEUED 2048

/* Elephants' bursts, oldest first. See yielding.h. */
struct line {
    struct job *first, *last;
    unsigned packets;
    uint64_t due;      /* the cycle from which others no longer go first */
    uint64_t received; /* the worker's count, at the last look */
};

struct worker {
    _Alignas(64) unsigned index;
    int core, numa; /* -1 if it is not pinned */
    int heap;       /* the `socket_id` for memory that it uses */
    pthread_t thread;
    _Atomic pid_t tid;
    unsigned inlet_count;
    struct inlet inlets[MAX_INLETS];
    struct rte_ring *ring;
    int doorbell;

    struct job *spare_jobs;
    unsigned spare_count;
    struct fork *forks;      /* that it will join, oldest first */
    struct link *busy_links; /* that it awaits packets from */
    const struct revision *waited_for;
    struct line line;
    nf_counter received, sent, busy_cycles;

    /* Other threads write these. */
    _Alignas(64) _Atomic unsigned queued;
    _Atomic bool asleep;
    _Atomic(void (*)(struct worker *, void *)) errand;
    void *errand_argument;
};

extern struct worker workers[MAX_WORKERS];
extern unsigned worker_count;
/* No worker lets a packet in, and those that are inside carry on. */
extern _Atomic bool intake_paused;

/* `cores` has a core's number, or null, for each. */
bool workers_create(json_t *cores, struct nf_error *error);
bool workers_start(uint64_t longest_sleep, struct nf_error *error);
void workers_stop(void);

/* If not, each is taken to have a core to itself. */
bool workers_may_sleep(void);

/* Return once no worker can still see what was unpublished before the call. */
void workers_synchronise(void);

/* Have the first worker call a function, and wait for it. */
void workers_borrow(void (*errand)(struct worker *, void *), void *argument);

/* Poll its receive queues once. False if they were empty. */
bool worker_poll(struct worker *worker);

/* Give the job to another worker, or drop its packets if too many wait there. */
void hand_over(struct worker *worker, struct job *job, struct worker *target);

void wake(struct worker *worker);

/* In ns. It never goes back. */
uint64_t clock_now(void);

#endif
