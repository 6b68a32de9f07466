/* Whether a TCP segment acknowledges the last byte that went to its source, which one with a forged source cannot.
 *
 * A row holds its end in full: a sender who knew one digest could make up another. An end that has lost its row to
 * another has no proof until it is next spoken to. */
#ifndef NF_SENDERS_H
#define NF_SENDERS_H

#include <netinet/tcp.h>

#include <nfweave/block.h>
#include <nfweave/bytes.h>

#include "blocks/counting/crc.h"

#define SENDER_ROWS 4096

struct sender {
    uint32_t address[4];
    uint16_t port;
    uint8_t version, reverse; /* the way that packets go to it */
    uint32_t next;            /* the sequence number after the last that it was sent */
};

struct senders {
    struct sender rows[SENDER_ROWS];
};

static inline const uint8_t *whole_segment(const struct nf_packet *packet)
{
    const struct nf_layout *layout = &packet->layout;
    bool whole = layout->proto == IPPROTO_TCP && (layout->traits & (NF_TRANSPORT | NF_FRAGMENT)) == NF_TRANSPORT;
    return whole ? nf_bytes(packet) + layout->l4 : NULL;
}

/* The segment's source or destination, and the row for it. */
static inline struct sender *read_end(struct senders *senders, const struct nf_packet *packet, bool destination,
                                      struct sender *end)
{
    const struct nf_layout *layout = &packet->layout;
    const uint8_t *ip = nf_bytes(packet) + layout->l3;
    end->version = layout->version;
    memcpy(&end->port, nf_bytes(packet) + layout->l4 + (destination ? 2 : 0), sizeof end->port);
    if (layout->version == 4)
        memcpy(end->address, ip + (destination ? 16 : 12), 4);
    else
        memcpy(end->address, ip + (destination ? 24 : 8), sizeof end->address);
    return &senders->rows[nf_crc(end->port, end->address, sizeof end->address) % SENDER_ROWS];
}

static inline void note_segment(struct senders *senders, const struct nf_packet *packet, bool reverse)
{
    const uint8_t *tcp = whole_segment(packet);
    /* A reset bears the number that its receiver chose. */
    if (!tcp || tcp[13] & TH_RST)
        return;
    uint32_t length = (uint32_t)(packet->layout.end - packet->layout.payload) + !!(tcp[13] & TH_SYN);
    if (length) {
        struct sender receiver = {.reverse = reverse, .next = nf_read32(tcp + 4) + length};
        struct sender *row = read_end(senders, packet, true, &receiver);
        *row = receiver;
    }
}

static inline bool is_proven(struct senders *senders, const struct nf_packet *packet, bool reverse)
{
    const uint8_t *tcp = whole_segment(packet);
    if (!tcp)
        return false;
    struct sender claim = {.reverse = !reverse, .next = nf_read32(tcp + 8)};
    return !memcmp(read_end(senders, packet, false, &claim), &claim, sizeof claim);
}

#endif
