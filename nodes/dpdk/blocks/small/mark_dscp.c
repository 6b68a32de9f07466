/* Sets a packet's DSCP, and keeps its ECN bits. */
#include <stdlib.h>

#include <nfweave/checksum.h>
#include <nfweave/settings.h>

#define DSCP_BITS 63U

static void *prepare(json_t *json, struct nf_error *error)
{
    uint64_t dscp;
    return nf_read_number(json, "dscp", 0, DSCP_BITS, &dscp, error) ? nf_keep(&dscp, sizeof dscp, error) : NULL;
}

static void process(struct nf_burst *burst, const struct nf_context *context)
{
    const unsigned dscp = (unsigned)*(const uint64_t *)context->settings;
    for (struct nf_packet *packet = burst->packets, *end = packet + burst->count; packet < end; packet++) {
        if (!packet->layout.version)
            continue;
        uint8_t *ip = packet->frame + packet->layout.l3;
        unsigned shift = packet->layout.version == 4 ? 2 : 6;
        uint64_t change = nf_replace16(ip, htons((uint16_t)((nf_read16(ip) & ~(DSCP_BITS << shift)) | dscp << shift)));
        if (packet->layout.version == 4)
            nf_adjust(ip + 10, change);
    }
}

static const struct nf_module module = {.prepare = prepare, .release = free};

NF_BLOCK(mark_dscp, .process = process, .module = &module);
