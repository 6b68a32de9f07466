/* Single flows' records, for the service to trace an alert to its sender. */
#include "flows/finding.h"
#include "blocks/headers/headers.h"
#include "flows/entries.h"

void nf_flows_describe(struct nf_flows *flows, const struct nf_key *key, struct nf_page *page)
{
    const uint32_t digest = nf_digest(key);
    const struct nf_flow *keyed = nf_entry_find(flows, key, digest, false);
    if (keyed)
        nf_page_add(page, keyed);
    const struct nf_flow *aliased = page->type->alias ? nf_entry_find(flows, key, digest, true) : NULL;
    if (aliased && aliased != keyed)
        nf_page_add(page, aliased);
}
