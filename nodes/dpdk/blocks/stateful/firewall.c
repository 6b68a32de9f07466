/* The stateful firewall. Rules judge a packet that belongs to no flow, and the rest of its flow then passes. */
#include <nfweave/flows.h>

#include "blocks/headers/headers.h"
#include "blocks/stateful/connection.h"
#include "blocks/stateful/policy.h"

enum { DENIED = NF_OWN_REASONS, BAD_TCP_FLAGS, UNRELATED, TABLE_FULL, SIGNALLED, PASS };

struct connection {
    uint8_t reverse; /* the far end opened it */
    uint8_t state;
};

static void enter_state(const struct nf_context *context, struct nf_flow *flow, uint8_t state, uint64_t now)
{
    struct connection *connection = nf_flow_value(flow);
    if (state != connection->state) {
        connection->state = state;
        nf_flow_changed(context, flow);
    }
    flow->expires = now + nf_idle_time(flow->key.proto, state);
}

/* The flow's next state, or NF_STRAY. */
static uint8_t follow(const struct nf_flow *flow, const struct nf_packet *packet, bool reverse)
{
    const struct connection *connection = nf_flow_value(flow);
    bool responder = reverse != connection->reverse;
    if (flow->key.proto == IPPROTO_TCP)
        return nf_next_states[connection->state][responder][nf_segment_of(packet)];
    if (flow->key.proto == nf_icmp_proto(flow->key.version) &&
        !(packet->layout.traits & (responder ? NF_ICMP_REPLY : NF_ICMP_REQUEST)))
        return NF_STRAY;
    return NF_ESTABLISHED;
}

/* The rules allow the packet, which begins a flow afresh. `flow` is any that has its key. */
static unsigned begin(const struct nf_context *context, const struct nf_burst *burst, const struct nf_packet *packet,
                      struct nf_flow *flow)
{
    const struct nf_key *key = &packet->flow.key;
    if (key->proto == nf_icmp_proto(key->version) && !(packet->layout.traits & NF_ICMP_REQUEST))
        return PASS; /* nothing answers it */
    if (flow)
        nf_flow_changed(context, flow);
    else if (!(flow = nf_flow_open(context, &packet->flow)))
        return TABLE_FULL;
    struct connection *connection = nf_flow_value(flow);
    *connection = (struct connection){burst->reverse, nf_first_state(key->proto, nf_segment_of(packet))};
    flow->expires = burst->now + nf_idle_time(key->proto, connection->state);
    return PASS;
}

/* `allowed` is the rules' word on a packet that has no flow. */
static unsigned judge(const struct nf_context *context, const struct nf_burst *burst, const struct nf_packet *packet,
                      struct nf_flow *flow, bool allowed)
{
    if (nf_cannot_judge(packet))
        return nf_why_not_judged(packet);
    if (nf_segment_of(packet) == NF_BAD_FLAGS)
        return BAD_TCP_FLAGS;
    if (flow && flow->denied)
        return DENIED;
    if (packet->layout.traits & NF_ICMP_ERROR)
        return flow ? PASS : UNRELATED;
    if (flow) {
        uint8_t state = follow(flow, packet, burst->reverse);
        if (state != NF_STRAY) {
            enter_state(context, flow, state, burst->now);
            return PASS;
        }
        allowed = nf_policy_allows(context->settings, &packet->flow.key, burst->reverse);
    }
    return allowed ? begin(context, burst, packet, flow) : DENIED;
}

/* Pass the packet if that is all there is to do. */
static inline bool pass_routine(const struct nf_packet *packet, struct nf_flow *flow, uint64_t now)
{
    if (!flow || !nf_is_routine(packet, flow, ((struct connection *)nf_flow_value(flow))->state))
        return false;
    flow->expires = now + nf_idle_time(packet->layout.proto, NF_ESTABLISHED);
    return true;
}

/* The burst's packets from `first` on, in order. Those with no flow meet the rules together. */
__attribute__((noinline)) static void judge_rest(struct nf_burst *burst, const struct nf_context *context,
                                                 struct nf_flow *const found[], unsigned first)
{
    uint64_t unknown = 0, missed = 0;
    for (unsigned i = first; i < burst->count; i++)
        unknown |= (uint64_t)!found[i] << i;
    uint64_t allowed = nf_policy_judge(context->settings, burst, unknown);
    for (unsigned i = first; i < burst->count; i++) {
        const struct nf_packet *packet = &burst->packets[i];
        if (pass_routine(packet, found[i], burst->now))
            continue;
        struct nf_flow *flow = found[i] ? found[i] : nf_flow_find_again(context, &packet->flow, &missed);
        unsigned verdict = judge(context, burst, packet, flow, allowed >> i & 1);
        if (verdict != PASS)
            nf_drop(burst, i, verdict);
    }
}

static void process(struct nf_burst *burst, const struct nf_context *context)
{
    struct nf_flow *found[NF_BURST];
    nf_flows_find(context, burst, found);
    const uint64_t now = burst->now;
    const unsigned count = burst->count;
    unsigned passed = 0;
    while (passed < count && pass_routine(&burst->packets[passed], found[passed], now))
        passed++;
    if (passed < count)
        judge_rest(burst, context, found, passed);
    const uint16_t signals = nf_signals(context, NULL);
    for (unsigned i = 0; signals && i < count; i++)
        if (burst->packets[i].branches & signals)
            nf_drop(burst, i, SIGNALLED);
}

static bool admits(const void *settings, const struct nf_flow *flow)
{
    const struct connection *connection = nf_flow_value(flow);
    return nf_policy_allows(settings, &flow->key, connection->reverse);
}

static uint64_t timeout(const void *settings, const struct nf_flow *flow)
{
    (void)settings;
    const struct connection *connection = nf_flow_value(flow);
    return nf_idle_time(flow->key.proto, connection->state);
}

static const char *const directions[] = {"forward", "reverse", NULL};

static const struct nf_field fields[] = {
    {"opened", NF_CHOICE, offsetof(struct connection, reverse), 1, directions},
    {"tcp", NF_CHOICE, offsetof(struct connection, state), 1, nf_state_names, .optional = true},
    {NULL},
};

static const struct nf_flow_type flow_type = {
    .size = sizeof(struct connection), .fields = fields, .admits = admits, .timeout = timeout};

static const struct nf_module module = {
    .prepare = nf_policy_prepare, .release = nf_policy_release, .flows = &flow_type, .by_flow = true};

NF_BLOCK(track_and_filter, .process = process, .module = &module,
         .reasons = {NF_COMMON_REASONS, "denied", "bad_tcp_flags", "unrelated_error", "table_full", "signalled"});
