/* A packet as a block sees it: its bytes, and what earlier blocks found out about it. */
#ifndef NFWEAVE_PACKET_H
#define NFWEAVE_PACKET_H

#include <stdbool.h>
#include <stdint.h>

struct rte_mbuf;

/* No header reaches beyond this offset, or `parse` calls the packet malformed. */
#define NF_MAX_HEADERS 256

enum nf_trait {
    NF_VLAN = 1 << 0,           /* it has one tag */
    NF_FRAGMENT = 1 << 1,       /* any fragment, the first too */
    NF_LATER_FRAGMENT = 1 << 2, /* one with no transport header */
    NF_TRUNCATED = 1 << 3,      /* the frame ends before its headers, or its IP length, say that it does */
    NF_MALFORMED = 1 << 4,      /* a version or length that cannot be right */
    NF_TRANSPORT = 1 << 5,      /* a whole TCP, UDP, ICMP or ICMPv6 header lies at `l4` */
    NF_ICMP_ERROR = 1 << 6,     /* it quotes another packet's headers at `payload` */
    NF_STACKED = 1 << 7,        /* it has two tags or more, and was read no further */
    NF_ICMP_REQUEST = 1 << 8,   /* an echo or timestamp request */
    NF_ICMP_REPLY = 1 << 9,     /* the reply to one */
};

/* The result of `parse`. Offsets count from the frame's start, and l3 <= l4 <= payload <= end <= length. */
struct nf_layout {
    uint16_t l3, l4, payload;
    uint16_t end;    /* of the IP packet. Ethernet padding may follow */
    uint8_t version; /* 4 or 6 if a whole IP header lies at `l3`, or else 0 */
    uint8_t proto;   /* after IPv6's extension headers */
    uint16_t traits;
};

/* A five-tuple in network byte order, with every unused byte zero. IPv4 takes the first word of an address. */
struct nf_key {
    uint32_t src[4], dst[4];
    uint16_t src_port, dst_port; /* an ICMP query has its identifier at the asking end, and 0 at the other */
    uint8_t proto;
    uint8_t version; /* 0: the packet has no five-tuple */
    uint16_t zero;
};

/* The result of `flow_key`. A reply's key is mirrored, so both directions give the forward packet's. An ICMP error
 * has the key of the flow that it quotes, or none if the quote is unusable. A fragment has ports of 0. A truncated or
 * malformed packet has no key. */
struct nf_identity {
    struct nf_key key;
    uint32_t digest; /* of the key, for tables. It differs between runs */
    uint16_t hash;   /* the flow hash, which picks the flow's route and its shard */
};

/* The result of `classify_http`. Offsets count from the frame's start. */
struct nf_http {
    uint16_t url, url_length; /* a length of 0: it has no request line */
    uint16_t host, host_length;
    uint16_t body; /* 0: the packet ends within the request's headers */
    uint16_t traits;
};

struct nf_packet {
    _Alignas(64) struct rte_mbuf *buffer; /* always one segment */
    uint8_t *frame; /* the Ethernet header. In a parallel lane, a copy that stops at layout.payload */
    uint16_t length;
    uint16_t branches; /* a bit for each of the chain's branches that it is to take, and of its signals */
    struct nf_layout layout;
    struct nf_identity flow;
    struct nf_http http;
    uint32_t note; /* the result of a plug-in, for later blocks of its function */
    struct {
        uint8_t macs[12];
        uint8_t flags[2];
        uint16_t ticket;
        uint8_t index, order;
        uint16_t asks;
        bool skipping;
    } runtime; /* not for blocks */
};

/* The whole frame, never a copy. Read and write the payload here, and the headers through `frame`. */
uint8_t *nf_bytes(const struct nf_packet *packet);

/* Add bytes at the frame's front and back, or remove them if negative. Only a block that declares `reshapes` may.
 * All results are then void. False, with nothing changed, if the buffer has no room. */
bool nf_reshape(struct nf_packet *packet, int front, int back);

/* The flow hash of TCP and UDP, from ports in host order. All other packets, and fragments, have a hash of 0. */
static inline uint16_t nf_hash_ports(uint16_t one, uint16_t other)
{
    return (uint16_t)((((unsigned)one + other) * 157U & 0xffU) << 8);
}

#endif
