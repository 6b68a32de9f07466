/* The SQL-injection filter. It judges each packet alone, by its requests' URLs and form bodies. */
#include <stdlib.h>
#include <string.h>

#include <nfweave/settings.h>

#include "blocks/headers/headers.h"
#include "http.h"
#include "patterns.h"
#include "senders.h"

#define DECODINGS 2 /* a proxy in front of the server may undo one */
#define QUOTED 80

enum { INJECTION, CUT_URL };

struct settings {
    struct nf_patterns *patterns;
    int drop_cut;
};

struct shard {
    hs_scratch_t *scratch;
    uint8_t decoded[UINT16_MAX];
};

static int on_match(unsigned id, unsigned long long from, unsigned long long to, unsigned flags, void *found)
{
    (void)from, (void)to, (void)flags;
    *(int *)found = (int)id;
    return 1;
}

/* The pattern that the text matches, or -1. */
static int scan(const struct nf_context *context, const uint8_t *text, unsigned length)
{
    const struct settings *settings = context->settings;
    struct shard *shard = context->shard;
    int found = -1;
    for (unsigned i = 0; i < DECODINGS && found < 0 && (i == 0 || memchr(text, '%', length)); i++) {
        length = nf_url_decode(shard->decoded, text, length);
        text = shard->decoded;
        hs_scan(settings->patterns->database, (const char *)text, length, 0, shard->scratch, on_match, &found);
    }
    return found;
}

static void alert(const struct nf_context *context, const struct nf_packet *packet, bool reverse,
                  const struct nf_http *http, int pattern, const char *where)
{
    const struct settings *settings = context->settings;
    struct nf_identity identity;
    nf_identify(packet, reverse, &identity);
    /* The query may hold a password, so only the path is quoted. */
    const uint8_t *url = nf_bytes(packet) + http->url;
    int length = 0;
    while (length < http->url_length && length < QUOTED && url[length] != '?')
        length++;
    nf_accuse(context, "sql_injection", identity.key.version ? &identity.key : NULL, reverse,
              is_proven(context->chain, packet, reverse), "%s matched in the %s of a request for %.*s",
              settings->patterns->names[pattern], where, length, url);
}

static void judge(struct nf_burst *burst, unsigned index, const struct nf_context *context)
{
    const struct settings *settings = context->settings;
    const struct nf_packet *packet = &burst->packets[index];
    const uint8_t *frame = nf_bytes(packet);
    unsigned end = packet->layout.end;
    for (struct nf_http http = packet->http; http.url_length; nf_read_request(frame, http.body, end, &http)) {
        const char *where = "URL";
        int pattern = scan(context, frame + http.url, http.url_length);
        if (pattern < 0 && http.body && http.traits & NF_HTTP_FORM) {
            where = "form";
            pattern = scan(context, frame + http.body, end - http.body);
        }
        if (pattern >= 0) {
            alert(context, packet, burst->reverse, &http, pattern, where);
            nf_drop(burst, index, INJECTION);
            return;
        }
        if (http.traits & NF_HTTP_CUT && settings->drop_cut)
            nf_drop(burst, index, CUT_URL);
        /* Another request may follow one that has no body. */
        if (!http.body || http.traits & (NF_HTTP_BODY | NF_HTTP_FORM))
            return;
    }
}

static void process(struct nf_burst *burst, const struct nf_context *context)
{
    for (unsigned i = 0; i < burst->count; i++) {
        if (burst->packets[i].http.url_length)
            judge(burst, i, context);
        note_segment(context->chain, &burst->packets[i], burst->reverse);
    }
}

static void *prepare(json_t *json, struct nf_error *error)
{
    struct settings *settings = malloc(sizeof(*settings));
    if (!settings)
        return nf_refuse(error, "there is no memory for the filter");
    json_t *list;
    if (nf_unpack(json, error, "{s:o,s:b}", "patterns", &list, "drop_cut_urls", &settings->drop_cut)) {
        settings->patterns = nf_patterns_get(list, HS_MODE_BLOCK, error);
        if (settings->patterns)
            return settings;
    }
    free(settings);
    return NULL;
}

static void release(void *state)
{
    struct settings *settings = state;
    nf_patterns_put(settings->patterns);
    free(settings);
}

static void *open_shard(const struct nf_sizes *sizes, struct nf_error *error)
{
    (void)sizes;
    return calloc(1, sizeof(struct shard)) ?: nf_refuse(error, "there is no memory for the filter");
}

static void close_shard(void *state)
{
    struct shard *shard = state;
    hs_free_scratch(shard->scratch);
    free(shard);
}

static bool join(const struct nf_context *context, struct nf_error *error)
{
    const struct settings *settings = context->settings;
    struct shard *shard = context->shard;
    return nf_patterns_fit(settings->patterns, &shard->scratch, error);
}

static const struct nf_module module = {
    .prepare = prepare,
    .release = release,
    .open = open_shard,
    .close = close_shard,
    .chain_size = sizeof(struct senders),
    .join = join,
};

NF_BLOCK(validate_url, .process = process, .module = &module, .reasons = {"sql_injection", "cut_url"});
