/* A program is what the node does with the packets that arrive at one position of one path.
 *
 * A chain's programs and settings make a revision, which is never written once packets can find it. A change
 * publishes a new one, and frees the old when every worker has passed a quiet point (RCU) and no waiting burst holds
 * it. So each packet runs one revision whole, and none is lost.
 */
#ifndef NF_PROGRAMS_H
#define NF_PROGRAMS_H

#include "edges.h"
#include "roles.h"

#define MAX_LANES 32

/* A fork's lanes follow it, each closed by a LANE_END. Run straight through, they are the sequential chain. */
enum step_kind { STEP_BLOCK, STEP_FORK, STEP_LANE_END, STEP_LINK, STEP_YIELD, STEP_EXIT };

struct lane {
    unsigned first, end; /* its steps, and its LANE_END */
    bool copy;
};

struct step {
    enum step_kind kind;
    uint16_t needs;      /* branches */
    struct edges *edges; /* NULL if its function can say and hear nothing */
    unsigned gate;       /* how many steps back its function's gate is, or 0 */

    const struct unit *unit;
    const void *settings;
    struct role *role;
    const struct seat *seats;
    struct tally *tally;
    unsigned label_count;
    uint16_t *labels; /* the branches that each sets */

    unsigned lane_count;
    struct lane *lanes;

    struct link *link;
    uint32_t path; /* in the other process */
};

struct program {
    struct revision *revision;
    const struct program *next; /* on the same path */
    uint32_t path;
    uint8_t position;
    bool reverse, carries_branches;
    /* Of a packet's `branches`: those that are no branch, the one that marks an elephant, and those that stay here. */
    uint16_t marks, elephant, kept;
    uint32_t hash_low, hash_high;
    unsigned step_count;
    struct step *steps;
};

struct revision {
    _Atomic unsigned held;                    /* by bursts that wait in a queue, at a join or on a link */
    _Atomic(const struct revision *) leaving; /* the one before, while bursts may hold it */
    size_t binding_count, program_count;
    struct binding *bindings;
    struct program *programs;
    struct usage usage[MAX_BRANCHES];
};

/* Where a block runs. */
struct nf_site {
    const struct program *program;
    const struct step *step;
    unsigned shard;
    uint64_t now;
    bool live;
};

/* `program` must be released whatever comes. */
bool program_compile(struct program *program, struct revision *revision, json_t *text, struct nf_error *error);
void program_release(struct program *program);

struct binding *binding_named(const struct revision *revision, const char *instance);

#endif
