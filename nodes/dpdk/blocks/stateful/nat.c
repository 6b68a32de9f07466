/* Address and port translation for IPv4. A flow's alias is its key as the outside sees it, which finds replies. */
#include <stdlib.h>

#include <nfweave/checksum.h>
#include <nfweave/settings.h>

#include "blocks/headers/headers.h"
#include "blocks/headers/rewrite.h"
#include "blocks/stateful/connection.h"
#include "blocks/stateful/leases.h"

#define ATTEMPTS 4

enum { NOT_IPV4 = NF_OWN_REASONS, UNSUPPORTED, BAD_TCP_FLAGS, BAD_CHECKSUM, NO_BINDING, NO_PORTS, TABLE_FULL, PASS };

#define REASONS                                                                                                        \
    {                                                                                                                  \
        NF_COMMON_REASONS, "not_ipv4", "unsupported_protocol", "bad_tcp_flags", "bad_checksum", "no_binding",          \
            "no_ports", "table_full"                                                                                   \
    }

/* RFC 5508 has a NAT check an error, and the IP header that it quotes. */
static bool error_is_sound(const struct nf_packet *packet)
{
    const struct nf_layout *layout = &packet->layout;
    const uint8_t *quote = nf_bytes(packet) + layout->payload;
    return !nf_checksum(nf_sum(packet->frame + layout->l4, 8) + nf_sum(quote, layout->end - layout->payload)) &&
           !nf_checksum(nf_sum(quote, (quote[0] & 15U) * 4));
}

/* Why the packet cannot be translated, whatever is bound, or PASS. */
static unsigned screen(const struct nf_packet *packet, bool reverse)
{
    unsigned traits = packet->layout.traits;
    if (nf_cannot_judge(packet))
        return nf_why_not_judged(packet);
    if (packet->layout.version != 4)
        return NOT_IPV4;
    if (traits & NF_ICMP_ERROR)
        return error_is_sound(packet) ? PASS : BAD_CHECKSUM;
    if (traits & (NF_ICMP_REQUEST | NF_ICMP_REPLY))
        return traits & (reverse ? NF_ICMP_REPLY : NF_ICMP_REQUEST) ? PASS : NO_BINDING;
    if (packet->layout.proto != IPPROTO_TCP && packet->layout.proto != IPPROTO_UDP)
        return UNSUPPORTED;
    return nf_segment_of(packet) == NF_BAD_FLAGS ? BAD_TCP_FLAGS : PASS;
}

/* Open the packet's flow. The port comes first, as an entry may cost another chain one of its own. */
static unsigned bind_flow(const struct nf_context *context, const struct nf_packet *packet, uint64_t now,
                          struct nf_flow **flow)
{
    struct nf_lessee *lessee = nf_lessee_of(context->chain);
    const struct nf_key *key = &packet->flow.key;
    for (unsigned attempt = 0; attempt < ATTEMPTS; attempt++) {
        struct nf_binding binding = {.state = nf_first_state(key->proto, nf_segment_of(packet))};
        if (!nf_ports_take(context, key, attempt, now, &binding) &&
            !(nf_flows_sweep(context) && nf_ports_take(context, key, attempt, now, &binding)))
            break;
        *flow = nf_flow_open(context, &packet->flow);
        if (!*flow) {
            nf_ports_release(context->shard, context->chain, key, &binding);
            return TABLE_FULL;
        }
        *(struct nf_binding *)nf_flow_value(*flow) = binding;
        /* Only now, so that a flood which finds the table full wastes no leased port. */
        const bool spent = !lessee || nf_lease_spend(lessee, key->proto, &binding);
        if (spent && nf_flow_claim_alias(context, *flow)) {
            if (lessee)
                nf_lessee_count(lessee, *flow);
            return PASS;
        }
        nf_flow_close(context, *flow); /* a flow from another device has the port, to the same destination */
    }
    if (lessee)
        nf_lessee_count(lessee, NULL);
    return NO_PORTS;
}

static void follow(const struct nf_context *context, const struct nf_burst *burst, const struct nf_packet *packet,
                   struct nf_flow *flow, bool fresh)
{
    struct nf_binding *binding = nf_flow_value(flow);
    if (flow->key.proto == IPPROTO_TCP && !fresh) {
        uint8_t state = nf_next_states[binding->state][burst->reverse][nf_segment_of(packet)];
        if (state == NF_STRAY)
            return; /* refusing it is a firewall's business, but it keeps no binding alive */
        if (state != binding->state) {
            binding->state = state;
            nf_flow_changed(context, flow);
        }
    }
    flow->expires = burst->now + nf_idle_time(flow->key.proto, binding->state);
}

static unsigned translate(const struct nf_context *context, const struct nf_burst *burst,
                          const struct nf_packet *packet, struct nf_flow *flow, uint64_t *missed)
{
    unsigned verdict = screen(packet, burst->reverse);
    if (verdict != PASS)
        return verdict;
    if (!flow && !burst->reverse)
        flow = nf_flow_find_again(context, &packet->flow, missed);
    bool error = packet->layout.traits & NF_ICMP_ERROR, fresh = !flow;
    if (flow ? flow->denied : burst->reverse || error)
        return NO_BINDING;
    if (fresh && (verdict = bind_flow(context, packet, burst->now, &flow)) != PASS)
        return verdict;
    if (!error)
        follow(context, burst, packet, flow, fresh);
    const struct nf_binding *binding = nf_flow_value(flow);
    if (burst->reverse)
        nf_rewrite(packet, NF_DESTINATION, flow->key.src, &flow->key.src_port);
    else
        nf_rewrite(packet, NF_SOURCE, &binding->address, &binding->port);
    return PASS;
}

__attribute__((always_inline)) static inline void process(struct nf_burst *burst, const struct nf_context *context,
                                                          const bool reverse)
{
    struct nf_flow *found[NF_BURST];
    if (burst->reverse != reverse)
        return;
    (reverse ? nf_flows_find_aliases : nf_flows_find)(context, burst, found);
    const uint64_t now = burst->now;
    uint64_t missed = 0;
    for (unsigned i = 0, count = burst->count; i < count; i++) {
        const struct nf_packet *packet = &burst->packets[i];
        struct nf_flow *flow = found[i];
        const struct nf_binding *binding = flow ? nf_flow_value(flow) : NULL;
        if (flow && nf_is_routine(packet, flow, binding->state)) {
            flow->expires = now + nf_idle_time(packet->layout.proto, NF_ESTABLISHED);
            nf_rewrite_ipv4(packet, reverse ? NF_DESTINATION : NF_SOURCE, reverse ? flow->key.src[0] : binding->address,
                            reverse ? flow->key.src_port : binding->port);
            continue;
        }
        unsigned verdict = translate(context, burst, packet, flow, &missed);
        if (verdict != PASS)
            nf_drop(burst, i, verdict);
    }
}

static void process_forward(struct nf_burst *burst, const struct nf_context *context)
{
    process(burst, context, false);
}

static void process_reverse(struct nf_burst *burst, const struct nf_context *context)
{
    process(burst, context, true);
}

static void *prepare(json_t *settings, struct nf_error *error)
{
    const char *text;
    struct nf_prefix prefix;
    if (!nf_unpack(settings, error, "{s:s}", "public", &text) || !nf_read_prefix(text, &prefix, error))
        return NULL;
    if (prefix.version != 4)
        return nf_refuse(error, "NAT translates IPv4 only");
    const uint32_t span = (uint32_t)((uint64_t)UINT32_MAX >> prefix.length);
    const struct nf_public public = {.first = ntohl(prefix.address[0]) & ~span, .span = span};
    return nf_keep(&public, sizeof public, error);
}

static bool admits(const void *settings, const struct nf_flow *flow)
{
    const struct nf_binding *binding = nf_flow_value(flow);
    unsigned proto = flow->key.proto;
    return flow->key.version == 4 && (proto == IPPROTO_TCP || proto == IPPROTO_UDP || proto == IPPROTO_ICMP) &&
           nf_is_public(settings, binding->address);
}

static uint64_t timeout(const void *settings, const struct nf_flow *flow)
{
    (void)settings;
    const struct nf_binding *binding = nf_flow_value(flow);
    return nf_idle_time(flow->key.proto, binding->state);
}

static void alias(const struct nf_flow *flow, struct nf_key *key)
{
    const struct nf_binding *binding = nf_flow_value(flow);
    *key = flow->key;
    key->src[0] = binding->address;
    key->src_port = binding->port;
}

static bool adopt(void *shard, void *chain, struct nf_flow *flow)
{
    return nf_ports_adopt(shard, chain, &flow->key, nf_flow_value(flow));
}

static void forget(void *shard, void *chain, struct nf_flow *flow)
{
    nf_ports_release(shard, chain, &flow->key, nf_flow_value(flow));
}

static const struct nf_field fields[] = {
    {"address", NF_ADDRESS, offsetof(struct nf_binding, address), 4},
    {"port", NF_PORT, offsetof(struct nf_binding, port), 2},
    {"tcp", NF_CHOICE, offsetof(struct nf_binding, state), 1, nf_state_names, .optional = true},
    {NULL},
};

static const struct nf_flow_type flow_type = {.size = sizeof(struct nf_binding),
                                              .fields = fields,
                                              .admits = admits,
                                              .timeout = timeout,
                                              .alias = alias,
                                              .adopt = adopt,
                                              .forget = forget};

/* A chain's state is its lessee, if it has one. The state's address names the chain in the index of ports. */
static const struct nf_module module = {.prepare = prepare,
                                        .release = free,
                                        .open = nf_ports_open,
                                        .close = nf_ports_close,
                                        .chain_size = sizeof(struct nf_lessee *),
                                        .join = nf_lessee_join,
                                        .leave = nf_lessee_leave,
                                        .flows = &flow_type,
                                        .by_flow = true};

NF_BLOCK(translate_source, .process = process_forward, .module = &module, .reasons = REASONS);
NF_BLOCK(restore_destination, .process = process_reverse, .module = &module, .reasons = REASONS);
