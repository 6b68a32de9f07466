/* Swaps MAC addresses, and meanwhile prefetches the frame a set number of packets ahead. */
#include <net/ethernet.h>
#include <stdlib.h>
#include <string.h>

#include <nfweave/block.h>
#include <nfweave/settings.h>

static void *prepare(json_t *settings, struct nf_error *error)
{
    uint64_t ahead;
    return nf_read_number(settings, "ahead", 0, NF_BURST, &ahead, error) ? nf_keep(&ahead, sizeof ahead, error) : NULL;
}

static void process(struct nf_burst *burst, const struct nf_context *context)
{
    const unsigned ahead = (unsigned)*(const uint64_t *)context->settings, count = burst->count;
    for (unsigned i = 0; i < ahead && i < count; i++)
        __builtin_prefetch(burst->packets[i].frame, 1);
    for (unsigned i = 0; i < count; i++) {
        if (ahead && i + ahead < count)
            __builtin_prefetch(burst->packets[i + ahead].frame, 1);
        uint8_t *frame = burst->packets[i].frame, both[2 * ETH_ALEN];
        if (burst->packets[i].length < sizeof both)
            continue;
        memcpy(both, frame, sizeof both);
        memcpy(frame, both + ETH_ALEN, ETH_ALEN);
        memcpy(frame + ETH_ALEN, both, ETH_ALEN);
    }
}

static const struct nf_module module = {.prepare = prepare, .release = free};

NF_BLOCK(swap_ahead, .process = process, .module = &module);
