/* What the node's workers do in a turn: they take packets from ports, and jobs from one another. */
#include <rte_ring.h>

#include "executor.h"
#include "holds.h"
#include "host.h"
#include "lanes.h"
#include "links.h"
#include "services.h"
#include "yielding.h"

#define JOBS_IN_A_TURN 32

void hand_over(struct worker *worker, struct job *job, struct worker *target)
{
    const unsigned count = job->burst.count;
    job_hold(job);
    if (atomic_fetch_add(&target->queued, count) + count > MOST_QUEUED || rte_ring_enqueue(target->ring, job)) {
        target->queued -= count;
        job_abandon(worker, job, DROP_QUEUE_FULL);
    }
    wake(target);
}

static bool serve_ring(struct worker *worker)
{
    struct job *jobs[JOBS_IN_A_TURN];
    const unsigned count = rte_ring_dequeue_burst(worker->ring, (void **)jobs, JOBS_IN_A_TURN, NULL);
    for (unsigned i = 0; i < count;) {
        struct job *job = jobs[i++];
        /* A worker that is behind gets small bursts from one that is not, and would never catch up on those. */
        while (i < count && job_absorb(job, jobs[i]))
            job_free(worker, jobs[i++]);
        if (job->yields && !job->fork) {
            line_join(worker, job);
            continue;
        }
        worker->queued -= job->burst.count;
        run(worker, job);
    }
    return count;
}

bool worker_continue(struct worker *worker)
{
    bool worked = serve_ring(worker);
    worked |= !intake_paused && hold_release(worker);
    if (worker->line.first) {
        line_serve(worker);
        worked = true;
    }
    while (worker->forks && join_lanes(worker))
        worked = true;
    return (worker->busy_links && links_poll(worker)) || worked;
}

void worker_receive(struct worker *worker, struct rte_mbuf *buffers[], unsigned count, uint16_t port)
{
    receive(worker, buffers, hold_back(worker, buffers, count, port), (struct origin){.port = port}, clock_now());
}
