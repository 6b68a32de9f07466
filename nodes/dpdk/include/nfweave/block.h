/* The interface between the node and its blocks, built in or loaded.
 *
 * A block is a function over a burst of packets, all of one chain and direction. It cannot tell whether they came
 * by a call, a ring or memif. What it keeps lies in its module, in three lifetimes:
 *
 *   settings  compiled from the chain's configuration. Never written again, and replaced whole
 *   shard     one for each shard of an instance, shared by its chains
 *   chain     one for each chain on each shard. It outlives changes of settings
 *
 * The node holds a shard's lock around every call that is given its state, so a block needs none.
 */
#ifndef NFWEAVE_BLOCK_H
#define NFWEAVE_BLOCK_H

#include <jansson.h>
#include <stddef.h>

#include <nfweave/packet.h>

#define NF_API_VERSION 1
#define NF_BURST 64
#define NF_MAX_REASONS 12
#define NF_SECOND UINT64_C(1000000000)

struct nf_burst {
    unsigned count; /* never 0 */
    bool reverse;
    uint64_t now;     /* in ns, and never less than a shard has seen before. A replay takes it from the capture */
    uint64_t dropped; /* see nf_drop */
    uint8_t reasons[NF_BURST];
    struct nf_packet packets[NF_BURST];
};

struct nf_flows;
struct nf_flow_type;
struct nf_site;

struct nf_context {
    const void *settings;
    void *shard;
    void *chain;
    struct nf_flows *flows;     /* the chain's flows on this shard, if the module keeps any. See flows.h */
    const struct nf_site *site; /* where the block runs. Opaque */
};

/* Why something was refused, for the person who configured it. */
struct nf_error {
    char text[256];
};

struct nf_sizes {
    unsigned shard, shards;
    uint32_t flows; /* the most that this shard must hold */
    int numa;       /* for DPDK's `socket_id` arguments */
};

/* Any member may be left out. `prepare`, `open` and `join` refuse by returning nf_refuse(...). Blocks of one
 * instance that name one module share its state, and its settings too if theirs are equal. */
struct nf_module {
    void *(*prepare)(json_t *settings, struct nf_error *error);
    void (*release)(void *settings);

    void *(*open)(const struct nf_sizes *sizes, struct nf_error *error);
    void (*close)(void *shard);

    /* A chain's state starts as this many zero bytes. */
    size_t chain_size;
    /* The chain takes these settings from now on: its first, or new ones. Packets under the old may still come.
     * It runs off the packet path, and may allocate. False refuses, and must leave the state as it was. */
    bool (*join)(const struct nf_context *context, struct nf_error *error);
    /* The chain has gone, with its flows. `settings` is NULL. */
    void (*leave)(const struct nf_context *context);
    /* What the chain's operator may want to read. Shards' reports are given as a list. */
    json_t *(*report)(const struct nf_context *context);

    const struct nf_flow_type *flows;
    /* No state is shared between flows, so an instance may have several shards. Packets then need `flow_key`. */
    bool by_flow;
};

struct nf_block {
    const char *type;
    void (*process)(struct nf_burst *burst, const struct nf_context *context);
    const struct nf_module *module;
    const char *reasons[NF_MAX_REASONS]; /* why it drops, in snake case */
    struct {
        size_t offset, size;
    } result; /* see NF_RESULT */
};

/* The member of nf_packet that a block fills in for later ones: `.result = NF_RESULT(note)`. */
#define NF_RESULT(member)                                                                                              \
    {                                                                                                                  \
        offsetof(struct nf_packet, member), sizeof(((struct nf_packet *)0)->member)                                    \
    }

/* Declare a block: `NF_BLOCK(swap_macs, .process = process);` */
#define NF_BLOCK(name, ...)                                                                                            \
    static const struct nf_block name##_block = {.type = #name, __VA_ARGS__};                                          \
    __attribute__((constructor)) static void name##_register(void)                                                     \
    {                                                                                                                  \
        nf_register(&name##_block, NF_API_VERSION);                                                                    \
    }                                                                                                                  \
    struct nf_block

void nf_register(const struct nf_block *block, int api_version);

/* The node frees and counts the packet once the block returns. `reason` is an index into the block's `reasons`. */
static inline void nf_drop(struct nf_burst *burst, unsigned index, unsigned reason)
{
    burst->dropped |= UINT64_C(1) << index;
    burst->reasons[index] = (uint8_t)reason;
}

/* Call the packet by its function's nth label, which sends it down that label's branch if the chain has one. */
void nf_label(const struct nf_context *context, struct nf_packet *packet, unsigned label);

/* Messages about a packet's flow. Each holds from the next burst on, until the flow has been idle for five minutes,
 * and counts even if the packet is dropped. Each gives false, and does nothing, unless the chain declares its edge. */

/* Let the flow pass this function by, in both directions. The function must be `skippable`. */
bool nf_skip(const struct nf_context *context, struct nf_packet *packet);

/* Have the flow's packets take this function's branch, labelled or not. It must be first on a `sticky` one. */
bool nf_request(const struct nf_context *context, struct nf_packet *packet);

enum nf_reach { NF_THIS_FLOW, NF_EVERY_FLOW /* for ten seconds, unless it is said again */ };
#define NF_NO_LABEL (~0U)

/* Send packets that this function does not label down that label's `sticky` branch. NF_NO_LABEL ends that. */
bool nf_change_default(const struct nf_context *context, struct nf_packet *packet, unsigned label, enum nf_reach reach);

/* Tell the functions that the chain's `signals` name that the flow has this label. Later ones hear it with this packet,
 * and earlier ones with the next that goes the other way, at the latest. */
bool nf_signal(const struct nf_context *context, struct nf_packet *packet, unsigned label);

/* The signals with this label, or with any if it is NULL, that this function may be sent: a mask of the `branches` of
 * the packets whose flows have had them. */
uint16_t nf_signals(const struct nf_context *context, const char *label);

/* In a chain with `mice_first`, let other flows overtake this packet and the rest of its flow. */
void nf_give_way(const struct nf_context *context, struct nf_packet *packet);

/* Raise an alert. `kind` is a literal in snake case, and `key` may be NULL. Alerts past a chain's rate are only
 * counted. Bytes that are not printable ASCII are escaped, so the text may quote a packet. */
__attribute__((format(printf, 4, 5))) void nf_alert(const struct nf_context *context, const char *kind,
                                                    const struct nf_key *key, const char *format, ...);

/* The same, about what one end has sent. The alert has the packet's `direction` too, and `proven`: whether that end
 * has shown that it receives what is sent to its address. */
__attribute__((format(printf, 6, 7))) void nf_accuse(const struct nf_context *context, const char *kind,
                                                     const struct nf_key *key, bool reverse, bool proven,
                                                     const char *format, ...);

/* Whether a packet with this flow hash would come by this route, and to this shard. */
bool nf_owns_hash(const struct nf_context *context, uint16_t hash);

/* Fill in the error, and give NULL. */
__attribute__((format(printf, 2, 3))) void *nf_refuse(struct nf_error *error, const char *format, ...);

#endif
