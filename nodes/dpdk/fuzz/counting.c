/* Any frames through the small and the counting blocks, with small tables and no check_header to shield them.
 *
 * The input is a list of frames, each after a byte of options and a byte of length. A frame is XORed onto a sound
 * packet that the options choose, so that runs of zeros reach the flow tables. */
#include <nfweave/checksum.h>

#include "blocks/headers/headers.h"
#include "harness.h"

enum { REVERSE = 1, ENDS_BURST = 2, LATER = 4, VERSION_6 = 8, AS_UDP = 16, AS_ERROR = 32, AS_ACK = 64, CUT = 128 };
enum { SHARED_BLOCKS = 10, FORWARD_BLOCKS = 12, ALL_BLOCKS = 14 };
enum { CLIENT = 1, VIRTUAL = 2, BACKEND = 3 };

#define IDLE "\"idle_timeout\": 2000000000"
#define HOP "\"via\": \"02:00:00:00:00:01\""

int LLVMFuzzerInitialize(int *argc, char ***argv)
{
    (void)argc, (void)argv;
    fuzz_open("[[\"parse\"], [\"flow_key\"], [\"swap_macs\"], [\"mark_dscp\", {\"dscp\": 46}],"
              "[\"count_flows\", {" IDLE "}], [\"detect_elephants\", {\"elephant_bytes\": 200, " IDLE "}],"
              "[\"detect_syn_flood\", {\"half_open\": 2, \"budget\": 2, \"retries\": 2, \"window\": 1000000000}],"
              "[\"decrement_ttl\"], [\"police\", {\"buckets\": [{\"rate\": 8000, \"burst_bytes\": 2000}]}],"
              "[\"route\", {\"mac\": null, \"routes\": [{\"to\": \"0.0.0.0/1\", " HOP "}, {\"to\": \"::/1\", " HOP
              "}]}],"
              "[\"remember_branch\"], [\"choose_backend\", {" IDLE ", \"services\": ["
              "{\"address\": \"0.0.0.2\", \"backends\": [\"0.0.0.3\", \"0.0.0.4\"], \"buckets\": [0, 0, 1]},"
              "{\"address\": \"::2\", \"backends\": [\"::3\"], \"buckets\": [0]}]}],"
              "[\"recall_branch\"], [\"restore_source\"]]",
              12, 0);
    return 0;
}

/* Gives the header's size. */
static unsigned write_ip(uint8_t *ip, unsigned options, unsigned proto, unsigned total, uint8_t from, uint8_t to)
{
    if (options & VERSION_6) {
        nf_store32(ip + 4, htonl((total - 40) << 16 | proto << 8 | 64));
        ip[0] = 0x60, ip[23] = from, ip[39] = to;
        return 40;
    }
    nf_store32(ip, htonl(0x45000000 + total));
    ip[8] = 64, ip[9] = (uint8_t)proto, ip[15] = from, ip[19] = to;
    return 20;
}

/* Gives the frame's length. */
static unsigned write_sound(uint8_t *frame, unsigned options)
{
    const unsigned header = options & VERSION_6 ? 40 : 20, inner = header + 20;
    const unsigned total = inner + (options & AS_ERROR ? header + 8 : 0);
    const uint8_t server = options & REVERSE ? BACKEND : VIRTUAL;
    const bool homeward = !(options & REVERSE) != !(options & AS_ERROR);
    const uint8_t from = homeward ? server : CLIENT, to = homeward ? CLIENT : server;
    uint8_t *at = frame + 14;
    nf_store16(frame + 12, htons(options & VERSION_6 ? 0x86dd : 0x0800));
    if (options & AS_ERROR) {
        at += write_ip(at, options, nf_icmp_proto(options & VERSION_6 ? 6 : 4), total, to, from);
        at[0] = 3;
        at += 8;
    }
    at += write_ip(at, options, options & AS_UDP ? IPPROTO_UDP : IPPROTO_TCP, inner, from, to);
    at[5] = 20, at[7] = options & AS_ACK ? 1 : 0, at[12] = 5 << 4, at[13] = options & AS_ACK ? 0x10 : 0x02;
    return 14 + total;
}

/* What is left over when the checksums are verified. No block may change it, whether it is right or wrong. */
static uint32_t residues(const struct nf_packet *packet)
{
    struct nf_layout layout;
    nf_parse(packet->frame, packet->length, &layout);
    const uint8_t *ip = packet->frame + layout.l3, *l4 = packet->frame + layout.l4;
    uint64_t network = layout.version == 4 ? nf_sum(ip, (ip[0] & 15U) * 4) : 0, transport = 0;
    if (layout.traits & NF_TRANSPORT && !(layout.proto == IPPROTO_UDP && !nf_load16(l4 + 6))) {
        transport = nf_sum(l4, layout.end - layout.l4);
        if (layout.proto != IPPROTO_ICMP)
            transport += layout.version == 4 ? nf_sum(ip + 12, 8) : nf_sum(ip + 8, 32);
    }
    return (uint32_t)(network % 0xffff << 16 | transport % 0xffff);
}

static void send_burst(unsigned options)
{
    const bool reverse = options & REVERSE;
    struct nf_burst *burst = fuzz_send_through(0, SHARED_BLOCKS, reverse, options & LATER ? NF_SECOND : 0);
    for (unsigned i = reverse ? FORWARD_BLOCKS : SHARED_BLOCKS; i < (reverse ? ALL_BLOCKS : FORWARD_BLOCKS); i++)
        if (burst->count)
            fuzz_process(&fuzz.blocks[i]);
    for (unsigned i = 0; i < burst->count; i++)
        FUZZ_CHECK(residues(&burst->packets[i]) == burst->packets[i].note);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    fuzz_join();
    for (const uint8_t *end = data + size; end - data >= 2;) {
        uint8_t frame[256] = {0};
        const unsigned options = data[0], taken = RTE_MIN((ptrdiff_t)data[1], end - data - 2);
        const unsigned sound = write_sound(frame, options);
        for (unsigned i = 0; i < taken; i++)
            frame[i] ^= data[2 + i];
        if (fuzz_add(frame, options & CUT ? taken : RTE_MAX(sound, taken))) {
            struct nf_packet *packet = &fuzz.burst.packets[fuzz.burst.count - 1];
            packet->note = residues(packet);
            packet->branches = frame[0];
        }
        data += 2 + taken;
        if (options & ENDS_BURST || end - data < 2)
            send_burst(options);
    }
    for (const struct fuzz_block *own = fuzz.blocks; own < fuzz.blocks + fuzz.count; own++)
        if (own->keeper == own && own->unit.block->module && own->unit.block->module->report)
            json_decref(must(own->unit.block->module->report(&own->context)));
    fuzz_leave();
    return 0;
}
