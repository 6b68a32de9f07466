/* The intrusion detector. It alerts once for each flow and pattern, labels the flow from then on, and never drops. */
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <stdlib.h>
#include <string.h>

#include <nfweave/flows.h>
#include <nfweave/settings.h>

#include "blocks/counting/tracking.h"
#include "stream.h"

#define SUSPECT 0
#define IDLE_TIME (300 * NF_SECOND)
#define BRIEF_TIME (30 * NF_SECOND) /* before any data, and after a FIN or RST */

struct watched {
    struct nf_stream streams[2];
    uint64_t serial; /* of the patterns that the matchers and `alerted` belong to */
    uint64_t alerted[NF_MAX_PATTERNS / 64];
    uint64_t octets; /* of payload, both ways */
    uint8_t suspect;
    bool carried_data, closed;
};

struct settings {
    struct nf_patterns *patterns;
    uint64_t skip_after;
};

struct shard {
    hs_scratch_t *scratch;
};

/* One packet's turn. */
struct visit {
    const struct nf_context *context;
    const struct nf_burst *burst;
    struct nf_packet *packet;
    struct nf_flow *flow;
    struct watched stand_in; /* for a packet whose flow cannot be kept */
    struct watched *watched; /* NULL until it is needed */
    bool opened;             /* some packet of the burst opened a flow */
};

static struct nf_patterns *patterns_of(const struct nf_context *context)
{
    return ((const struct settings *)context->settings)->patterns;
}

static struct watched *watch(struct visit *visit)
{
    if (visit->watched)
        return visit->watched;
    if (!visit->flow && visit->packet->flow.key.version) {
        visit->flow = nf_flow_open(visit->context, &visit->packet->flow);
        visit->opened = true;
    }
    if (!visit->flow)
        visit->stand_in = (struct watched){0};
    struct watched *watched = visit->watched = visit->flow ? nf_flow_value(visit->flow) : &visit->stand_in;
    const struct nf_patterns *patterns = patterns_of(visit->context);
    if (watched->serial != patterns->serial) {
        watched->serial = patterns->serial;
        memset(watched->alerted, 0, sizeof(watched->alerted));
        nf_stream_rewind(&watched->streams[0], visit->context->chain);
        nf_stream_rewind(&watched->streams[1], visit->context->chain);
    }
    return watched;
}

static int on_match(unsigned id, unsigned long long from, unsigned long long to, unsigned flags, void *user)
{
    (void)from, (void)to, (void)flags;
    struct visit *visit = user;
    struct watched *watched = watch(visit);
    uint64_t bit = UINT64_C(1) << id % 64;
    if (!(watched->alerted[id / 64] & bit)) {
        const struct nf_patterns *patterns = patterns_of(visit->context);
        const struct nf_key *key = &visit->packet->flow.key;
        nf_alert(visit->context, "intrusion", key->version ? key : NULL, "%s matched %s", patterns->names[id],
                 visit->burst->reverse ? "in reverse" : "going forward");
    }
    watched->alerted[id / 64] |= bit;
    if (!watched->suspect && visit->flow)
        nf_flow_changed(visit->context, visit->flow);
    watched->suspect = true;
    return 0;
}

static void forget(void *shard, void *chain, struct nf_flow *flow)
{
    (void)shard;
    struct watched *watched = nf_flow_value(flow);
    nf_stream_clear(&watched->streams[0], chain);
    nf_stream_clear(&watched->streams[1], chain);
}

static void take_segment(struct visit *visit, const struct nf_scanner *scanner, const uint8_t *data, unsigned length)
{
    struct tcphdr tcp;
    memcpy(&tcp, visit->packet->frame + visit->packet->layout.l4, sizeof(tcp));
    struct watched *watched = watch(visit);
    if (!visit->flow) {
        scanner->usage->untracked += length > 0;
        nf_scan_alone(scanner, data, length);
        return;
    }
    if (watched->closed && tcp.syn && !tcp.ack) {
        forget(NULL, scanner->usage, visit->flow);
        if (watched->suspect)
            nf_flow_changed(visit->context, visit->flow);
        *watched = (struct watched){.serial = watched->serial};
    }
    /* On a branch, it would see only pieces of the stream. */
    if (!watched->carried_data)
        nf_request(visit->context, visit->packet);
    watched->closed |= tcp.fin || tcp.rst;
    if (tcp.rst)
        nf_scan_alone(scanner, data, length);
    else
        nf_stream_take(&watched->streams[visit->burst->reverse], scanner, ntohl(tcp.seq) + tcp.syn, data, length,
                       tcp.fin);
}

static void renew(struct nf_flow *flow, uint64_t now, unsigned length)
{
    struct watched *watched = nf_flow_value(flow);
    const bool has_data = length > 0;
    watched->octets += length;
    watched->carried_data |= has_data || watched->suspect;
    flow->expires = now + (has_data || (watched->carried_data && !watched->closed) ? IDLE_TIME : BRIEF_TIME);
}

/* Whether it has let a clean flow go, which it may only if it is skippable: a long one, or one that it is told of.
 * Packets that were already on their way to it then pass unread too. */
static bool lets_go(const struct visit *visit, struct nf_packet *packet, uint16_t signals)
{
    const struct settings *settings = visit->context->settings;
    struct watched *watched = visit->flow ? nf_flow_value(visit->flow) : NULL;
    const bool done = packet->branches & signals || (watched && watched->octets >= settings->skip_after);
    if (!done || (watched && watched->suspect) || packet->layout.traits & (NF_FRAGMENT | NF_ICMP_ERROR))
        return false;
    if (!nf_is_syn(packet))
        return nf_skip(visit->context, packet);
    if (watched)
        watched->octets = 0;
    return false;
}

static void process(struct nf_burst *burst, const struct nf_context *context)
{
    struct visit visit = {.context = context, .burst = burst};
    const struct shard *shard = context->shard;
    const struct nf_scanner scanner = {patterns_of(context), shard->scratch, context->chain, on_match, &visit};
    const uint16_t signals = nf_signals(context, NULL);
    struct nf_flow *found[NF_BURST];
    nf_flows_find(context, burst, found);

    for (unsigned i = 0; i < burst->count; i++) {
        struct nf_packet *packet = &burst->packets[i];
        const struct nf_layout *layout = &packet->layout;
        if (!layout->version)
            continue;
        visit.packet = packet;
        visit.watched = NULL;
        visit.flow = found[i];
        if (!visit.flow && visit.opened && packet->flow.key.version)
            visit.flow = nf_flow_find(context, &packet->flow);

        if (lets_go(&visit, packet, signals))
            continue;

        const uint8_t *data = nf_bytes(packet) + layout->payload;
        unsigned length = layout->end - layout->payload;
        if (layout->proto == IPPROTO_TCP && (layout->traits & (NF_TRANSPORT | NF_FRAGMENT)) == NF_TRANSPORT)
            take_segment(&visit, &scanner, data, length);
        else
            nf_scan_alone(&scanner, data, length);

        if (visit.flow)
            renew(visit.flow, burst->now, length);
        if ((visit.flow || visit.watched) && watch(&visit)->suspect) {
            if (!burst->reverse)
                nf_label(context, packet, SUSPECT);
            nf_signal(context, packet, SUSPECT);
        }
    }
}

static void *prepare(json_t *json, struct nf_error *error)
{
    json_t *list;
    json_int_t skip_after = INT64_MAX;
    if (!nf_unpack(json, error, "{s:o, s?I}", "patterns", &list, "skip_after", &skip_after))
        return NULL;
    const struct settings settings = {nf_patterns_get(list, HS_MODE_STREAM, error), (uint64_t)skip_after};
    void *kept = settings.patterns ? nf_keep(&settings, sizeof settings, error) : NULL;
    if (settings.patterns && !kept)
        nf_patterns_put(settings.patterns);
    return kept;
}

static void release(void *settings)
{
    nf_patterns_put(((struct settings *)settings)->patterns);
    free(settings);
}

static void *open_shard(const struct nf_sizes *sizes, struct nf_error *error)
{
    (void)sizes;
    return calloc(1, sizeof(struct shard)) ?: nf_refuse(error, "there is no memory for the detector");
}

static void close_shard(void *state)
{
    struct shard *shard = state;
    hs_free_scratch(shard->scratch);
    free(shard);
}

static bool join(const struct nf_context *context, struct nf_error *error)
{
    struct shard *shard = context->shard;
    return nf_patterns_fit(patterns_of(context), &shard->scratch, error);
}

static json_t *report(const struct nf_context *context)
{
    const struct nf_usage *usage = context->chain;
    return json_pack("{s:I,s:I,s:I,s:I}", "gaps", (json_int_t)usage->gaps, "untracked", (json_int_t)usage->untracked,
                     "held_bytes", (json_int_t)usage->held, "matcher_bytes", (json_int_t)usage->matchers);
}

static uint64_t timeout(const void *settings, const struct nf_flow *flow)
{
    (void)settings;
    return ((const struct watched *)nf_flow_value(flow))->suspect ? IDLE_TIME : BRIEF_TIME;
}

/* Streams stay behind, but a suspect must not leave its branch because the detector has moved. */
static const struct nf_field fields[] = {
    {"suspect", NF_NUMBER, offsetof(struct watched, suspect), sizeof(uint8_t), .optional = true},
    {NULL},
};
static const struct nf_flow_type flows = {
    .size = sizeof(struct watched), .fields = fields, .timeout = timeout, .forget = forget};

static const struct nf_module module = {
    .prepare = prepare,
    .release = release,
    .open = open_shard,
    .close = close_shard,
    .chain_size = sizeof(struct nf_usage),
    .join = join,
    .report = report,
    .flows = &flows,
    .by_flow = true,
};

NF_BLOCK(inspect, .process = process, .module = &module);
