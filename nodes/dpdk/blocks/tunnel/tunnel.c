/* The tunnel's two blocks, and their settings. No message here may quote a key. */
#include <stdlib.h>

#include <nfweave/settings.h>

#include "tunnel.h"

#define FIRST_SPI 256

enum { INBOUND, OUTBOUND };

struct settings {
    struct nf_terms terms[2];
    struct nf_networks local, remote;
};

/* Each way, the newest association and the one before it. That serves packets under the old settings, and keeps its
 * numbers in case the change is undone. */
struct tunnel {
    struct nf_association *associations[2][2];
};

static bool serves(const struct nf_association *association, const struct nf_terms *terms)
{
    return association && !memcmp(&association->terms, terms, sizeof(*terms));
}

static struct nf_association *find(const struct nf_context *context, unsigned way)
{
    const struct settings *settings = context->settings;
    const struct tunnel *tunnel = context->chain;
    for (unsigned age = 0; age < 2; age++)
        if (serves(tunnel->associations[way][age], &settings->terms[way]))
            return tunnel->associations[way][age];
    return NULL;
}

static void process(struct nf_burst *burst, const struct nf_context *context, unsigned way)
{
    struct nf_association *association = find(context, way);
    if (association)
        nf_esp_process(context->shard, association, burst);
    else
        for (unsigned i = 0; i < burst->count; i++)
            nf_drop(burst, i, NF_ESP_NO_KEYS);
}

static void encapsulate(struct nf_burst *burst, const struct nf_context *context)
{
    process(burst, context, OUTBOUND);
}

static void decapsulate(struct nf_burst *burst, const struct nf_context *context)
{
    const struct settings *settings = context->settings;
    process(burst, context, INBOUND);
    nf_esp_select(&settings->remote, &settings->local, burst);
}

/* The number of bytes, or 0. */
static uint32_t read_key(const char *digits, uint8_t key[32])
{
    size_t length = strlen(digits);
    if (length > 64 || length % 2 || strspn(digits, "0123456789abcdefABCDEF") != length)
        return 0;
    for (size_t i = 0; i < length / 2; i++)
        key[i] = (uint8_t)strtoul((char[]){digits[2 * i], digits[2 * i + 1], 0}, NULL, 16);
    return (uint32_t)length / 2;
}

static bool read_keys(json_t *json, struct nf_terms *terms, struct nf_error *error)
{
    uint64_t spi;
    const char *cipher, *integrity;
    if (!nf_unpack(json, error, "{s:s,s:s}", "encryption_key", &cipher, "integrity_key", &integrity) ||
        !nf_read_number(json, "spi", FIRST_SPI, UINT32_MAX, &spi, error))
        return false;
    terms->spi = (uint32_t)spi;
    terms->cipher_key_length = read_key(cipher, terms->cipher_key);
    if (terms->cipher_key_length != 16 && terms->cipher_key_length != 32)
        return nf_refuse(error, "an encryption key must be 32 or 64 hexadecimal digits");
    if (read_key(integrity, terms->integrity_key) != sizeof(terms->integrity_key))
        return nf_refuse(error, "an integrity key must be 64 hexadecimal digits");
    return true;
}

static bool read_networks(json_t *json, const char *key, struct nf_networks *networks, struct nf_error *error)
{
    json_t *list = json_object_get(json, key);
    if (!json_is_array(list) || json_array_size(list) > NF_MAX_NETWORKS)
        return nf_refuse(error, "%s must be a list of at most %d prefixes", key, NF_MAX_NETWORKS);
    networks->count = (unsigned)json_array_size(list);
    for (unsigned i = 0; i < networks->count; i++)
        if (!nf_read_prefix(json_string_value(json_array_get(list, i)) ?: "", &networks->prefixes[i], error))
            return nf_refuse(error, "%s holds something that is not a prefix", key);
    return true;
}

static bool read_settings(json_t *json, struct settings *settings, struct nf_error *error)
{
    const char *local, *remote;
    json_t *keys[2];
    uint64_t first;
    int anti_replay;
    struct nf_prefix ends[2];
    if (!json_is_object(json))
        return nf_refuse(error, "a tunnel needs its addresses and keys");
    if (!nf_unpack(json, error, "{s:s,s:s,s:o,s:o,s:b}", "local", &local, "remote", &remote, "inbound", &keys[INBOUND],
                   "outbound", &keys[OUTBOUND], "anti_replay", &anti_replay) ||
        !nf_read_number(json, "first_sequence", 1, UINT32_MAX - 1, &first, error))
        return false;
    if (!nf_read_prefix(local, &ends[OUTBOUND], error) || !nf_read_prefix(remote, &ends[INBOUND], error))
        return nf_refuse(error, "an end of the tunnel is not an address");
    if (ends[INBOUND].version != ends[OUTBOUND].version)
        return nf_refuse(error, "the tunnel's ends are of different IP versions");
    for (unsigned way = 0; way < 2; way++) {
        struct nf_terms *terms = &settings->terms[way];
        *terms = (struct nf_terms){.outbound = way == OUTBOUND, .anti_replay = anti_replay, .version = ends->version};
        memcpy(terms->src, ends[way].address, sizeof(terms->src));
        memcpy(terms->dst, ends[!way].address, sizeof(terms->dst));
        if (!read_keys(keys[way], terms, error))
            return false;
    }
    settings->terms[OUTBOUND].first_sequence = (uint32_t)first;
    return read_networks(json, "local_networks", &settings->local, error) &&
           read_networks(json, "remote_networks", &settings->remote, error);
}

static void release(void *settings)
{
    explicit_bzero(settings, sizeof(struct settings));
    free(settings);
}

static void *prepare(json_t *json, struct nf_error *error)
{
    struct settings *settings = malloc(sizeof(*settings));
    if (!settings)
        return nf_refuse(error, "there is no memory for the tunnel");
    if (read_settings(json, settings, error))
        return settings;
    release(settings);
    return NULL;
}

static void *open_shard(const struct nf_sizes *sizes, struct nf_error *error)
{
    return nf_engine_open(sizes->numa, error);
}

static void close_shard(void *engine)
{
    nf_engine_close(engine);
}

static bool join(const struct nf_context *context, struct nf_error *error)
{
    const struct settings *settings = context->settings;
    struct tunnel *tunnel = context->chain;
    struct nf_association *wanted[2], *made[2] = {NULL, NULL};
    for (unsigned way = 0; way < 2; way++) {
        wanted[way] = find(context, way);
        if (!wanted[way])
            wanted[way] = made[way] = nf_association_open(context->shard, &settings->terms[way], error);
        if (!wanted[way]) {
            nf_association_close(made[0]);
            return false;
        }
    }
    for (unsigned way = 0; way < 2; way++) {
        struct nf_association **kept = tunnel->associations[way];
        if (wanted[way] == kept[0])
            continue;
        if (made[way])
            nf_association_close(kept[1]);
        kept[1] = kept[0];
        kept[0] = wanted[way];
    }
    return true;
}

static void leave(const struct nf_context *context)
{
    struct tunnel *tunnel = context->chain;
    for (unsigned way = 0; way < 2; way++)
        for (unsigned age = 0; age < 2; age++)
            nf_association_close(tunnel->associations[way][age]);
}

static const struct nf_module module = {
    .prepare = prepare,
    .release = release,
    .open = open_shard,
    .close = close_shard,
    .chain_size = sizeof(struct tunnel),
    .join = join,
    .leave = leave,
};

#define REASONS                                                                                                        \
    {                                                                                                                  \
        [NF_ESP_NOT_IP] = "not_ip", [NF_ESP_MALFORMED] = "malformed", [NF_ESP_NO_ROOM] = "too_big",                    \
        [NF_ESP_EXHAUSTED] = "sequence_exhausted", [NF_ESP_NO_KEYS] = "no_keys", [NF_ESP_FAILED] = "crypto_failed",    \
        [NF_ESP_NOT_TUNNELLED] = "not_tunnelled", [NF_ESP_FRAGMENT] = "fragment",                                      \
        [NF_ESP_UNKNOWN_SPI] = "unknown_spi", [NF_ESP_REPLAYED] = "replayed", [NF_ESP_FORGED] = "forged",              \
        [NF_ESP_STRAY] = "stray",                                                                                      \
    }

NF_BLOCK(encapsulate, .process = encapsulate, .module = &module, .reasons = REASONS);
NF_BLOCK(decapsulate, .process = decapsulate, .module = &module, .reasons = REASONS);
