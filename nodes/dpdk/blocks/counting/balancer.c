/* Spreads the flows to a virtual address over backends, and gives their replies that address again.
 *
 * A new flow's backend comes from a table of buckets in the settings, so devices with the same settings choose alike.
 * The flow then keeps it, whatever becomes of the table. */
#include <nfweave/bytes.h>
#include <nfweave/flows.h>
#include <nfweave/settings.h>

#include "blocks/counting/crc.h"
#include "blocks/headers/rewrite.h"

#define MAX_BACKENDS 512
#define MAX_BUCKETS 65536

enum { FRAGMENT, DENIED, UNSUPPORTED, NO_FLOW, TABLE_FULL };

typedef uint32_t address_t[4];

/* What is balanced in one IP version. */
struct service {
    address_t address;
    size_t backend_count, bucket_count; /* 0: nothing is */
    address_t *backends;
    uint16_t *buckets;
};

struct settings {
    uint64_t idle_timeout;
    struct service services[2];
};

static bool same(const uint32_t *one, const uint32_t *other)
{
    return !memcmp(one, other, sizeof(address_t));
}

/* The address's IP version, or 0. */
static unsigned read_address(json_t *json, uint32_t *address, struct nf_error *error)
{
    struct nf_prefix prefix;
    const char *text = json_string_value(json);
    if (!text || strchr(text, '/') || !nf_read_prefix(text, &prefix, error)) {
        nf_refuse(error, "an address must be text, such as 10.1.0.5");
        return 0;
    }
    memcpy(address, prefix.address, sizeof(address_t));
    return prefix.version;
}

static bool read_service(json_t *json, struct settings *settings, struct nf_error *error)
{
    json_t *backends = json_object_get(json, "backends"), *buckets = json_object_get(json, "buckets"), *each;
    struct service read = {.backend_count = json_array_size(backends), .bucket_count = json_array_size(buckets)};
    unsigned version = read_address(json_object_get(json, "address"), read.address, error);
    if (!version)
        return false;
    struct service *service = &settings->services[version == 6];
    if (service->bucket_count)
        return nf_refuse(error, "there are two IPv%u virtual addresses", version);
    if (!read.backend_count || read.backend_count > MAX_BACKENDS || !read.bucket_count ||
        read.bucket_count > MAX_BUCKETS)
        return nf_refuse(error, "a service needs 1 to %d backends, and 1 to %d buckets", MAX_BACKENDS, MAX_BUCKETS);
    *service = read;
    service->backends = calloc(read.backend_count, sizeof *service->backends);
    service->buckets = calloc(read.bucket_count, sizeof *service->buckets);
    if (!service->backends || !service->buckets)
        return nf_refuse(error, "the node has no memory for the backends");

    size_t i;
    json_array_foreach (backends, i, each)
        if (read_address(each, service->backends[i], error) != version)
            return nf_refuse(error, "each backend must be an IPv%u address", version);
    json_array_foreach (buckets, i, each) {
        if (!json_is_integer(each) || (uint64_t)json_integer_value(each) >= read.backend_count)
            return nf_refuse(error, "each bucket must hold a backend's index");
        service->buckets[i] = (uint16_t)json_integer_value(each);
    }
    return true;
}

static void release(void *prepared)
{
    struct settings *settings = prepared;
    for (unsigned i = 0; i < 2; i++) {
        free(settings->services[i].backends);
        free(settings->services[i].buckets);
    }
    free(settings);
}

static void *prepare(json_t *json, struct nf_error *error)
{
    json_t *services = json_object_get(json, "services");
    struct settings empty = {0};
    if (!nf_read_number(json, "idle_timeout", 1, NF_LONGEST_TIME, &empty.idle_timeout, error))
        return NULL;
    if (!json_array_size(services))
        return nf_refuse(error, "services must be a list of one or two");
    struct settings *settings = nf_keep(&empty, sizeof empty, error);
    for (size_t i = 0; settings && i < json_array_size(services); i++)
        if (!read_service(json_array_get(services, i), settings, error)) {
            release(settings);
            return NULL;
        }
    return settings;
}

/* NULL unless the flow goes to a virtual address. */
static const struct service *service_of(const struct settings *settings, const struct nf_key *key)
{
    const struct service *service = &settings->services[key->version == 6];
    return key->version && service->bucket_count && same(key->dst, service->address) ? service : NULL;
}

static bool has_backend(const struct service *service, const uint32_t *address)
{
    for (size_t i = 0; i < service->backend_count; i++)
        if (same(service->backends[i], address))
            return true;
    return false;
}

static const uint32_t *pick(const struct service *service, const struct nf_key *key)
{
    uint32_t crc = nf_crc(0, key->src, key->version == 4 ? 4 : 16);
    crc = nf_crc(nf_crc(nf_crc(crc, &key->src_port, 2), &key->dst_port, 2), &key->proto, 1);
    return service->backends[service->buckets[(uint64_t)crc * service->bucket_count >> 32]];
}

static struct nf_flow *open_flow(const struct nf_context *context, const struct service *service,
                                 const struct nf_packet *packet, uint64_t expires)
{
    struct nf_flow *flow = nf_flow_open(context, &packet->flow);
    if (!flow)
        return NULL;
    flow->expires = expires;
    memcpy(nf_flow_value(flow), pick(service, &flow->key), sizeof(address_t));
    if (nf_flow_claim_alias(context, flow))
        return flow;
    nf_flow_close(context, flow);
    return NULL;
}

static void translate(struct nf_burst *burst, unsigned index, struct nf_flow *flow, uint64_t expires)
{
    const struct nf_packet *packet = &burst->packets[index];
    if (flow->denied) {
        nf_drop(burst, index, DENIED);
        return;
    }
    if (!(packet->layout.traits & NF_ICMP_ERROR))
        flow->expires = expires;
    if (burst->reverse)
        nf_rewrite(packet, NF_SOURCE, flow->key.dst, NULL);
    else
        nf_rewrite(packet, NF_DESTINATION, nf_flow_value(flow), NULL);
}

/* Another protocol's checksum might cover the address. */
static bool can_open(const struct nf_layout *layout)
{
    return layout->proto == IPPROTO_TCP || layout->proto == IPPROTO_UDP || layout->traits & NF_ICMP_REQUEST;
}

static void choose(struct nf_burst *burst, const struct nf_context *context)
{
    const struct settings *settings = context->settings;
    const uint64_t expires = burst->now + settings->idle_timeout;
    struct nf_flow *found[NF_BURST];
    nf_flows_find(context, burst, found);
    for (unsigned i = 0; i < burst->count; i++) {
        const struct nf_packet *packet = &burst->packets[i];
        const struct service *service = service_of(settings, &packet->flow.key);
        struct nf_flow *flow = found[i];
        if (!service)
            continue;
        if (packet->layout.traits & NF_FRAGMENT) {
            nf_drop(burst, i, FRAGMENT);
            continue;
        }
        if (!flow)
            flow = nf_flow_find(context, &packet->flow);
        if (!flow && can_open(&packet->layout))
            flow = open_flow(context, service, packet, expires);
        if (flow)
            translate(burst, i, flow, expires);
        else if (packet->layout.traits & NF_ICMP_ERROR)
            nf_drop(burst, i, NO_FLOW);
        else
            nf_drop(burst, i, can_open(&packet->layout) ? TABLE_FULL : UNSUPPORTED);
    }
}

static void restore(struct nf_burst *burst, const struct nf_context *context)
{
    const struct settings *settings = context->settings;
    struct nf_flow *found[NF_BURST];
    nf_flows_find_aliases(context, burst, found);
    for (unsigned i = 0; i < burst->count; i++) {
        const struct nf_packet *packet = &burst->packets[i];
        const struct nf_key *key = &packet->flow.key;
        if (!(packet->layout.traits & NF_FRAGMENT)) {
            if (found[i])
                translate(burst, i, found[i], burst->now + settings->idle_timeout);
        } else if (key->version && has_backend(&settings->services[key->version == 6], key->dst)) {
            nf_drop(burst, i, FRAGMENT);
        }
    }
}

static bool admits(const void *settings, const struct nf_flow *flow)
{
    const struct service *service = service_of(settings, &flow->key);
    return service && has_backend(service, nf_flow_value(flow));
}

static uint64_t timeout(const void *settings, const struct nf_flow *flow)
{
    (void)flow;
    return ((const struct settings *)settings)->idle_timeout;
}

static void alias(const struct nf_flow *flow, struct nf_key *key)
{
    *key = flow->key;
    memcpy(key->dst, nf_flow_value(flow), sizeof key->dst);
}

static const struct nf_field fields[] = {{"backend", NF_ADDRESS, 0, sizeof(address_t)}, {NULL}};
static const struct nf_flow_type flows = {
    .size = sizeof(address_t), .fields = fields, .admits = admits, .timeout = timeout, .alias = alias};
static const struct nf_module module = {.prepare = prepare, .release = release, .flows = &flows, .by_flow = true};

NF_BLOCK(choose_backend, .process = choose, .module = &module,
         .reasons = {"fragment", "denied", "unsupported", "no_flow", "table_full"});
NF_BLOCK(restore_source, .process = restore, .module = &module, .reasons = {"fragment", "denied"});
