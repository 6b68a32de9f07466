/* Reading the values that settings are made of. Each gives false, and fills in the error, for a wrong one. */
#ifndef NFWEAVE_SETTINGS_H
#define NFWEAVE_SETTINGS_H

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include <nfweave/block.h>

#define NF_LONGEST_TIME (3600 * NF_SECOND)

struct nf_prefix {
    uint32_t address[4]; /* as in nf_key */
    uint8_t version, length;
};

/* json_unpack, with its complaint as the error. */
bool nf_unpack(json_t *value, struct nf_error *error, const char *format, ...);

/* "10.1.0.0/16", "2001:db8::/32", or an address alone. */
bool nf_read_prefix(const char *text, struct nf_prefix *prefix, struct nf_error *error);

/* "02:00:00:00:00:01". */
bool nf_read_mac(const char *text, uint8_t mac[6], struct nf_error *error);

/* The object's member of that name. */
static inline bool nf_read_number(json_t *object, const char *key, uint64_t least, uint64_t most, uint64_t *number,
                                  struct nf_error *error)
{
    json_t *value = json_object_get(object, key);
    *number = (uint64_t)json_integer_value(value);
    if (json_is_integer(value) && least <= *number && *number <= most)
        return true;
    nf_refuse(error, "%s must be a whole number from %" PRIu64 " to %" PRIu64, key, least, most);
    return false;
}

/* A copy of the settings for `prepare` to return, and for `free` to release. */
static inline void *nf_keep(const void *settings, size_t size, struct nf_error *error)
{
    void *copy = malloc(size);
    return copy ? memcpy(copy, settings, size) : nf_refuse(error, "the node has no memory for settings");
}

json_t *nf_address_json(const uint32_t *address, unsigned version);

/* [src, dst, proto, src_port, dst_port]. */
json_t *nf_key_json(const struct nf_key *key);
bool nf_read_key(json_t *value, struct nf_key *key, struct nf_error *error);

#endif
