/* Token buckets: one for each direction, or one that both share.
 *
 * rte_meter's own set-up counts the processor's cycles and approximates the rate. Here a period is a microsecond and a
 * token is a thousandth of a bit, so a whole number of kbit/s is exact, on any clock. */
#include <rte_meter.h>

#include <nfweave/settings.h>

#define PERIOD 1000 /* ns */
#define TOKENS_PER_BYTE 8000U
#define MAX_RATE UINT64_C(1000000000000000)
#define MAX_BURST UINT64_C(1000000000000)

enum { OVER_RATE };

struct settings {
    size_t count;
    struct rte_meter_srtcm_profile profiles[2];
};

struct bucket {
    bool started;
    struct rte_meter_srtcm meter;
};

static void *prepare(json_t *json, struct nf_error *error)
{
    json_t *buckets = json_object_get(json, "buckets");
    struct settings settings = {.count = json_array_size(buckets)};
    if (settings.count < 1 || settings.count > 2)
        return nf_refuse(error, "buckets must be a list of one or two");
    for (size_t i = 0; i < settings.count; i++) {
        uint64_t rate, burst;
        if (!nf_read_number(json_array_get(buckets, i), "rate", 1, MAX_RATE, &rate, error) ||
            !nf_read_number(json_array_get(buckets, i), "burst_bytes", 1, MAX_BURST, &burst, error))
            return NULL;
        settings.profiles[i] = (struct rte_meter_srtcm_profile){
            .cbs = burst * TOKENS_PER_BYTE, .cir_period = PERIOD, .cir_bytes_per_period = (rate + 999) / 1000};
    }
    return nf_keep(&settings, sizeof settings, error);
}

static void process(struct nf_burst *burst, const struct nf_context *context)
{
    const struct settings *settings = context->settings;
    unsigned which = settings->count == 2 && burst->reverse;
    struct rte_meter_srtcm_profile profile = settings->profiles[which];
    struct bucket *bucket = (struct bucket *)context->chain + which;
    struct rte_meter_srtcm *meter = &bucket->meter;

    /* After a long pause the meter's own sum would overflow. */
    uint64_t now = burst->now - burst->now % PERIOD;
    if (!bucket->started || (now - meter->time) / PERIOD > profile.cbs / profile.cir_bytes_per_period)
        *bucket = (struct bucket){true, {.time = now, .tc = profile.cbs}};

    /* One that may be sent signals limits only the flows that have had one. */
    const uint16_t signals = nf_signals(context, NULL);
    for (unsigned i = 0; i < burst->count; i++) {
        if (signals && !(burst->packets[i].branches & signals))
            continue;
        uint32_t tokens = burst->packets[i].length * TOKENS_PER_BYTE;
        if (rte_meter_srtcm_color_blind_check(meter, &profile, now, tokens) != RTE_COLOR_GREEN)
            nf_drop(burst, i, OVER_RATE);
    }
}

static const struct nf_module module = {.prepare = prepare, .release = free, .chain_size = 2 * sizeof(struct bucket)};

NF_BLOCK(police, .process = process, .module = &module, .reasons = {"over_rate"});
