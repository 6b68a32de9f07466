#include "externs.h"

#include <rte_common.h>

#include "notices.h"
#include "traffic.h"
#include "window.h"

#define MILLION 1000000
#define MOST_TOKENS (INT64_C(1) << 43)
#define MOST_METERS (1 << 22)

static uint64_t now;

struct arrival_mailbox {
    uint64_t time, length, port;
    uint64_t zero; /* a field that the pipeline need not spend an instruction to clear */
};

/* Each of SWX's threads has its own mailbox. They come here in the order in which they were given packets. */
static int arrive(void *mailbox)
{
    if (traffic.holder)
        return traffic.holder == mailbox;
    const struct arrival *arrival = &traffic.arrivals[traffic.begun++];
    traffic.holder = mailbox;
    now = arrival->time;
    window_reset(arrival->buffer);
    *(struct arrival_mailbox *)mailbox = (struct arrival_mailbox){now, arrival->buffer->data_len, arrival->port};
    return 1;
}

static int multicast(void *mailbox)
{
    traffic.copies = *(const uint64_t *)mailbox;
    return 1;
}

static uint16_t digest_length;

static int digest(void *mailbox)
{
    notice_add(NOTICE_DIGEST, mailbox, digest_length, traffic.outlet->keeps_notices);
    return 1;
}

/* Meters: RFC 2698, colour-blind. SWX's own read the processor's clock, which a replay cannot set. */

enum colour { GREEN, YELLOW, RED };

struct meter_mailbox {
    uint32_t index, amount;
    uint8_t colour;
};

struct meters {
    uint32_t count;
    struct meter each[];
};

static json_t *meter_arrays;

static void refill(struct bucket *bucket, uint64_t elapsed)
{
    const unsigned __int128 tokens = bucket->tokens + (unsigned __int128)bucket->rate * elapsed;
    bucket->tokens = tokens < bucket->size ? (uint64_t)tokens : bucket->size;
}

static bool draw(struct bucket *bucket, uint64_t amount)
{
    if (bucket->tokens < amount)
        return false;
    bucket->tokens -= amount;
    return true;
}

static int meter_execute(void *object, void *mailbox)
{
    struct meters *meters = object;
    struct meter_mailbox *box = mailbox;
    struct meter *meter = &meters->each[box->index & (meters->count - 1)];
    box->colour = GREEN;
    if (!meter->set)
        return 1;
    if (now > meter->time) {
        refill(&meter->committed, now - meter->time);
        refill(&meter->peak, now - meter->time);
        meter->time = now;
    }
    const uint64_t amount = (uint64_t)box->amount * MILLION;
    box->colour = !draw(&meter->peak, amount) ? RED : !draw(&meter->committed, amount) ? YELLOW : GREEN;
    return 1;
}

struct meter *meter_read(json_t *value, struct meter *to, struct nf_error *error)
{
    const char *name;
    json_int_t index, figures[4] = {0};
    *to = (struct meter){.set = json_array_size(value) > 2};
    if (!nf_unpack(value, error, to->set ? "[s, I, I, I, I, I]" : "[s, I]", &name, &index, figures, figures + 1,
                   figures + 2, figures + 3))
        return NULL;
    struct meters *meters = named(meter_arrays, name);
    if (!meters || index < 0 || index >= meters->count)
        return nf_refuse(error, "there is no meter %lld in '%.64s'", index, name);
    if ((uint64_t)(figures[0] | figures[1] | figures[2] | figures[3]) >= MOST_TOKENS)
        return nf_refuse(error, "a meter's rates and bursts lie from 0 to %" PRId64, MOST_TOKENS - 1);
    to->committed = (struct bucket){figures[0], figures[1] * MILLION, figures[1] * MILLION};
    to->peak = (struct bucket){figures[2], figures[3] * MILLION, figures[3] * MILLION};
    return &meters->each[index];
}

static void *meters_named(const char *name)
{
    return named(meter_arrays, name);
}

static void meters_free(void *object)
{
    const char *name;
    json_t *each, *next;
    json_object_foreach_safe(meter_arrays, next, name, each)
    {
        if (pointer_in(each) == object)
            json_object_del(meter_arrays, name);
    }
    free(object);
}

/* Hashes, over fields of any number of bits. */

enum algorithm { CRC32, CRC16, CSUM16, XOR16, IDENTITY, CRC32C, ALGORITHMS };

struct hash_mailbox {
    uint64_t value, modulus, result;
    uint8_t algorithm, bits;
};

/* One serves all threads, as none yields between `start` and `finish`. */
struct hash {
    enum algorithm algorithm;
    uint64_t state;
    unsigned bytes, spare_bits;
    uint8_t spare;
};

static const struct {
    uint32_t polynomial, inversion; /* reflected */
} crcs[ALGORITHMS] = {[CRC32] = {0xedb88320, UINT32_MAX}, [CRC16] = {0xa001, 0}, [CRC32C] = {0x82f63b78, UINT32_MAX}};
static uint32_t remainders[ALGORITHMS][256];

static inline void hash_byte(struct hash *hash, uint8_t byte)
{
    const unsigned placed = hash->bytes++ % 2 ? byte : byte << 8;
    if (hash->algorithm == CSUM16)
        hash->state += placed;
    else if (hash->algorithm == XOR16)
        hash->state ^= placed;
    else if (hash->algorithm == IDENTITY)
        hash->state = hash->bytes > 8 ? hash->state : hash->state << 8 | byte;
    else
        hash->state = hash->state >> 8 ^ remainders[hash->algorithm][(uint8_t)hash->state ^ byte];
}

static int hash_start(void *object, void *mailbox)
{
    const enum algorithm algorithm = ((const struct hash_mailbox *)mailbox)->algorithm % ALGORITHMS;
    *(struct hash *)object = (struct hash){algorithm, crcs[algorithm].inversion};
    return 1;
}

static int hash_add(void *object, void *mailbox)
{
    struct hash hash = *(struct hash *)object;
    const struct hash_mailbox *box = mailbox;
    const unsigned bits = RTE_MIN(box->bits, 64);
    const unsigned __int128 all = (unsigned __int128)hash.spare << bits | (box->value & first_bits(bits));
    for (hash.spare_bits += bits; hash.spare_bits >= 8; hash.spare_bits -= 8)
        hash_byte(&hash, (uint8_t)(all >> (hash.spare_bits - 8)));
    hash.spare = (uint8_t)all;
    *(struct hash *)object = hash;
    return 1;
}

static int hash_bytes(void *object, void *mailbox)
{
    struct hash hash = *(struct hash *)object;
    uint8_t *bytes;
    const unsigned length = window_span(((const struct hash_mailbox *)mailbox)->value, &bytes);
    for (unsigned i = 0; i < length; i++) {
        hash_byte(&hash, (uint8_t)((hash.spare << 8 | bytes[i]) >> hash.spare_bits));
        hash.spare = bytes[i];
    }
    *(struct hash *)object = hash;
    return 1;
}

static int hash_finish(void *object, void *mailbox)
{
    struct hash *hash = object;
    struct hash_mailbox *box = mailbox;
    if (hash->spare_bits)
        hash_byte(hash, (uint8_t)(hash->spare << (8 - hash->spare_bits)));
    uint64_t result = hash->state ^ crcs[hash->algorithm].inversion;
    if (hash->algorithm == CSUM16) {
        while (result > UINT16_MAX)
            result = (result & UINT16_MAX) + (result >> 16);
        result ^= UINT16_MAX;
    }
    box->result = box->modulus ? result % box->modulus : result;
    return 1;
}

static void *hash_new(const char *arguments)
{
    (void)arguments;
    for (unsigned algorithm = 0; algorithm < ALGORITHMS; algorithm++)
        for (unsigned byte = 0; byte < 256; byte++) {
            uint32_t rest = byte;
            for (unsigned i = 0; i < 8; i++)
                rest = rest >> 1 ^ (rest & 1 ? crcs[algorithm].polynomial : 0);
            remainders[algorithm][byte] = rest;
        }
    return zeroed(1, sizeof(struct hash));
}

static bool register_fixed(struct rte_swx_pipeline *fresh)
{
    return !(
        MAILBOX(fresh, "arrival box", {"time", 64}, {"length", 32}, {"a", 32}, {"port", 16}, {"b", 48}, {"zero", 64}) ||
        rte_swx_pipeline_extern_func_register(fresh, "arrival", "arrival box", arrive) ||
        MAILBOX(fresh, "multicast box", {"ports", 64}) ||
        rte_swx_pipeline_extern_func_register(fresh, "multicast", "multicast box", multicast) ||
        MAILBOX(fresh, "meter box", {"index", 32}, {"amount", 32}, {"colour", 8}) ||
        rte_swx_pipeline_extern_type_register(fresh, "meters", "meter box", meters_named, meters_free) ||
        rte_swx_pipeline_extern_type_member_func_register(fresh, "meters", "execute", meter_execute) ||
        MAILBOX(fresh, "hash box", {"value", 64}, {"modulus", 64}, {"result", 64}, {"algorithm", 8}, {"bits", 8}) ||
        rte_swx_pipeline_extern_type_register(fresh, "hash", "hash box", hash_new, free) ||
        rte_swx_pipeline_extern_type_member_func_register(fresh, "hash", "start", hash_start) ||
        rte_swx_pipeline_extern_type_member_func_register(fresh, "hash", "add", hash_add) ||
        rte_swx_pipeline_extern_type_member_func_register(fresh, "hash", "bytes", hash_bytes) ||
        rte_swx_pipeline_extern_type_member_func_register(fresh, "hash", "finish", hash_finish) ||
        rte_swx_pipeline_extern_object_config(fresh, "hash", "hash", NULL) || window_register(fresh));
}

bool externs_register(struct rte_swx_pipeline *fresh, json_t *description, struct nf_error *error)
{
    json_t *meters, *size;
    const char *name, *digest_struct = NULL;
    int digest_bytes = 0;
    if (!nf_unpack(description, error, "{s:o, s?s, s?i}", "meters", &meters, "digest", &digest_struct, "digest_bytes",
                   &digest_bytes))
        return false;
    digest_length = (uint16_t)digest_bytes;
    if (!register_fixed(fresh) ||
        (digest_struct && rte_swx_pipeline_extern_func_register(fresh, "digest", digest_struct, digest)))
        return nf_refuse(error, "SWX refused the externs");
    /* NOLINTBEGIN(clang-analyzer-unix.Malloc): `meter_arrays` has each as a number. */
    json_object_foreach (meters, name, size) {
        const json_int_t count = json_integer_value(size);
        if (count < 1 || count > MOST_METERS || !rte_is_power_of_2(count))
            return nf_refuse(error, "the meters '%.64s' must number a power of two, up to %d", name, MOST_METERS);
        struct meters *array = zeroed(1, sizeof *array + count * sizeof *array->each);
        array->count = count;
        enter_name(&meter_arrays, name, array);
        if (rte_swx_pipeline_extern_object_config(fresh, "meters", name, name)) {
            meters_free(array);
            return nf_refuse(error, "SWX refused the meters '%.64s'", name);
        }
    }
    /* NOLINTEND(clang-analyzer-unix.Malloc) */
    return true;
}
