/* Requests for each host and path. In a crowded table a new URL replaces the least requested of its neighbours, so
 * a crawler does not push out the popular ones. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <rte_hash_crc.h>

#include <nfweave/settings.h>

#define MAX_URLS 8192
#define MAX_TEXT 200
#define NEIGHBOURS 32

struct entry {
    uint64_t requests; /* 0: the slot is free. None is ever freed, so a search may stop at one */
    uint32_t hash, length;
    char text[MAX_TEXT];
};

struct counters {
    struct entry *slots;
    uint32_t size;
    uint64_t others; /* requests whose entries were replaced */
};

static void add(struct counters *counters, const struct entry *entry)
{
    uint32_t at = (uint32_t)((uint64_t)(entry->hash * 0x9e3779b1U) * counters->size >> 32);
    struct entry *least = &counters->slots[at];
    for (unsigned i = 0; i < NEIGHBOURS && least->requests; i++, at = at + 1 < counters->size ? at + 1 : 0) {
        struct entry *slot = &counters->slots[at];
        if (slot->hash == entry->hash && slot->length == entry->length &&
            !memcmp(slot->text, entry->text, entry->length)) {
            slot->requests += entry->requests;
            return;
        }
        if (slot->requests < least->requests)
            least = slot;
    }
    counters->others += least->requests;
    memcpy(least, entry, offsetof(struct entry, text) + entry->length);
}

/* Up to any query, which may hold secrets and seldom repeats. The text stays printable ASCII. */
static void append(struct entry *entry, const uint8_t *text, unsigned length)
{
    unsigned at = entry->length;
    for (unsigned i = 0; i < length && text[i] != '?' && at < MAX_TEXT; i++) {
        if (text[i] > ' ' && text[i] <= '~')
            entry->text[at++] = (char)text[i];
        else if (at + 3 < MAX_TEXT)
            at += (unsigned)snprintf(entry->text + at, 4, "%%%02X", text[i]);
        else
            break;
    }
    entry->length = at;
}

static void process(struct nf_burst *burst, const struct nf_context *context)
{
    for (unsigned i = 0; i < burst->count; i++) {
        const struct nf_http *http = &burst->packets[i].http;
        if (!http->url_length)
            continue;
        const uint8_t *frame = nf_bytes(&burst->packets[i]);
        struct entry entry;
        entry.requests = 1;
        entry.length = 0;
        if (frame[http->url] == '/')
            append(&entry, frame + http->host, http->host_length);
        append(&entry, frame + http->url, http->url_length);
        entry.hash = rte_hash_crc(entry.text, entry.length, 1);
        add(context->chain, &entry);
    }
}

static void *prepare(json_t *settings, struct nf_error *error)
{
    uint64_t size;
    return nf_read_number(settings, "max_urls", 1, MAX_URLS, &size, error) ? nf_keep(&size, sizeof(size), error) : NULL;
}

static bool join(const struct nf_context *context, struct nf_error *error)
{
    struct counters *counters = context->chain, old = *counters;
    const uint64_t *size = context->settings;
    if (*size == old.size)
        return true;
    struct entry *slots = calloc(*size, sizeof(*slots));
    if (!slots)
        return nf_refuse(error, "there is no memory for the URL counters");
    counters->slots = slots;
    counters->size = (uint32_t)*size;
    for (uint32_t i = 0; i < old.size; i++)
        if (old.slots[i].requests)
            add(counters, &old.slots[i]);
    free(old.slots);
    return true;
}

static void leave(const struct nf_context *context)
{
    struct counters *counters = context->chain;
    free(counters->slots);
}

static json_t *report(const struct nf_context *context)
{
    const struct counters *counters = context->chain;
    json_t *urls = json_object();
    for (uint32_t i = 0; i < counters->size; i++) {
        const struct entry *slot = &counters->slots[i];
        if (slot->requests)
            json_object_setn_new(urls, slot->text, slot->length, json_integer((json_int_t)slot->requests));
    }
    return json_pack("{s:o,s:I}", "urls", urls, "others", (json_int_t)counters->others);
}

static const struct nf_module module = {
    .prepare = prepare,
    .release = free,
    .chain_size = sizeof(struct counters),
    .join = join,
    .leave = leave,
    .report = report,
};

NF_BLOCK(count_urls, .process = process, .module = &module);
