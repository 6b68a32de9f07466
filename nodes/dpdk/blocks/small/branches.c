/* The branch memory: the branches that a flow's forward packets took, so that its replies take them too, and what
 * functions have said of it. See runtime/edges.h. */
#include "branches.h"

#include <inttypes.h>

#include "blocks/counting/tracking.h"
#include "runtime/programs.h"

#define IDLE_TIMEOUT (300 * NF_SECOND)
#define DEFAULT_LASTS (10 * NF_SECOND)
#define WARNING_INTERVAL (10 * NF_SECOND)

enum { TABLE_FULL };
enum { AWAITING_BRANCH };

struct remembered {
    uint16_t branches;
    uint16_t signals, requested, defaults;
    uint32_t skips;
    uint32_t stamp; /* of the edges that the four above belong to */
};

struct chain {
    uint64_t skipped, diverted, unheard;
    /* Default edges for every flow, and when each ends. */
    uint16_t defaults;
    uint32_t stamp;
    uint64_t until[MAX_BRANCHES];
};

static void add_branches(const struct nf_context *context, struct nf_flow *flow, uint16_t branches)
{
    struct remembered *known = nf_flow_value(flow);
    flow->expires = context->site->now + IDLE_TIMEOUT;
    if (branches & ~known->branches) {
        known->branches |= branches;
        nf_flow_changed(context, flow);
    }
}

static void remember(struct nf_burst *burst, const struct nf_context *context)
{
    const uint16_t marks = context->site->program->marks;
    struct nf_flow *found[NF_BURST];
    nf_flows_find(context, burst, found);
    for (unsigned i = 0; i < burst->count; i++) {
        const struct nf_packet *packet = &burst->packets[i];
        const uint16_t branches = packet->branches & ~marks;
        struct nf_flow *flow = found[i];
        if (branches && packet->flow.key.version && !(flow = nf_flow_of(context, packet, flow)))
            nf_drop(burst, i, TABLE_FULL); /* or else its replies would skip the branch */
        else if (flow)
            add_branches(context, flow, branches);
    }
}

static void recall(struct nf_burst *burst, const struct nf_context *context)
{
    const uint16_t marks = context->site->program->marks;
    struct nf_flow *found[NF_BURST];
    nf_flows_find(context, burst, found);
    for (unsigned i = 0; i < burst->count; i++)
        if (found[i]) {
            burst->packets[i].branches |= ((const struct remembered *)nf_flow_value(found[i]))->branches & ~marks;
            found[i]->expires = burst->now + IDLE_TIMEOUT;
        }
}

/* What was said under other edges is forgotten, or one function's skip could become another's. */
static struct remembered *said_of(const struct nf_context *context, struct nf_flow *flow)
{
    const uint32_t stamp = context->site->step->edges->stamp;
    struct remembered *known = nf_flow_value(flow);
    if (known->stamp != stamp)
        *known = (struct remembered){.branches = known->branches, .stamp = stamp};
    flow->expires = context->site->now + IDLE_TIMEOUT;
    return known;
}

void memory_enter(const struct nf_context *context, const struct nf_packet *packet, unsigned asks, uint16_t branch)
{
    const struct edges *edges = context->site->step->edges;
    struct nf_flow *flow = nf_flow_of(context, packet, NULL);
    if (!flow) {
        ((struct chain *)context->chain)->unheard++;
        return;
    }
    struct remembered *known = said_of(context, flow);
    const struct remembered before = *known;
    known->skips |= asks & ASK_SKIP ? edges->skip : 0;
    known->requested |= asks & ASK_REQUEST ? edges->entrance : 0;
    known->signals |= packet->branches & edges->signals;
    if (asks & ASK_DEFAULT)
        known->defaults = (known->defaults & ~edges->leaving) | (branch & edges->leaving);
    if (memcmp(&before, known, sizeof before) != 0)
        nf_flow_changed(context, flow);
}

static uint16_t common_default(const struct nf_context *context)
{
    const struct edges *edges = context->site->step->edges;
    struct chain *chain = context->chain;
    NF_EACH_BIT (i, chain->defaults)
        if (chain->stamp != edges->stamp || chain->until[i] <= context->site->now)
            chain->defaults &= (uint16_t)~bit(i);
    return chain->defaults & edges->leaving;
}

void memory_change_default(const struct nf_context *context, uint16_t branch)
{
    const struct edges *edges = context->site->step->edges;
    struct chain *chain = context->chain;
    branch &= edges->leaving;
    if (branch != common_default(context) && branch && !context->site->shard)
        nf_alert(context, "default_changed", NULL, "every flow takes branch %d for now", __builtin_ctz(branch) + 1);
    chain->defaults = (chain->defaults & ~edges->leaving) | branch;
    chain->stamp = edges->stamp;
    NF_EACH_BIT (i, branch)
        chain->until[i] = context->site->now + DEFAULT_LASTS;
}

/* True for one caller in each interval. */
static bool is_due(_Atomic uint64_t *due, uint64_t now, uint64_t interval)
{
    uint64_t was = *due;
    return now >= was && atomic_compare_exchange_strong(due, &was, now + interval);
}

/* Tell of packets that take a branch on demand, and of more than was reserved for a branch. */
static void watch(const struct nf_context *context, const struct nf_burst *burst)
{
    const struct edges *edges = context->site->step->edges;
    const uint64_t now = context->site->now;
    uint64_t octets = 0;
    for (unsigned i = 0; edges->watched && i < burst->count; i++)
        octets += burst->packets[i].branches & edges->watched ? burst->packets[i].length : 0;
    if (!octets)
        return;
    struct usage *usage = &context->site->program->revision->usage[__builtin_ctz(edges->watched)];
    if (edges->interval && is_due(&usage->report_due, now, edges->interval))
        nf_alert(context, "demand", NULL, "%d", __builtin_ctz(edges->watched));
    if (is_due(&usage->second_ends, now, NF_SECOND))
        usage->octets = 0;
    octets += atomic_fetch_add(&usage->octets, octets);
    if (edges->bps && 8 * octets > edges->bps && is_due(&usage->warning_due, now, WARNING_INTERVAL))
        nf_alert(context, "over_share", NULL,
                 "the branch to %.60s carries more than the %" PRIu64 " bit/s reserved for it", edges->name,
                 edges->bps);
}

/* Each connection is met afresh. An error or a fragment shares its key with other packets. */
static bool skips(const struct nf_context *context, const struct nf_packet *packet, struct nf_flow *flow)
{
    struct remembered *known = nf_flow_value(flow);
    const uint32_t own = context->site->step->edges->skip;
    if (known->skips & own && nf_is_syn(packet)) {
        known->skips &= ~own;
        nf_flow_changed(context, flow);
    }
    return known->skips & own && !(packet->layout.traits & (NF_FRAGMENT | NF_ICMP_ERROR));
}

/* The branches that a forward packet is to take without being labelled. */
static uint16_t diversions(const struct edges *edges, uint16_t branches, const struct remembered *known,
                           uint16_t common)
{
    uint16_t more = 0;
    if (!(branches & edges->siblings) && (branches & edges->within) == edges->within)
        more = known->requested & edges->entrance;
    if (((branches | more) & edges->on) == edges->on)
        more |= known->defaults & edges->leaving ? known->defaults & edges->leaving : common;
    return more;
}

static void follow(struct nf_burst *burst, const struct nf_context *context)
{
    static const struct remembered nothing;
    const struct edges *edges = context->site->step->edges;
    struct chain *chain = context->chain;
    const uint16_t common = common_default(context);
    struct nf_flow *found[NF_BURST] = {0};
    if (nf_flows_count(context->flows))
        nf_flows_find(context, burst, found);
    for (unsigned i = 0; i < burst->count; i++) {
        struct nf_packet *packet = &burst->packets[i];
        const struct remembered *known = found[i] ? said_of(context, found[i]) : &nothing;
        if (packet->branches & edges->signals & ~known->signals && packet->flow.key.version)
            memory_enter(context, packet, ASK_SIGNAL, 0);
        const uint16_t more = burst->reverse ? 0 : diversions(edges, packet->branches, known, common);
        packet->branches |= more | (known->signals & edges->signals);
        packet->runtime.skipping = found[i] && skips(context, packet, found[i]);
        chain->diverted += more != 0;
        chain->skipped += packet->runtime.skipping;
    }
    watch(context, burst);
}

/* In the place of a branch that is on demand, and not there. */
static void stand_in(struct nf_burst *burst, const struct nf_context *context)
{
    const struct edges *edges = context->site->step->edges;
    if (burst->reverse)
        recall(burst, context);
    for (unsigned i = 0; i < burst->count; i++) {
        const struct nf_packet *packet = &burst->packets[i];
        if (!(packet->branches & edges->watched))
            continue;
        struct nf_flow *flow = burst->reverse ? NULL : nf_flow_of(context, packet, NULL);
        if (flow)
            add_branches(context, flow, packet->branches & ~context->site->program->marks);
        if (edges->drops)
            nf_drop(burst, i, AWAITING_BRANCH);
    }
    watch(context, burst);
}

bool memory_reads_edges(const struct nf_block *block)
{
    return block->process == follow || block->process == stand_in;
}

static json_t *report(const struct nf_context *context)
{
    const struct chain *chain = context->chain;
    return json_pack("{s:I, s:I, s:I}", "skipped", (json_int_t)chain->skipped, "diverted", (json_int_t)chain->diverted,
                     "unheard", (json_int_t)chain->unheard);
}

static uint64_t timeout(const void *settings, const struct nf_flow *flow)
{
    (void)settings;
    (void)flow;
    return IDLE_TIMEOUT;
}

/* Whatever sends the flow to a function adds up. A skip may since have ended, so the later record decides on those. */
static void merge(struct nf_flow *flow, const struct nf_flow *record)
{
    struct remembered *own = nf_flow_value(flow);
    const struct remembered *other = nf_flow_value(record);
    const bool later = record->version > flow->version;
    own->branches |= other->branches;
    if (other->stamp && other->stamp != own->stamp && (later || !own->stamp))
        *own = (struct remembered){.branches = own->branches, .skips = other->skips, .stamp = other->stamp};
    if (other->stamp != own->stamp)
        return;
    own->signals |= other->signals;
    own->requested |= other->requested;
    own->defaults |= other->defaults;
    if (record->version >= flow->version)
        own->skips = other->skips | (later ? 0 : own->skips);
}

#define FIELD(name)                                                                                                    \
    {                                                                                                                  \
#name, NF_NUMBER, offsetof(struct remembered, name), sizeof(((struct remembered *)0)->name), .optional = true  \
    }

static const struct nf_field fields[] = {
    FIELD(branches), FIELD(signals), FIELD(requested), FIELD(defaults), FIELD(skips), FIELD(stamp), {NULL},
};
static const struct nf_flow_type flows = {
    .size = sizeof(struct remembered), .fields = fields, .timeout = timeout, .merge = merge};
static const struct nf_module module = {
    .chain_size = sizeof(struct chain), .report = report, .flows = &flows, .by_flow = true};

NF_BLOCK(remember_branch, .process = remember, .module = &module, .reasons = {"table_full"});
NF_BLOCK(recall_branch, .process = recall, .module = &module);
NF_BLOCK(follow_flow, .process = follow, .module = &module);
NF_BLOCK(await_branch, .process = stand_in, .module = &module, .reasons = {"awaiting_branch"});
