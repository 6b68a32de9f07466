#include "nsh.h"

#include <rte_mbuf.h>

enum {
    ETHERNET = 14,
    BASE = 8,
    TLV = 8,
    VERSION_BITS = 0xc0,
    OAM_BIT = 0x20,
    LENGTH_BITS = 0x3f,
    MD_FIXED = 1,
    MD_VARIABLE = 2,
    NEXT_ETHERNET = 3,
};

static const uint8_t ethertype[] = {0x89, 0x4f};
/* A class for experimental use, type 1, and four bytes. */
static const uint8_t our_tlv[] = {0xff, 0xf6, 1, 4};
static const uint8_t asks_tlv[] = {0xff, 0xf6, 2, 4};

bool is_nsh(const uint8_t *frame, unsigned length)
{
    return length >= ETHERNET && !memcmp(frame + 12, ethertype, sizeof ethertype);
}

static bool read_tlvs(const uint8_t *tlv, const uint8_t *end, struct nsh *nsh)
{
    for (size_t size; tlv < end; tlv += size) {
        size = 4 + ((tlv[3] & 0x7fU) + 3) / 4 * 4;
        if (size > (size_t)(end - tlv))
            return false;
        if (!memcmp(tlv, our_tlv, sizeof our_tlv)) {
            nsh->branches = (uint16_t)(tlv[4] << 8 | tlv[5]);
            nsh->ticket = (uint16_t)(tlv[6] << 8 | tlv[7]);
        } else if (!memcmp(tlv, asks_tlv, sizeof asks_tlv)) {
            nsh->asks = (uint16_t)(tlv[4] << 8 | tlv[5]);
        }
    }
    return true;
}

unsigned nsh_read(const uint8_t *frame, unsigned length, struct nsh *nsh)
{
    if (length < ETHERNET + BASE || !is_nsh(frame, length))
        return 0;
    const uint8_t *header = frame + ETHERNET;
    const unsigned size = (header[1] & LENGTH_BITS) * 4U, type = header[2] & 0x0f;
    if (header[0] & VERSION_BITS || size < BASE || length < 2 * ETHERNET + size || header[3] != NEXT_ETHERNET)
        return 0;
    *nsh = (struct nsh){.path = (uint32_t)header[4] << 16 | header[5] << 8 | header[6],
                        .position = UINT8_MAX - header[7],
                        .probe = header[0] & OAM_BIT};
    bool known = type == MD_FIXED || (type == MD_VARIABLE && read_tlvs(header + BASE, header + size, nsh));
    return known ? ETHERNET + size : 0;
}

bool nsh_repeats(const uint8_t *known, unsigned size, const uint8_t *frame, unsigned length)
{
    return size == ETHERNET + BASE && length >= ETHERNET + size && !memcmp(frame + 12, known + 12, 2 + BASE);
}

static inline void strip(struct nf_packet *packet, const struct nsh *nsh, unsigned size)
{
    memcpy(packet->runtime.macs, packet->frame, sizeof packet->runtime.macs);
    memcpy(packet->runtime.flags, packet->frame + ETHERNET, sizeof packet->runtime.flags);
    packet->runtime.ticket = nsh->ticket;
    packet->branches = nsh->branches;
    packet->frame = (uint8_t *)rte_pktmbuf_adj(packet->buffer, (uint16_t)size);
    packet->length -= size;
}

bool nsh_pop(struct nf_packet *packet, struct nsh *nsh)
{
    const unsigned size = nsh_read(packet->frame, packet->length, nsh);
    if (size)
        strip(packet, nsh, size);
    return size;
}

void nsh_strip_all(struct nf_packet *packets, unsigned count, struct nsh nsh, unsigned size)
{
    for (unsigned i = 0; i < count; i++)
        strip(&packets[i], &nsh, size);
}

__attribute__((always_inline)) static inline bool push(struct nf_packet *packet, const struct nsh *nsh)
{
    const unsigned size = nsh->branches || nsh->ticket ? BASE + (nsh->asks ? 2 * TLV : TLV) : BASE;
    uint8_t *frame = (uint8_t *)rte_pktmbuf_prepend(packet->buffer, (uint16_t)(ETHERNET + size));
    if (!frame)
        return false;
    uint8_t *header = frame + ETHERNET;
    memcpy(frame, packet->runtime.macs + 6, 6);
    memcpy(frame + 6, packet->runtime.macs, 6);
    memcpy(frame + 12, ethertype, sizeof ethertype);
    /* The TTL is the forwarders' business, and goes back as it came. */
    header[0] = (packet->runtime.flags[0] & ~OAM_BIT) | (nsh->probe ? OAM_BIT : 0);
    header[1] = (uint8_t)((packet->runtime.flags[1] & ~LENGTH_BITS) | size / 4);
    header[2] = MD_VARIABLE;
    header[3] = NEXT_ETHERNET;
    const uint32_t where = rte_cpu_to_be_32(nsh->path << 8 | (UINT8_MAX - nsh->position));
    memcpy(header + 4, &where, sizeof where);
    if (size > BASE) {
        const uint32_t value = rte_cpu_to_be_32((uint32_t)nsh->branches << 16 | nsh->ticket);
        memcpy(header + BASE, our_tlv, sizeof our_tlv);
        memcpy(header + BASE + sizeof our_tlv, &value, sizeof value);
    }
    if (size > BASE + TLV) {
        const uint32_t value = rte_cpu_to_be_32((uint32_t)nsh->asks << 16);
        memcpy(header + BASE + TLV, asks_tlv, sizeof asks_tlv);
        memcpy(header + BASE + TLV + sizeof asks_tlv, &value, sizeof value);
    }
    packet->frame = frame;
    packet->length += ETHERNET + size;
    return true;
}

bool nsh_push(struct nf_packet *packet, const struct nsh *nsh)
{
    return push(packet, nsh);
}

uint64_t nsh_push_all(struct nf_burst *burst, struct nsh nsh, bool carries_branches)
{
    uint64_t failed = 0;
    for (unsigned i = 0, count = burst->count; i < count; i++) {
        struct nf_packet *packet = &burst->packets[i];
        /* A ticket comes from another node's link, which always wants the branches back. */
        nsh.ticket = packet->runtime.ticket;
        nsh.branches = carries_branches || nsh.ticket ? packet->branches : 0;
        nsh.asks = nsh.ticket ? packet->runtime.asks : 0;
        if (!push(packet, &nsh))
            failed |= bit(i);
    }
    return failed;
}
