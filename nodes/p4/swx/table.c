#include "table.h"

#include <rte_common.h>

#include "classifier.h"

#define MOST_ENTRIES (1 << 24)
#define MOST_BUCKETS (1 << 17)

struct table tables[MAX_TABLES];
unsigned table_count;
uint64_t hash_seed;

static inline const struct entry *entry_of(const struct row *row)
{
    return (const struct entry *)row->entry;
}

static inline __attribute__((always_inline)) struct row **link_of(const struct table *table, const uint64_t *exact,
                                                                  unsigned count)
{
    uint64_t hash = hash_seed;
    for (unsigned i = 0; i < count; i++)
        hash = mix(hash, exact[i]);
    struct row **link = &table->buckets[hash & table->last_bucket];
    for (; *link; link = &(*link)->next) {
        uint64_t differences = 0;
        for (unsigned i = 0; i < count; i++)
            differences |= entry_of(*link)->words[i] ^ exact[i];
        if (!differences)
            break;
    }
    return link;
}

struct row **table_link(const struct table *table, const uint64_t *exact)
{
    return link_of(table, exact, table->exact);
}

static inline __attribute__((always_inline)) int answer(const struct table *table, const struct row *row,
                                                        const uint8_t *key, uint64_t *action, uint8_t **arguments,
                                                        int *hit)
{
    *hit = row != NULL;
    if (unlikely(!row))
        return 1;
    if (row->search)
        return row->search(row->classifier, key, action, arguments, hit);
    *action = entry_of(row)->action;
    *arguments = (uint8_t *)(entry_of(row)->words + table->exact);
    return 1;
}

static inline __attribute__((always_inline)) const struct row *row_for(const struct table *table, const uint8_t *key,
                                                                       uint64_t exact[], unsigned count)
{
    for (unsigned i = 0; i < count; i++)
        exact[i] = word_at(key + table->offsets[i]) & table->masks[i];
    return *link_of(table, exact, count);
}

static __attribute__((noinline)) int answer_any(const struct table *table, const uint8_t *key, uint64_t *action,
                                                uint8_t **arguments, int *hit)
{
    static uint64_t exact[MAX_KEY_WORDS]; /* the one worker's */
    const struct row *row = table->exact == 0   ? row_for(table, key, NULL, 0)
                            : table->exact == 2 ? row_for(table, key, (uint64_t[2]){0}, 2)
                                                : row_for(table, key, exact, table->exact);
    return answer(table, row, key, action, arguments, hit);
}

/* A key often repeats. The processor then guesses so, and need not wait for the key to go on to the row. */
static int look_up(void *object, void *mailbox, uint8_t **key, uint64_t *action, uint8_t **arguments, size_t *id,
                   int *hit)
{
    (void)mailbox;
    struct table *table = object;
    *id = 0;
    if (table->exact != 1)
        return answer_any(table, *key, action, arguments, hit);
    const uint64_t word = word_at(*key + table->first_offset) & table->first_mask;
    if (word != table->last_word || !table->last_row) {
        table->last_word = word;
        table->last_row = *link_of(table, &word, 1);
    }
    return answer(table, table->last_row, *key, action, arguments, hit);
}

static uint64_t no_mailbox(void)
{
    return 0;
}

/* The table is there already, and `args` has its number. */
static void *create(struct rte_swx_table_params *params, struct rte_swx_table_entry_list *entries, const char *args,
                    int numa)
{
    (void)params, (void)entries, (void)numa;
    return &tables[strtoul(args, NULL, 10)];
}

static void leave(void *object)
{
    (void)object;
}

struct rte_swx_table_ops table_ops = {.mailbox_size_get = no_mailbox, .create = create, .lkp = look_up, .free = leave};

bool table_add(json_t *layout, struct nf_error *error)
{
    json_t *exact, *wild;
    int argument_bytes, size;
    if (!nf_unpack(layout, error, "{s:o, s:o, s:i, s:i}", "exact", &exact, "wild", &wild, "argument_bytes",
                   &argument_bytes, "size", &size))
        return false;
    if (table_count == MAX_TABLES || size < 0 || size > MOST_ENTRIES || argument_bytes < 0 ||
        argument_bytes > UINT16_MAX || RTE_MAX(json_array_size(exact), json_array_size(wild)) > MAX_KEY_WORDS)
        return nf_refuse(error, "a pipeline has at most %d tables, of %d entries, with keys of %d words", MAX_TABLES,
                         MOST_ENTRIES, MAX_KEY_WORDS);
    struct table table = {.exact = json_array_size(exact),
                          .wild = json_array_size(wild),
                          .arguments = (argument_bytes + 7) / 8,
                          .argument_bytes = argument_bytes,
                          .last_bucket = rte_align32pow2(RTE_MIN(size + 1, MOST_BUCKETS)) - 1};
    for (unsigned i = 0; i < table.exact; i++) {
        int offset, bytes;
        if (!nf_unpack(json_array_get(exact, i), error, "[i, i]", &offset, &bytes))
            return false;
        table.offsets[i] = (uint16_t)offset;
        table.masks[i] = first_bits(8 * bytes);
    }
    for (unsigned i = 0; i < table.wild; i++)
        table.offsets[table.exact + i] = (uint16_t)json_integer_value(json_array_get(wild, i));
    table.first_offset = table.offsets[0];
    table.first_mask = table.masks[0];
    table.buckets = zeroed(table.last_bucket + 1, sizeof(struct row *));
    tables[table_count++] = table;
    return true;
}

void tables_clear(void)
{
    for (struct table *table = tables; table < tables + table_count; table++) {
        for (uint64_t i = 0; i <= table->last_bucket; i++)
            for (struct row *row; (row = table->buckets[i]); row_free(row))
                table->buckets[i] = row->next;
        free(table->buckets);
    }
    table_count = 0;
}

struct row *row_new(const struct table *table, const struct entry *entry, struct classifier *classifier)
{
    /* SWX reads eight bytes for any argument. */
    struct row *row = zeroed(1, sizeof *row + entry_size(table) + sizeof(uint64_t));
    row->classifier = classifier;
    row->search = classifier ? classifier_search(classifier) : NULL;
    memcpy(row->entry, entry, entry_size(table));
    return row;
}

void row_free(struct row *row)
{
    if (row)
        classifier_free(row->classifier);
    free(row);
}
