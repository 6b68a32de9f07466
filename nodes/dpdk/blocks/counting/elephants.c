/* Counts each flow's bytes, and calls it an elephant from the packet that takes it to a threshold. */
#include <nfweave/settings.h>

#include "blocks/counting/tracking.h"

#define MAX_THRESHOLD UINT64_C(1000000000000000)

enum { ELEPHANT };

struct settings {
    uint64_t threshold, idle_timeout;
};

struct size {
    uint64_t octets;
    uint8_t elephant;
};

struct totals {
    uint64_t elephants, untracked;
};

static void *prepare(json_t *json, struct nf_error *error)
{
    struct settings settings;
    if (!nf_read_number(json, "elephant_bytes", 1, MAX_THRESHOLD, &settings.threshold, error) ||
        !nf_read_number(json, "idle_timeout", 1, NF_LONGEST_TIME, &settings.idle_timeout, error))
        return NULL;
    return nf_keep(&settings, sizeof settings, error);
}

/* Each message does something only if the chain declares its edge. */
static void call_elephant(const struct nf_context *context, struct nf_packet *packet, bool reverse)
{
    if (!reverse)
        nf_label(context, packet, ELEPHANT);
    nf_give_way(context, packet);
    nf_signal(context, packet, ELEPHANT);
    /* Once it no longer sees the flow, the default edge does its labelling. */
    if (nf_skip(context, packet))
        nf_change_default(context, packet, ELEPHANT, NF_THIS_FLOW);
}

static void process(struct nf_burst *burst, const struct nf_context *context)
{
    const struct settings *settings = context->settings;
    struct totals *totals = context->chain;
    struct nf_flow *found[NF_BURST];
    nf_flows_find(context, burst, found);
    for (unsigned i = 0; i < burst->count; i++) {
        struct nf_packet *packet = &burst->packets[i];
        struct nf_flow *flow = nf_flow_of(context, packet, found[i]);
        if (!flow) {
            totals->untracked++;
            continue;
        }
        struct size *size = nf_flow_value(flow);
        size->octets += packet->length;
        if (!size->elephant && size->octets >= settings->threshold) {
            size->elephant = true;
            totals->elephants++;
            nf_alert(context, "elephant", &flow->key, "the flow has carried %" PRIu64 " bytes", size->octets);
        }
        if (size->elephant)
            call_elephant(context, packet, burst->reverse);
        flow->expires = burst->now + settings->idle_timeout;
        nf_flow_changed(context, flow);
    }
}

static json_t *report(const struct nf_context *context)
{
    const struct totals *totals = context->chain;
    return json_pack("{s:I, s:I}", "elephants", (json_int_t)totals->elephants, "untracked",
                     (json_int_t)totals->untracked);
}

static uint64_t timeout(const void *settings, const struct nf_flow *flow)
{
    (void)flow;
    return ((const struct settings *)settings)->idle_timeout;
}

static const struct nf_field fields[] = {
    {"octets", NF_NUMBER, offsetof(struct size, octets), sizeof(uint64_t), .optional = true},
    {"elephant", NF_NUMBER, offsetof(struct size, elephant), sizeof(uint8_t), .optional = true},
    {NULL},
};
static const struct nf_flow_type flows = {.size = sizeof(struct size), .fields = fields, .timeout = timeout};
static const struct nf_module module = {
    .prepare = prepare,
    .release = free,
    .chain_size = sizeof(struct totals),
    .report = report,
    .flows = &flows,
    .by_flow = true,
};

NF_BLOCK(detect_elephants, .process = process, .module = &module);
