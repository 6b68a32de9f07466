/* What a chain lets one of its functions say about a flow, and hear.
 *
 * Such a function has a gate: the block `follow_flow` of the branch memory runs just before it, in both directions,
 * and puts on each packet what has been said of its flow. A message waits on its packet until the block returns, or
 * until the packet is back from another process, and is then entered in the gate's table.
 */
#ifndef NF_EDGES_H
#define NF_EDGES_H

#include "base.h"

#define MAX_BRANCHES 16

struct job;
struct step;

/* In a packet's `runtime.asks`. Four more bits hold the number of the branch that is to be the default. */
enum ask {
    ASK_SKIP = 1 << 0,
    ASK_REQUEST = 1 << 1,
    ASK_SIGNAL = 1 << 2,
    ASK_DEFAULT = 1 << 3,
    ASK_FOR_ALL = 1 << 4,
    ASK_NO_BRANCH = 1 << 5,
};
#define ASKED_BRANCH_SHIFT 8

/* Masks are of a packet's `branches`, but for `skip`. All that is 0 is not allowed. */
struct edges {
    uint32_t stamp;    /* differs when the bits mean other things */
    uint32_t skip;     /* its bit among a flow's skips */
    uint16_t on;       /* the branch that it lies on */
    uint16_t leaving;  /* the branches that leave it */
    uint16_t entrance; /* the sticky branch that it begins */
    uint16_t within;   /* the branch which that one leaves */
    uint16_t siblings; /* all that leave the same function as that one */
    uint16_t signals;  /* that it sends or hears */

    /* The branch that it begins, if that is sticky or on demand. */
    uint16_t watched;
    char *name;
    uint64_t bps;      /* reserved for it */
    uint64_t interval; /* between reports of demand, or 0 */
    bool drops;        /* while it is absent */

    uint16_t defaults[MAX_LABELS], sends[MAX_LABELS]; /* by label */
    char *heard[MAX_BRANCHES];                        /* each signal's label, by its bit */
};

/* How much one branch is used, by all of a revision's programs. */
struct usage {
    _Atomic uint64_t second_ends, octets, report_due, warning_due;
};

struct edges *edges_compile(json_t *text, struct nf_error *error);
void edges_release(struct edges *edges);

/* Enter the messages that the job's packets carry from a step that has a gate. */
void edges_deliver(struct job *job, const struct step *step);

#endif
