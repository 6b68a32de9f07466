#ifndef NF_FINDING_H
#define NF_FINDING_H

#include "flows/table.h"

/* Add the live flows that have this key, or this alias. */
void nf_flows_describe(struct nf_flows *flows, const struct nf_key *key, struct nf_page *page);

#endif
