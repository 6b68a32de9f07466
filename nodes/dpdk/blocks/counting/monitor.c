/* Counts each flow's packets and bytes in both directions, and lists the largest flows. */
#include <nfweave/settings.h>

#include "blocks/counting/tracking.h"

#define LISTED 10

struct tally {
    uint64_t packets[2], octets[2]; /* forward, and back */
};

struct counted {
    struct tally tally;
    uint8_t place; /* in the list, unless a larger flow has taken it since */
};

struct listed {
    struct nf_key key;
    struct tally tally;
};

struct monitor {
    struct tally total;
    uint64_t untracked;
    uint64_t bar; /* no listed flow has fewer bytes than this */
    struct listed largest[LISTED];
};

static void *prepare(json_t *json, struct nf_error *error)
{
    uint64_t idle;
    return nf_read_number(json, "idle_timeout", 1, NF_LONGEST_TIME, &idle, error) ? nf_keep(&idle, sizeof idle, error)
                                                                                  : NULL;
}

static uint64_t timeout(const void *settings, const struct nf_flow *flow)
{
    (void)flow;
    return *(const uint64_t *)settings;
}

static uint64_t size_of(const struct tally *tally)
{
    return tally->octets[0] + tally->octets[1];
}

/* The entry that the flow may take: its own from an earlier life, or else the smallest. */
static unsigned place_for(struct monitor *monitor, const struct nf_key *key)
{
    unsigned smallest = 0;
    for (unsigned i = 0; i < LISTED; i++) {
        if (!memcmp(&monitor->largest[i].key, key, sizeof *key))
            return i;
        if (size_of(&monitor->largest[i].tally) < size_of(&monitor->largest[smallest].tally))
            smallest = i;
    }
    monitor->bar = size_of(&monitor->largest[smallest].tally);
    return smallest;
}

static void list(struct monitor *monitor, const struct nf_key *key, struct counted *counted)
{
    if (memcmp(&monitor->largest[counted->place].key, key, sizeof *key) != 0)
        counted->place = (uint8_t)place_for(monitor, key);
    struct listed *entry = &monitor->largest[counted->place];
    if (size_of(&counted->tally) > size_of(&entry->tally))
        *entry = (struct listed){*key, counted->tally};
}

static void add(struct tally *tally, bool reverse, const struct nf_packet *packet)
{
    tally->packets[reverse]++;
    tally->octets[reverse] += packet->length;
}

static void process(struct nf_burst *burst, const struct nf_context *context)
{
    struct monitor *monitor = context->chain;
    const uint64_t expires = burst->now + timeout(context->settings, NULL);
    struct nf_flow *found[NF_BURST];
    nf_flows_find(context, burst, found);
    for (unsigned i = 0; i < burst->count; i++) {
        const struct nf_packet *packet = &burst->packets[i];
        struct nf_flow *flow = nf_flow_of(context, packet, found[i]);
        add(&monitor->total, burst->reverse, packet);
        if (!flow) {
            monitor->untracked++;
            continue;
        }
        struct counted *counted = nf_flow_value(flow);
        add(&counted->tally, burst->reverse, packet);
        flow->expires = expires;
        nf_flow_changed(context, flow);
        if (size_of(&counted->tally) > monitor->bar)
            list(monitor, &flow->key, counted);
    }
}

#define COUNTER(name, member)                                                                                          \
    {                                                                                                                  \
        name, NF_NUMBER, offsetof(struct tally, member), sizeof(uint64_t), .optional = true                            \
    }

static const struct nf_field fields[] = {
    COUNTER("packets", packets[0]),
    COUNTER("octets", octets[0]),
    COUNTER("reverse_packets", packets[1]),
    COUNTER("reverse_octets", octets[1]),
    {NULL},
};

static json_t *tally_json(const struct tally *tally, const char *key, json_t *value)
{
    return json_pack("{s:o, s:I, s:I, s:I, s:I}", key, value, "packets", (json_int_t)tally->packets[0], "octets",
                     (json_int_t)tally->octets[0], "reverse_packets", (json_int_t)tally->packets[1], "reverse_octets",
                     (json_int_t)tally->octets[1]);
}

static int largest_first(const void *one, const void *other)
{
    uint64_t first = size_of(&((const struct listed *)one)->tally);
    uint64_t second = size_of(&((const struct listed *)other)->tally);
    return (first < second) - (first > second);
}

static json_t *report(const struct nf_context *context)
{
    struct monitor copy = *(const struct monitor *)context->chain;
    qsort(copy.largest, LISTED, sizeof *copy.largest, largest_first);
    json_t *largest = json_array();
    for (const struct listed *entry = copy.largest; entry < copy.largest + LISTED && entry->key.version; entry++)
        json_array_append_new(largest, tally_json(&entry->tally, "key", nf_key_json(&entry->key)));
    json_t *whole = tally_json(&copy.total, "largest", largest);
    json_object_set_new(whole, "untracked", json_integer((json_int_t)copy.untracked));
    return whole;
}

static const struct nf_flow_type flows = {.size = sizeof(struct counted), .fields = fields, .timeout = timeout};
static const struct nf_module module = {
    .prepare = prepare,
    .release = free,
    .chain_size = sizeof(struct monitor),
    .report = report,
    .flows = &flows,
    .by_flow = true,
};

NF_BLOCK(count_flows, .process = process, .module = &module);
