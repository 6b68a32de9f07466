/* Any frames, in bursts either way, through a firewall and a NAT with small tables.
 *
 * The input is a list of frames, each after a byte of options and a byte of length. */
#include <nfweave/checksum.h>

#include "blocks/headers/headers.h"
#include "harness.h"

enum { REVERSE = 1, ENDS_BURST = 2, LATER = 4, MUCH_LATER = 8, FRAMED = 16, AS_ERROR = 32, AS_RECORDS = 64 };
enum { FORWARD_BLOCKS = 5, ALL_BLOCKS = 11 };

#define PUBLIC "{\"public\": \"203.0.113.0/31\"}"
#define RULES                                                                                                          \
    "{\"default\": \"deny\", \"rules\": [{\"action\": \"allow\", \"direction\": \"forward\"},"                         \
    "{\"action\": \"allow\", \"direction\": \"reverse\", \"dst_port\": \"0-255\"}]}"

int LLVMFuzzerInitialize(int *argc, char ***argv)
{
    (void)argc, (void)argv;
    fuzz_open("[[\"parse\"], [\"check_header\"], [\"flow_key\"], [\"track_and_filter\", " RULES "],"
              "[\"translate_source\", " PUBLIC "], [\"parse\"], [\"check_header\"], [\"flow_key\"],"
              "[\"restore_destination\"], [\"flow_key\"], [\"track_and_filter\"]]",
              6, 0);
    return 0;
}

/* Random bytes seldom make a sound packet, let alone two of one flow. This makes one from three bytes and the rest. */
static unsigned frame_up(uint8_t *frame, const uint8_t *bytes, unsigned length, bool reverse, bool outside)
{
    static const uint8_t protocols[] = {IPPROTO_TCP, IPPROTO_UDP, IPPROTO_ICMP, IPPROTO_GRE};
    uint8_t *ip = frame + 14, *l4 = ip + 20, near = reverse, far = !reverse;
    memset(frame, 0, 54);
    memcpy(l4 + 20, bytes + 3, length - 3);
    nf_store16(frame + 12, htons(0x0800));
    nf_store32(ip, htonl(0x45000000 + 37 + length));
    ip[9] = protocols[bytes[0] & 3];
    nf_store32(ip + 12 + 4L * near, htonl((outside ? 0xcb007100 : 0x0a000000) + (bytes[0] >> 2 & 3)));
    nf_store32(ip + 12 + 4L * far, htonl(0xc6336401));
    if (ip[9] == IPPROTO_ICMP) {
        l4[0] = bytes[2];
        l4[4] = bytes[1];
    } else {
        l4[2L * near] = bytes[1];
        l4[2L * far + 1] = bytes[0] >> 4;
        l4[5] = 8;
        l4[12] = 5 << 4;
        l4[13] = bytes[2];
    }
    nf_seal_ipv4(ip);
    return 51 + length;
}

/* Turn an untagged frame into an error that quotes it. */
static unsigned quote(uint8_t *frame, unsigned length)
{
    uint8_t *ip = frame + 14, *l4 = ip + 20;
    memmove(l4 + 8, ip, length - 14);
    nf_store32(ip, htonl(0x45000000 + length + 14));
    ip[9] = IPPROTO_ICMP;
    memcpy(ip + 16, l4 + 8 + 12, 4);
    nf_seal_ipv4(ip);
    memcpy(l4, (uint8_t[8]){3}, 8);
    nf_store16(l4 + 2, nf_checksum(nf_sum(l4, length - 6)));
    return length + 28;
}

static void check_translated(const struct nf_packet *packet, bool reverse)
{
    const struct nf_layout *layout = &packet->layout;
    const uint8_t *ip = packet->frame + layout->l3;
    FUZZ_CHECK(layout->version == 4 && !(layout->traits & NF_FRAGMENT));
    FUZZ_CHECK(!nf_checksum(nf_sum(ip, layout->l4 - layout->l3)));
    FUZZ_CHECK(reverse || nf_read32(ip + 12) >> 1 == 0xcb007100 >> 1);
    FUZZ_CHECK(!(layout->traits & NF_ICMP_ERROR) ||
               !nf_checksum(nf_sum(packet->frame + layout->l4, layout->end - layout->l4)));
}

/* Every flow leaves as a record, and comes back. */
static void move_flows(const struct fuzz_block *own)
{
    const struct nf_flow_type *type = own->unit.block->module->flows;
    struct nf_flows *flows = own->context.flows;
    struct nf_flow *flow = zeroed(1, nf_record_size(type));
    struct nf_page written, page;
    struct nf_error error;
    nf_page_begin(&written, type);
    for (uint64_t cursor = 0; !nf_flows_export(flows, 0, &cursor, &written);)
        continue;
    json_t *bytes = nf_page_bytes(&written);
    FUZZ_CHECK(nf_page_open(&page, type, bytes, &error));
    for (size_t i = 0; i < page.count; i++) {
        FUZZ_CHECK(nf_page_record(&page, i, flow, &error) && nf_flows_holds(flows, &flow->key));
        flow->version++;
        FUZZ_CHECK(nf_flows_import(flows, flow));
    }
    FUZZ_CHECK(nf_flows_count(flows) == page.count);
    nf_page_close(&page);
    nf_page_close(&written);
    json_decref(bytes);
    free(flow);
}

static void send_burst(unsigned options)
{
    const bool reverse = options & REVERSE;
    uint64_t elapsed = ((options & LATER ? 61 : 0) + (options & MUCH_LATER ? 240 : 0)) * NF_SECOND;
    const struct nf_burst *left = reverse ? fuzz_send_through(FORWARD_BLOCKS, ALL_BLOCKS, true, elapsed)
                                          : fuzz_send_through(0, FORWARD_BLOCKS, false, elapsed);
    for (unsigned i = 0; i < left->count; i++)
        check_translated(&left->packets[i], reverse);
    if (options & AS_RECORDS) {
        move_flows(&fuzz.blocks[3]);
        move_flows(&fuzz.blocks[4]);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    fuzz_join();
    for (const uint8_t *end = data + size; end - data >= 2;) {
        uint8_t frame[512];
        const unsigned options = data[0], taken = RTE_MIN((ptrdiff_t)data[1], end - data - 2);
        unsigned length = taken;
        memcpy(frame, data + 2, length);
        if (options & FRAMED && length >= 3)
            length =
                frame_up(frame, data + 2, length, !(options & REVERSE) != !(options & AS_ERROR), options & REVERSE);
        if (options & AS_ERROR && length >= 34)
            length = quote(frame, length);
        fuzz_add(frame, length);
        data += 2 + taken;
        if (options & ENDS_BURST || end - data < 2)
            send_burst(options);
    }
    fuzz_leave();
    return 0;
}
