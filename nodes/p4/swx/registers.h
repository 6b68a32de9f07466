#ifndef NF_REGISTERS_H
#define NF_REGISTERS_H

#include "switch.h"

struct cells {
    const char *name;
    uint32_t start;
    struct bytes values;
};

bool cells_exist(const char *name, json_int_t start, json_int_t count, struct nf_error *error);

#endif
