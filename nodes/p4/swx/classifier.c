#include "classifier.h"

#include <rte_common.h>

#define MOST_IN_TURN 4
/* What one hash lookup costs, in lookups of a byte's vector. */
#define TUPLE_COST 8
#define NONE UINT32_MAX
#define INLINE static inline __attribute__((always_inline))

/* A search looks only at the words of the key that some mask touches, however wide the table is. */
struct classifier {
    uint32_t count;     /* of the entries, up to the first that fits any key */
    uint32_t otherwise; /* that one, or NONE */
    unsigned word_count, byte_count;
    uint64_t *patterns; /* for each entry, its values in those words and then its masks */
    uint64_t *results;
    size_t result_words;

    uint64_t (*vectors)[256]; /* for each 64 entries, for each byte that any mask touches */
    uint16_t *bytes;          /* their offsets in the key */

    uint32_t *tuples, tuple_count; /* the first entry with each mask */
    uint32_t *slots, last_slot;    /* entries by their masks and values, open addressed */

    uint16_t offsets[MAX_KEY_WORDS]; /* of the words */
    uint8_t *entries;                /* all of them as they came, in entry_order */
    size_t stride;
    uint32_t entry_count;
};

static inline const struct entry *entry_at(const struct classifier *self, uint32_t index)
{
    return (const struct entry *)(self->entries + index * self->stride);
}

INLINE const uint64_t *pattern_at(const struct classifier *self, uint32_t index, unsigned words)
{
    return self->patterns + (size_t)index * 2 * words;
}

INLINE bool matches(const struct classifier *self, uint32_t index, const uint64_t *key, unsigned words)
{
    const uint64_t *pattern = pattern_at(self, index, words);
    uint64_t differences = 0;
    for (unsigned i = 0; i < words; i++)
        differences |= (key[i] & pattern[words + i]) ^ pattern[i];
    return !differences;
}

INLINE uint64_t hash_of(uint64_t hash, const uint64_t *values, const uint64_t *masks, unsigned words)
{
    for (unsigned i = 0; i < words; i++)
        hash = mix(hash, values[i] & masks[i]);
    return hash;
}

INLINE void read_key(const struct classifier *self, const uint8_t *fields, uint64_t key[], unsigned words)
{
    for (unsigned i = 0; i < words; i++)
        key[i] = word_at(key_at(fields, self->offsets[i]));
}

INLINE uint32_t in_turn(const struct classifier *self, const uint8_t *fields, uint64_t key[], unsigned words)
{
    read_key(self, fields, key, words);
    for (uint32_t index = 0; index < self->count; index++)
        if (matches(self, index, key, words))
            return index;
    return self->otherwise;
}

/* A slot may hold an entry of another tuple. If that matches, it is a candidate all the same. */
INLINE uint32_t by_tuples(const struct classifier *self, const uint8_t *fields, uint64_t key[], unsigned words)
{
    read_key(self, fields, key, words);
    uint32_t best = self->otherwise;
    for (uint32_t tuple = 0; tuple < self->tuple_count && self->tuples[tuple] < best; tuple++) {
        uint64_t hash = hash_of(hash_seed + tuple, key, pattern_at(self, self->tuples[tuple], words) + words, words);
        for (uint32_t index; (index = self->slots[hash & self->last_slot]) != NONE; hash++)
            if (index < best && matches(self, index, key, words))
                best = index;
    }
    return best;
}

INLINE uint32_t by_hash(const struct classifier *self, const uint8_t *fields, uint64_t key[], unsigned words)
{
    read_key(self, fields, key, words);
    uint64_t hash = hash_of(hash_seed, key, self->patterns + words, words);
    for (uint32_t index; (index = self->slots[hash & self->last_slot]) != NONE; hash++)
        if (likely(matches(self, index, key, words)))
            return index;
    return self->otherwise;
}

INLINE uint32_t by_vectors(const struct classifier *self, const uint8_t *fields, unsigned bytes)
{
    uint64_t(*vectors)[256] = self->vectors;
    for (uint32_t first = 0; first < self->count; first += 64, vectors += bytes) {
        uint64_t allowed = UINT64_MAX;
        for (unsigned i = 0; i < bytes; i++)
            allowed &= vectors[i][*key_at(fields, self->bytes[i])];
        if (allowed)
            return first + (uint32_t)__builtin_ctzll(allowed);
    }
    return self->otherwise;
}

/* The usual sizes get code without loops. */
#define SEARCH(name, finding)                                                                                          \
    static int name(const struct classifier *self, const uint8_t *key, uint64_t *action, uint8_t **arguments,          \
                    int *hit)                                                                                          \
    {                                                                                                                  \
        const uint32_t index = (finding);                                                                              \
        if (index == NONE) {                                                                                           \
            *hit = false;                                                                                              \
            return 1;                                                                                                  \
        }                                                                                                              \
        uint64_t *result = self->results + index * self->result_words;                                                 \
        *action = *result;                                                                                             \
        *arguments = (uint8_t *)(result + 1);                                                                          \
        return 1;                                                                                                      \
    }
#define BY_WORDS(way)                                                                                                  \
    SEARCH(way##_1, way(self, key, (uint64_t[1]){0}, 1))                                                               \
    SEARCH(way##_2, way(self, key, (uint64_t[2]){0}, 2))                                                               \
    SEARCH(way##_any, way(self, key, scratch, self->word_count))
#define FOR_WORDS(way, count) ((count) == 1 ? way##_1 : (count) == 2 ? way##_2 : way##_any)
#define BY_BYTES(count) SEARCH(by_vectors_##count, by_vectors(self, key, count))

static uint64_t scratch[MAX_KEY_WORDS]; /* the one worker's */

// clang-format off
BY_WORDS(in_turn) BY_WORDS(by_tuples) BY_WORDS(by_hash)
BY_BYTES(1) BY_BYTES(2) BY_BYTES(3) BY_BYTES(4) BY_BYTES(5) BY_BYTES(6) BY_BYTES(7) BY_BYTES(8)
SEARCH(by_vectors_any, by_vectors(self, key, self->byte_count))

search *classifier_search(const struct classifier *self)
// clang-format on
{
    static search *const by_bytes[] = {by_vectors_1, by_vectors_2, by_vectors_3, by_vectors_4,
                                       by_vectors_5, by_vectors_6, by_vectors_7, by_vectors_8};
    if (self->vectors)
        return self->byte_count <= RTE_DIM(by_bytes) ? by_bytes[self->byte_count - 1] : by_vectors_any;
    if (!self->tuples)
        return FOR_WORDS(in_turn, self->word_count);
    return self->tuple_count == 1 ? FOR_WORDS(by_hash, self->word_count) : FOR_WORDS(by_tuples, self->word_count);
}

/* The vectors of one byte, for the entries from `first`. Each bit doubles the values that are done. */
static void fill_vectors(const struct classifier *self, uint32_t first, unsigned place, uint64_t vectors[256])
{
    const unsigned count = RTE_MIN(self->count - first, 64U);
    uint64_t forbid[8][2] = {0};
    for (unsigned i = 0; i < count; i++) {
        const uint8_t *pattern = (const uint8_t *)pattern_at(self, first + i, self->word_count);
        NF_EACH_BIT (position, pattern[8 * self->word_count + place])
            forbid[position][!(pattern[place] >> position & 1)] |= bit(i);
    }
    vectors[0] = first_bits(count);
    for (unsigned position = 0; position < 8; position++)
        for (unsigned low = 0; low < 1U << position; low++) {
            vectors[low | 1U << position] = vectors[low] & ~forbid[position][1];
            vectors[low] &= ~forbid[position][0];
        }
}

/* A byte that some mask touches: where it lies among an entry's values, and among a pattern's. */
struct byte {
    uint16_t in_entry, in_pattern;
};

static void build_vectors(struct classifier *self, const struct byte touched[])
{
    const size_t blocks = (self->count + 63) / 64;
    self->vectors = zeroed(blocks * self->byte_count, sizeof *self->vectors);
    self->bytes = zeroed(self->byte_count, sizeof *self->bytes);
    for (unsigned i = 0; i < self->byte_count; i++) {
        const unsigned place = touched[i].in_pattern;
        self->bytes[i] = self->offsets[place / 8] + place % 8;
        for (size_t block = 0; block < blocks; block++)
            fill_vectors(self, 64 * block, place, self->vectors[block * self->byte_count + i]);
    }
}

static uint32_t *empty_slots(const struct classifier *self)
{
    const size_t size = (self->last_slot + (size_t)1) * sizeof(uint32_t);
    return memset(must(malloc(size)), 0xff, size);
}

/* False if there would be more than `most` tuples. */
static bool build_tuples(struct classifier *self, uint32_t most)
{
    const unsigned words = self->word_count;
    const size_t size = words * sizeof(uint64_t);
    self->last_slot = rte_align32pow2(8 * self->count) - 1;
    uint32_t *tuples = zeroed(most + 1, sizeof *tuples), *by_mask = empty_slots(self), *slots = empty_slots(self);
    for (uint32_t index = 0; index < self->count && self->tuple_count <= most; index++) {
        const uint64_t *values = pattern_at(self, index, words), *masks = values + words;
        uint64_t hash = hash_of(hash_seed, masks, masks, words);
        uint32_t *tuple, *slot;
        while (*(tuple = &by_mask[hash++ & self->last_slot]) != NONE &&
               memcmp(pattern_at(self, tuples[*tuple], words) + words, masks, size) != 0)
            continue;
        if (*tuple == NONE)
            tuples[ *tuple = self->tuple_count++] = index;

        /* An entry that an earlier one hides altogether is left out. */
        hash = hash_of(hash_seed + *tuple, values, masks, words);
        while (*(slot = &slots[hash++ & self->last_slot]) != NONE &&
               memcmp(pattern_at(self, *slot, words), values, 2 * size) != 0)
            continue;
        if (*slot == NONE)
            *slot = index;
    }
    free(by_mask);
    if (self->tuple_count > most) {
        free(tuples);
        free(slots);
        return false;
    }
    self->tuples = tuples;
    self->slots = slots;
    return true;
}

/* Counts the entries that a key can reach, and covers the bytes that their masks touch with the fewest words. */
static void find_words(struct classifier *self, const struct table *table, struct byte touched[])
{
    uint64_t all[MAX_KEY_WORDS] = {0};
    for (self->otherwise = NONE; self->count < self->entry_count; self->count++) {
        const uint64_t *masks = entry_at(self, self->count)->words + table->exact + table->wild;
        uint64_t any = 0;
        for (unsigned word = 0; word < table->wild; word++) {
            all[word] |= masks[word];
            any |= masks[word];
        }
        if (!any) {
            self->otherwise = self->count;
            break;
        }
    }
    for (unsigned place = 0; place < 8 * table->wild; place++) {
        if (!((const uint8_t *)all)[place])
            continue;
        const unsigned offset = table->offsets[table->exact + place / 8] + place % 8;
        if (!self->word_count || offset - self->offsets[self->word_count - 1] >= 8)
            self->offsets[self->word_count++] = offset;
        const unsigned word = self->word_count - 1;
        touched[self->byte_count++] = (struct byte){place, 8 * word + offset - self->offsets[word]};
    }
}

static void choose_search(struct classifier *self, const struct table *table)
{
    struct byte touched[8 * MAX_KEY_WORDS];
    find_words(self, table, touched);
    self->result_words = 1 + table->arguments;
    self->patterns = zeroed((size_t)self->count * 2 * self->word_count + 1, sizeof(uint64_t));
    /* One word more, as SWX reads eight bytes for any argument. */
    self->results = zeroed((self->count + 1) * self->result_words + 1, sizeof(uint64_t));
    for (uint32_t index = 0; index < self->count + (self->otherwise != NONE); index++) {
        const struct entry *entry = entry_at(self, index);
        uint64_t *result = self->results + index * self->result_words;
        result[0] = entry->action;
        memcpy(result + 1, arguments_of(table, entry), table->arguments * sizeof(uint64_t));
        const uint8_t *values = (const uint8_t *)(entry->words + table->exact);
        uint8_t *pattern = (uint8_t *)pattern_at(self, index, self->word_count);
        for (const struct byte *each = touched; index < self->count && each < touched + self->byte_count; each++) {
            pattern[each->in_pattern] = values[each->in_entry];
            pattern[each->in_pattern + 8 * self->word_count] = values[each->in_entry + 8 * table->wild];
        }
    }
    if (self->count > MOST_IN_TURN && !build_tuples(self, (self->count + 63) / 64 * self->byte_count / TUPLE_COST))
        build_vectors(self, touched);
}

int entry_order(const struct table *table, const struct entry *one, const struct entry *other)
{
    if (one->priority != other->priority)
        return one->priority > other->priority ? -1 : 1;
    return memcmp(one->words + table->exact, other->words + table->exact, 2 * sizeof(uint64_t) * table->wild);
}

struct classifier *classifier_changed(const struct table *table, const struct classifier *old,
                                      const struct entry *const changes[], size_t count)
{
    const uint32_t old_count = old ? old->entry_count : 0;
    struct classifier *self = zeroed(1, sizeof *self);
    self->stride = entry_size(table);
    self->entries = zeroed(old_count + count, self->stride);
    for (size_t kept = 0, changed = 0; kept < old_count || changed < count;) {
        while (changed + 1 < count && !entry_order(table, changes[changed], changes[changed + 1]))
            changed++;
        const int order = kept == old_count  ? 1
                          : changed == count ? -1
                                             : entry_order(table, entry_at(old, kept), changes[changed]);
        const struct entry *entry = order < 0 ? entry_at(old, kept) : changes[changed++];
        kept += order <= 0;
        if (entry->action != REMOVAL)
            memcpy(self->entries + self->entry_count++ * self->stride, entry, self->stride);
    }
    if (!self->entry_count) {
        classifier_free(self);
        return NULL;
    }
    choose_search(self, table);
    return self;
}

void classifier_free(struct classifier *self)
{
    if (!self)
        return;
    free(self->entries);
    free(self->patterns);
    free(self->results);
    free(self->vectors);
    free(self->bytes);
    free(self->tuples);
    free(self->slots);
    free(self);
}
