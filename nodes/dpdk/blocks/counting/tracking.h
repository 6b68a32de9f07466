/* For blocks that keep a value for every flow that they see. */
#ifndef NF_TRACKING_H
#define NF_TRACKING_H

#include <netinet/in.h>
#include <netinet/tcp.h>

#include <nfweave/flows.h>

/* A new connection may reuse the ports of an old one. */
static inline bool nf_is_syn(const struct nf_packet *packet)
{
    const struct nf_layout *layout = &packet->layout;
    return layout->proto == IPPROTO_TCP && layout->traits & NF_TRANSPORT && packet->frame[layout->l4 + 13] & TH_SYN;
}

/* The packet's flow, which is opened if need be. `found` is what nf_flows_find gave. NULL if the packet has no key or
 * the table is full. The caller sets `expires`. */
static inline struct nf_flow *nf_flow_of(const struct nf_context *context, const struct nf_packet *packet,
                                         struct nf_flow *found)
{
    if (found || !packet->flow.key.version)
        return found;
    found = nf_flow_find(context, &packet->flow);
    return found ? found : nf_flow_open(context, &packet->flow);
}

#endif
