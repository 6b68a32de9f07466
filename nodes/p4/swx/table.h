/* A type of table for SWX. Its own two would not do for many tenants: the exact one yields to other packets, and the
 * wildcard one compiles everyone's entries again, into one trie, whenever any changes.
 *
 * A key's exact fields are hashed to find a row. If those are all its fields, the row is the entry. Otherwise it holds
 * a classifier of the entries that have those exact fields, so they cost nothing to packets that have others.
 */
#ifndef NF_SWITCH_TABLE_H
#define NF_SWITCH_TABLE_H

#include "switch.h"
#include "window.h"

#define MAX_TABLES 256
#define MAX_KEY_WORDS 48
#define IN_WINDOW 0x8000 /* added to the offset of a wild word that is the packet's own */
#define REMOVAL UINT16_MAX

/* As it crosses the control socket. */
struct entry {
    uint16_t table, action;
    uint32_t priority;
    uint64_t words[]; /* the exact fields; the values of the others; their masks; the action's arguments */
};

struct classifier;

/* Finds a key's entry, and answers as SWX's tables do. `*hit` is true when it is called. */
typedef int search(const struct classifier *classifier, const uint8_t *key, uint64_t *action, uint8_t **arguments,
                   int *hit);

struct row {
    struct row *next;
    search *search;
    struct classifier *classifier;
    uint64_t entry[]; /* a struct entry. With a classifier, only its exact fields count */
};

struct table {
    uint64_t last_word; /* the key that last found a row, if it has one word, and that row or NULL */
    const struct row *last_row;
    uint64_t last_bucket;
    struct row **buckets;
    uint16_t exact, wild, arguments; /* how many words of each an entry has */
    uint16_t first_offset;           /* as in the arrays below, so that most lookups read one line of this */
    uint64_t first_mask;
    size_t argument_bytes;
    uint16_t offsets[2 * MAX_KEY_WORDS]; /* of the exact words and then the wild ones, in the key's struct */
    uint64_t masks[MAX_KEY_WORDS];       /* of the exact words */
} __rte_cache_aligned;

extern struct table tables[MAX_TABLES];
extern unsigned table_count;
extern struct rte_swx_table_ops table_ops;

/* Unknown to tenants, so that they cannot choose keys that collide. */
extern uint64_t hash_seed;

static inline uint64_t mix(uint64_t hash, uint64_t word)
{
    const unsigned __int128 product = (unsigned __int128)(hash ^ word) * UINT64_C(0x9e3779b97f4a7c15);
    return (uint64_t)product ^ (uint64_t)(product >> 64);
}

static inline uint64_t word_at(const uint8_t *bytes)
{
    uint64_t word;
    memcpy(&word, bytes, sizeof word);
    return word;
}

static inline const uint8_t *key_at(const uint8_t *key, unsigned offset)
{
    return (offset & IN_WINDOW ? window.start : key) + (offset & (IN_WINDOW - 1));
}

static inline size_t entry_size(const struct table *table)
{
    return sizeof(struct entry) + sizeof(uint64_t) * (table->exact + 2 * table->wild + table->arguments);
}

static inline const uint64_t *arguments_of(const struct table *table, const struct entry *entry)
{
    return entry->words + table->exact + 2 * table->wild;
}

/* `layout` has `exact`, as [offset, bytes] for each word; `wild`, as offsets; `argument_bytes` and `size`. */
bool table_add(json_t *layout, struct nf_error *error);
void tables_clear(void);

/* Where the row with these exact fields is linked in, or would be. Whoever changes that must clear `last_row`. */
struct row **table_link(const struct table *table, const uint64_t *exact);

struct row *row_new(const struct table *table, const struct entry *entry, struct classifier *classifier);
void row_free(struct row *row);

#endif
