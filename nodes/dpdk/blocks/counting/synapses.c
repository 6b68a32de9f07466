/* Keeps each flow's histograms of packet length and of the gaps between packets, in bins that the chain chooses.
 * A flow's client is the end that sent its first packet. models/synapses.py reads the records. */
#include <nfweave/settings.h>

#include "blocks/counting/tracking.h"

#define MAX_BINS 48
/* Four counts travel as one number of 63 bits. Counting stops here for all bins at once, so their shares stay true. */
#define MAX_PACKETS 0x7fff
#define MICROSECOND 1000

enum { CLIENT_LENGTHS, SERVER_LENGTHS, GAPS, HISTOGRAMS };

struct bins {
    uint64_t idle;
    uint32_t digest;
    unsigned first[HISTOGRAMS + 1];
    uint32_t low[MAX_BINS], width[MAX_BINS]; /* in bytes or microseconds */
};

struct synapse {
    uint64_t last; /* one more than the last packet's time. It is 0 after a move, as clocks differ */
    uint32_t digest;
    uint16_t packets;
    uint8_t opened; /* 1: by a packet on the way back */
    _Alignas(8) uint16_t counts[MAX_BINS];
};

static bool read_histogram(json_t *list, struct bins *bins, unsigned histogram, struct nf_error *error)
{
    const unsigned first = bins->first[histogram];
    if (!json_is_array(list) || json_array_size(list) > MAX_BINS - first)
        return nf_refuse(error, "the histograms must be lists, of up to %d bins in all", MAX_BINS);
    for (unsigned i = 0; i < json_array_size(list); i++) {
        json_int_t low, end;
        if (!nf_unpack(json_array_get(list, i), error, "[II!]", &low, &end))
            return false;
        if (low < 0 || end <= low || end > UINT32_MAX)
            return nf_refuse(error, "a bin must be [low, end], rising, within 32 bits");
        bins->low[first + i] = (uint32_t)low;
        bins->width[first + i] = (uint32_t)(end - low);
    }
    bins->first[histogram + 1] = first + (unsigned)json_array_size(list);
    return true;
}

static void *prepare(json_t *json, struct nf_error *error)
{
    static const char *const names[HISTOGRAMS] = {"client_lengths", "server_lengths", "gaps"};
    struct bins bins = {0};
    uint64_t digest;
    if (!nf_read_number(json, "idle_timeout", 1, NF_LONGEST_TIME, &bins.idle, error) ||
        !nf_read_number(json, "digest", 1, UINT32_MAX, &digest, error))
        return NULL;
    bins.digest = (uint32_t)digest;
    for (unsigned i = 0; i < HISTOGRAMS; i++)
        if (!read_histogram(json_object_get(json, names[i]), &bins, i, error))
            return NULL;
    return nf_keep(&bins, sizeof bins, error);
}

static uint64_t timeout(const void *settings, const struct nf_flow *flow)
{
    (void)flow;
    return ((const struct bins *)settings)->idle;
}

static inline void count(struct synapse *synapse, const struct bins *bins, unsigned histogram, uint64_t value)
{
    for (unsigned i = bins->first[histogram]; i < bins->first[histogram + 1]; i++)
        synapse->counts[i] += value - bins->low[i] < bins->width[i];
}

static void process(struct nf_burst *burst, const struct nf_context *context)
{
    const struct bins *bins = context->settings;
    uint64_t *untracked = context->chain;
    struct nf_flow *found[NF_BURST];
    nf_flows_find(context, burst, found);
    for (unsigned i = 0; i < burst->count; i++) {
        const struct nf_packet *packet = &burst->packets[i];
        struct nf_flow *flow = nf_flow_of(context, packet, found[i]);
        if (!flow) {
            ++*untracked;
            continue;
        }
        struct synapse *synapse = nf_flow_value(flow);
        flow->expires = burst->now + bins->idle;
        /* It is new, or was counted in other bins. */
        if (synapse->digest != bins->digest)
            *synapse = (struct synapse){.digest = bins->digest,
                                        .opened = synapse->digest ? synapse->opened : (uint8_t)burst->reverse};
        if (synapse->packets >= MAX_PACKETS)
            continue;
        synapse->packets++;
        count(synapse, bins, synapse->opened == burst->reverse ? CLIENT_LENGTHS : SERVER_LENGTHS,
              packet->layout.end - packet->layout.l3);
        if (synapse->last)
            count(synapse, bins, GAPS, (burst->now + 1 - synapse->last) / MICROSECOND);
        synapse->last = burst->now + 1;
        nf_flow_changed(context, flow);
    }
}

#define FOUR(n)                                                                                                        \
    {                                                                                                                  \
        "counts_" #n, NF_NUMBER, offsetof(struct synapse, counts) + (n) * sizeof(uint64_t), sizeof(uint64_t),          \
            .optional = true                                                                                           \
    }

static const char *const directions[] = {"forward", "reverse", NULL};
static const struct nf_field fields[] = {
    {"bins", NF_NUMBER, offsetof(struct synapse, digest), sizeof(uint32_t), .optional = false},
    {"packets", NF_NUMBER, offsetof(struct synapse, packets), sizeof(uint16_t), .optional = false},
    {"opened", NF_CHOICE, offsetof(struct synapse, opened), 1, .choices = directions},
    FOUR(0),
    FOUR(1),
    FOUR(2),
    FOUR(3),
    FOUR(4),
    FOUR(5),
    FOUR(6),
    FOUR(7),
    FOUR(8),
    FOUR(9),
    FOUR(10),
    FOUR(11),
    {NULL},
};

static json_t *report(const struct nf_context *context)
{
    return json_pack("{s:I}", "untracked", (json_int_t)((const uint64_t *)context->chain)[0]);
}

static const struct nf_flow_type flows = {.size = sizeof(struct synapse), .fields = fields, .timeout = timeout};
static const struct nf_module module = {
    .prepare = prepare,
    .release = free,
    .chain_size = sizeof(uint64_t),
    .report = report,
    .flows = &flows,
    .by_flow = true,
};

NF_BLOCK(count_synapses, .process = process, .module = &module);
