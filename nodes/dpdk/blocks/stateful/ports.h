/* Which outside ports a NAT's chains hold on one shard, and for whom. */
#ifndef NF_NAT_PORTS_H
#define NF_NAT_PORTS_H

#include <arpa/inet.h>

#include <nfweave/flows.h>

struct nf_barred;

/* A NAT's settings, in host order. */
struct nf_public {
    uint32_t first;
    uint32_t span; /* the last address, less the first */
};

enum nf_hold {
    NF_UNHELD, /* it has no port yet, or another flow answers for it */
    NF_OWN,    /* the port is this flow's alone */
    NF_SHARED, /* with the other flows of its inside endpoint */
};

/* A NAT flow's value. The address and port are in network order. */
struct nf_binding {
    uint32_t address;
    uint16_t port;
    uint8_t state;
    uint8_t hold;
};

static inline bool nf_is_public(const struct nf_public *public, uint32_t address)
{
    return ntohl(address) - public->first <= public->span;
}

/* A module's `open` and `close`. */
void *nf_ports_open(const struct nf_sizes *sizes, struct nf_error *error);
void nf_ports_close(void *shard);

/* Choose and hold an outside endpoint for the flow with this key. Later attempts choose differently. */
bool nf_ports_take(const struct nf_context *context, const struct nf_key *key, unsigned attempt, uint64_t now,
                   struct nf_binding *binding);

/* Hold one that another device chose. */
bool nf_ports_adopt(void *shard, const void *chain, const struct nf_key *key, struct nf_binding *binding);

/* NULL if the chain holds none. */
const struct nf_barred *nf_ports_held(void *shard, const void *chain, uint32_t address, uint8_t proto);

void nf_ports_release(void *shard, const void *chain, const struct nf_key *key, struct nf_binding *binding);

#endif
