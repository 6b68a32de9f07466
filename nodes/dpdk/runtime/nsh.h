/* Ethernet and NSH (RFC 8300) around a tenant's frame. */
#ifndef NF_NSH_H
#define NF_NSH_H

#include "base.h"

struct nsh {
    uint32_t path;
    uint8_t position;
    bool probe;
    /* In one optional TLV, written when either is not zero. */
    uint16_t branches;
    uint16_t ticket; /* a number that comes back unchanged */
    uint16_t asks;   /* in a second, for a packet with a ticket: its messages. See edges.h */
};

bool is_nsh(const uint8_t *frame, unsigned length);

/* The size of the outer headers, or 0 if they are wrong or no Ethernet header follows them. */
unsigned nsh_read(const uint8_t *frame, unsigned length, struct nsh *nsh);

/* Whether the frame has the same NSH as `known`, which was read to have this size and no metadata. */
bool nsh_repeats(const uint8_t *known, unsigned size, const uint8_t *frame, unsigned length);

/* Take the outer headers off, and keep in the packet what is needed to answer them. */
bool nsh_pop(struct nf_packet *packet, struct nsh *nsh);

/* The same for packets that were all read to have this NSH, of this size. */
void nsh_strip_all(struct nf_packet *packets, unsigned count, struct nsh nsh, unsigned size);

/* Address the packet to where it came from. False if its buffer has no room. */
bool nsh_push(struct nf_packet *packet, const struct nsh *nsh);

/* The same for a burst, each packet with its own ticket and branches. Gives the mask of those with no room. */
uint64_t nsh_push_all(struct nf_burst *burst, struct nsh nsh, bool carries_branches);

#endif
