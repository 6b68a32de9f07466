/* Elephants give way: their bursts wait in a line of each worker's, while it takes and runs other packets.
 *
 * Mice are run just as any other chain's packets are, so a chain gains nothing on another. A flow keeps its order, as
 * only its later packets are marked, and a burst that has once waited waits in the line of every worker that it meets.
 */
#ifndef NF_YIELDING_H
#define NF_YIELDING_H

#include "jobs.h"

/* Take the job's elephants out of it, to carry on later from the next step. */
void give_way(struct worker *worker, struct job *job);

/* Put a job at the end of the line, or drop its packets if that is full. */
void line_join(struct worker *worker, struct job *job);

/* Run the first of the line, if it is their turn. */
void line_serve(struct worker *worker);

#endif
