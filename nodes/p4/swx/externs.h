/* What v1model has as externs or intrinsic metadata, and SWX lacks. */
#ifndef NF_EXTERNS_H
#define NF_EXTERNS_H

#include "switch.h"

/* SWX reads and writes eight bytes for any field, so each mailbox ends with that many spare. */
#define MAILBOX(fresh, name, ...)                                                                                      \
    rte_swx_pipeline_struct_type_register(fresh, name, (struct rte_swx_field_params[]){__VA_ARGS__, {"spare", 64}},    \
                                          RTE_DIM(((struct rte_swx_field_params[]){__VA_ARGS__})) + 1, 0)

struct bucket {
    uint64_t rate, size, tokens; /* the last two in millionths, so that a rate is what a microsecond adds */
};

struct meter {
    struct bucket committed, peak;
    uint64_t time;
    bool set;
};

/* The description's structs must be registered already. */
bool externs_register(struct rte_swx_pipeline *fresh, json_t *description, struct nf_error *error);

/* From [array, index] or [array, index, cir, cbs, pir, pbs]: the meter, and in `to` what it is to become. */
struct meter *meter_read(json_t *value, struct meter *to, struct nf_error *error);

#endif
