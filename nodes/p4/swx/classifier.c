#include "classifier.h"

#include <rte_common.h>

#define MOST_IN_TURN 4
/* What one hash lookup costs, in lookups of a byte's vector. */
#define TUPLE_COST 12
#define NONE UINT32_MAX

struct classifier {
    const struct table *table;
    uint8_t *entries; /* in entry_order */
    size_t stride;
    uint32_t count;

    /* The wild words that any mask touches: their numbers in an entry, and their offsets in the key. */
    unsigned word_count;
    uint16_t words[MAX_KEY_WORDS], offsets[MAX_KEY_WORDS];

    uint64_t (*vectors)[256]; /* for each 64 entries, for each byte that any mask touches */
    unsigned byte_count;
    uint16_t *bytes; /* their offsets in the key */

    uint32_t *tuples, tuple_count; /* the first entry with each mask */
    uint32_t *slots, last_slot;    /* entries by their masks and values, open addressed */
};

static inline const struct entry *entry_at(const struct classifier *self, uint32_t index)
{
    return (const struct entry *)(self->entries + index * self->stride);
}

static inline const uint64_t *values_at(const struct classifier *self, uint32_t index)
{
    return entry_at(self, index)->words + self->table->exact;
}

static inline const uint64_t *masks_at(const struct classifier *self, uint32_t index)
{
    return values_at(self, index) + self->table->wild;
}

static inline bool matches(const struct classifier *self, uint32_t index, const uint8_t *key)
{
    const uint64_t *values = values_at(self, index), *masks = masks_at(self, index);
    for (unsigned i = 0; i < self->word_count; i++)
        if ((word_at(key_at(key, self->offsets[i])) & masks[self->words[i]]) != values[self->words[i]])
            return false;
    return true;
}

static uint32_t search_in_turn(const struct classifier *self, const uint8_t *key)
{
    for (uint32_t i = 0; i < self->count; i++)
        if (matches(self, i, key))
            return i;
    return NONE;
}

static uint32_t search_vectors(const struct classifier *self, const uint8_t *key)
{
    for (uint32_t first = 0; first < self->count; first += 64) {
        uint64_t(*vectors)[256] = self->vectors + (size_t)(first / 64) * self->byte_count;
        uint64_t allowed = UINT64_MAX;
        for (unsigned i = 0; i < self->byte_count; i++)
            allowed &= vectors[i][*key_at(key, self->bytes[i])];
        if (allowed)
            return first + (uint32_t)__builtin_ctzll(allowed);
    }
    return NONE;
}

/* A slot may hold an entry of another tuple. If that matches, it is a candidate all the same. */
static uint32_t search_tuples(const struct classifier *self, const uint8_t *key)
{
    uint32_t best = NONE;
    for (uint32_t tuple = 0; tuple < self->tuple_count && self->tuples[tuple] < best; tuple++) {
        const uint64_t *masks = masks_at(self, self->tuples[tuple]);
        uint64_t hash = mix(hash_seed, tuple);
        for (unsigned i = 0; i < self->word_count; i++)
            hash = mix(hash, word_at(key_at(key, self->offsets[i])) & masks[self->words[i]]);
        for (uint32_t index; (index = self->slots[hash & self->last_slot]) != NONE; hash++)
            if (index < best && matches(self, index, key))
                best = index;
    }
    return best;
}

const struct entry *classify(const struct classifier *self, const uint8_t *key)
{
    const uint32_t index = self->vectors  ? search_vectors(self, key)
                           : self->tuples ? search_tuples(self, key)
                                          : search_in_turn(self, key);
    return index == NONE ? NULL : entry_at(self, index);
}

/* The vectors of one byte, for the entries from `first`. Each bit doubles the values that are done. */
static void fill_vectors(const struct classifier *self, uint32_t first, unsigned place, uint64_t vectors[256])
{
    const unsigned count = RTE_MIN(self->count - first, 64U);
    uint64_t forbid[8][2] = {0};
    for (unsigned i = 0; i < count; i++) {
        const uint8_t value = ((const uint8_t *)values_at(self, first + i))[place];
        NF_EACH_BIT (position, ((const uint8_t *)masks_at(self, first + i))[place])
            forbid[position][!(value >> position & 1)] |= bit(i);
    }
    vectors[0] = first_bits(count);
    for (unsigned position = 0; position < 8; position++)
        for (unsigned low = 0; low < 1U << position; low++) {
            vectors[low | 1U << position] = vectors[low] & ~forbid[position][1];
            vectors[low] &= ~forbid[position][0];
        }
}

static void build_vectors(struct classifier *self, const uint8_t *touched)
{
    const struct table *table = self->table;
    const size_t blocks = (self->count + 63) / 64;
    self->vectors = zeroed(blocks * self->byte_count, sizeof *self->vectors);
    self->bytes = zeroed(self->byte_count, sizeof *self->bytes);
    for (unsigned place = 0, i = 0; place < 8 * table->wild; place++) {
        if (!touched[place])
            continue;
        self->bytes[i] = table->offsets[table->exact + place / 8] + place % 8;
        for (size_t block = 0; block < blocks; block++)
            fill_vectors(self, 64 * block, place, self->vectors[block * self->byte_count + i]);
        i++;
    }
}

static uint64_t hash_of(const struct classifier *self, uint64_t hash, const uint64_t *words)
{
    for (unsigned i = 0; i < self->word_count; i++)
        hash = mix(hash, words[self->words[i]]);
    return hash;
}

static uint32_t *empty_slots(const struct classifier *self)
{
    const size_t size = (self->last_slot + (size_t)1) * sizeof(uint32_t);
    return memset(must(malloc(size)), 0xff, size);
}

/* False if there would be more than `most` tuples. */
static bool build_tuples(struct classifier *self, uint32_t most)
{
    const size_t size = self->table->wild * sizeof(uint64_t);
    self->last_slot = rte_align32pow2(3 * self->count) - 1;
    uint32_t *tuples = zeroed(most + 1, sizeof *tuples), *by_mask = empty_slots(self), *slots = empty_slots(self);
    for (uint32_t index = 0; index < self->count && self->tuple_count <= most; index++) {
        const uint64_t *masks = masks_at(self, index), *values = values_at(self, index);
        uint64_t hash = hash_of(self, hash_seed, masks);
        uint32_t *tuple, *slot;
        while (*(tuple = &by_mask[hash++ & self->last_slot]) != NONE &&
               memcmp(masks_at(self, tuples[*tuple]), masks, size) != 0)
            continue;
        if (*tuple == NONE)
            tuples[ *tuple = self->tuple_count++] = index;

        /* An entry that an earlier one hides altogether is left out. */
        hash = hash_of(self, mix(hash_seed, *tuple), values);
        while (*(slot = &slots[hash++ & self->last_slot]) != NONE &&
               memcmp(values_at(self, *slot), values, 2 * size) != 0)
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

static void choose_search(struct classifier *self)
{
    const struct table *table = self->table;
    uint64_t touched[MAX_KEY_WORDS] = {0};
    for (uint32_t index = 0; index < self->count; index++)
        for (unsigned word = 0; word < table->wild; word++)
            touched[word] |= masks_at(self, index)[word];
    for (unsigned word = 0; word < table->wild; word++) {
        self->words[self->word_count] = word;
        self->offsets[self->word_count] = table->offsets[table->exact + word];
        self->word_count += touched[word] != 0;
    }
    for (unsigned place = 0; place < 8 * table->wild; place++)
        self->byte_count += ((const uint8_t *)touched)[place] != 0;
    if (self->count <= MOST_IN_TURN || !self->byte_count)
        return;
    if (!build_tuples(self, (self->count + 63) / 64 * self->byte_count / TUPLE_COST))
        build_vectors(self, (const uint8_t *)touched);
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
    const uint32_t old_count = old ? old->count : 0;
    struct classifier *self = zeroed(1, sizeof *self);
    self->table = table;
    self->stride = entry_size(table);
    /* One more, as SWX reads eight bytes for any argument. */
    self->entries = zeroed(old_count + count + 1, self->stride);
    for (size_t kept = 0, changed = 0; kept < old_count || changed < count;) {
        while (changed + 1 < count && !entry_order(table, changes[changed], changes[changed + 1]))
            changed++;
        const int order = kept == old_count  ? 1
                          : changed == count ? -1
                                             : entry_order(table, entry_at(old, kept), changes[changed]);
        const struct entry *entry = order < 0 ? entry_at(old, kept) : changes[changed++];
        kept += order <= 0;
        if (entry->action != REMOVAL)
            memcpy(self->entries + self->count++ * self->stride, entry, self->stride);
    }
    if (!self->count) {
        classifier_free(self);
        return NULL;
    }
    choose_search(self);
    return self;
}

void classifier_free(struct classifier *self)
{
    if (!self)
        return;
    free(self->entries);
    free(self->vectors);
    free(self->bytes);
    free(self->tuples);
    free(self->slots);
    free(self);
}
