#include "yielding.h"

#include <rte_cycles.h>

#include "executor.h"
#include "workers.h"

/* They count among the worker's queued packets, and leave room for others. A hold's release pauses at half. */
#define MOST_IN_LINE (MOST_QUEUED * 5 / 8)
/* The packets that a mouse may find just ahead of it. */
#define QUANTUM 32
/* How far back to look for a burst with room, as a chain's directions and other chains alternate. */
#define LOOK_BACK 8
/* A line that has just formed lets all others by for 100 us, which clears a train out of the receive queue. */
#define GRACE (rte_get_tsc_hz() / 10000)

void give_way(struct worker *worker, struct job *job)
{
    /* A probe may mark the end of a path's packets, so it goes behind them all. A capture has no queue to jump. */
    const uint64_t mask =
        job->origin.capture ? 0 : on_branch(&job->burst, job->origin.probe ? 0 : job->program->elephant);
    if (!mask)
        return;
    struct job *elephants = job_split(worker, job, mask);
    job_remove(job, mask);
    elephants->step++;
    elephants->yields = true;
    worker->queued += elephants->burst.count;
    line_join(worker, elephants);
}

static bool fits_earlier(struct line *line, const struct job *job)
{
    struct job *earlier = line->last;
    for (unsigned i = 0; earlier && earlier->program != job->program && i < LOOK_BACK; i++)
        earlier = earlier == line->first ? NULL : earlier->before;
    return earlier && earlier->burst.count + job->burst.count <= QUANTUM && job_absorb(earlier, job);
}

static void run_first(struct worker *worker)
{
    struct line *line = &worker->line;
    struct job *job = line->first;
    if (!(line->first = job->next))
        line->last = NULL;
    line->packets -= job->burst.count;
    worker->queued -= job->burst.count;
    run(worker, job);
}

void line_join(struct worker *worker, struct job *job)
{
    struct line *line = &worker->line;
    /* Probes are few, and a lost one would be taken for a lost mouse. */
    if (line->packets + job->burst.count > MOST_IN_LINE + (job->origin.probe ? NF_BURST : 0)) {
        worker->queued -= job->burst.count;
        job_abandon(worker, job, DROP_QUEUE_FULL);
        return;
    }
    line->packets += job->burst.count;
    if (fits_earlier(line, job)) {
        job_free(worker, job);
        return;
    }
    if (!line->first)
        line->due = rte_rdtsc() + GRACE;
    job_hold(job);
    job->next = NULL;
    job->before = line->last;
    *(line->last ? &line->last->next : &line->first) = job;
    line->last = job;
}

void line_serve(struct worker *worker)
{
    struct line *line = &worker->line;
    const bool others_wait = worker->received - line->received >= NF_BURST || worker->queued > line->packets;
    const uint64_t start = rte_rdtsc();
    line->received = worker->received;
    if (others_wait && start < line->due)
        return;
    for (unsigned served = 0; line->first && served < QUANTUM / 2; run_first(worker))
        served += line->first->burst.count;
    /* Others may now have as long as that took, and no longer: elephants keep half of a worker that is overloaded. */
    line->due = 2 * rte_rdtsc() - start;
}
