/* A link takes bursts through another process, over memif, and carries on with what comes back.
 *
 * The other end is an ordinary node. Each packet goes with NSH and a ticket, which that node echoes, and a probe
 * follows the burst. When the probe returns, the packets that have not are known to be dropped.
 */
#ifndef NF_LINKS_H
#define NF_LINKS_H

#include "jobs.h"

/* A link lasts as long as the node. */
struct link *link_named(const char *name, struct nf_error *error);

/* Take the job at its link. False if it need not wait, when it has lost the packets that could not cross. */
bool link_send(struct worker *worker, struct job *job);

/* Carry on with the bursts that are back, or lost. False if nothing came. */
bool links_poll(struct worker *worker);

/* Once the workers have stopped. */
void links_clear(void);

#endif
