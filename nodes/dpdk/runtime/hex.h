/* Bytes as JSON text, for the control socket. */
#ifndef NF_HEX_H
#define NF_HEX_H

#include <rte_common.h>

#include "base.h"

static inline json_t *to_hex(const void *bytes, size_t size)
{
    char *text = zeroed(size, 2);
    for (size_t i = 0; i < size; i++) {
        text[2 * i] = "0123456789abcdef"[((const uint8_t *)bytes)[i] >> 4];
        text[2 * i + 1] = "0123456789abcdef"[((const uint8_t *)bytes)[i] & 15];
    }
    json_t *string = json_stringn_nocheck(text, 2 * size);
    free(text);
    return string;
}

/* It does not check the digits. */
static inline void from_hex(json_t *string, void *bytes, size_t most)
{
    const char *text = json_string_value(string);
    for (size_t i = 0, size = RTE_MIN(most, json_string_length(string) / 2); i < size; i++, text += 2)
        ((uint8_t *)bytes)[i] =
            (uint8_t)(((text[0] & 15) + (text[0] >> 6) * 9) << 4 | ((text[1] & 15) + (text[1] >> 6) * 9));
}

#endif
