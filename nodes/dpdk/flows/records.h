/* Pages of flow records, as every kind of device writes and reads them. */
#ifndef NF_RECORDS_H
#define NF_RECORDS_H

#include <nfweave/flows.h>

#define NF_MAX_FIELDS 64

struct nf_page {
    const struct nf_flow_type *type; /* its flows travel */
    json_t *fields, *texts;
    const uint8_t *rows;
    size_t count;

    /* Of one that is being written. */
    json_t *cells; /* by the value that each text stands for */
    uint8_t *made;
    size_t room;

    uint8_t columns[NF_MAX_FIELDS]; /* of one that is read: where each of the type's fields is, from 1 */
};

void nf_page_begin(struct nf_page *page, const struct nf_flow_type *type);
void nf_page_add(struct nf_page *page, const struct nf_flow *flow);
/* As a string, which is not text. */
json_t *nf_page_bytes(const struct nf_page *page);

/* `bytes` must outlive the page, which must be closed whatever comes. */
bool nf_page_open(struct nf_page *page, const struct nf_flow_type *type, const json_t *bytes, struct nf_error *error);
bool nf_page_key(const struct nf_page *page, size_t index, struct nf_key *key, struct nf_error *error);
/* A record as it is read: a flow, followed by its value. */
size_t nf_record_size(const struct nf_flow_type *type);
bool nf_page_record(const struct nf_page *page, size_t index, struct nf_flow *flow, struct nf_error *error);

void nf_page_close(struct nf_page *page);

#endif
