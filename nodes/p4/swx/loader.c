/* Builds a pipeline from its description, through SWX's C API. layout.py has checked and completed that. */
#include <stdio.h>
#include <sys/random.h>

#include <rte_cycles.h>

#include "externs.h"
#include "notices.h"
#include "room.h"
#include "table.h"

#define MIRROR_SESSIONS SWITCH_PORTS

struct rte_swx_pipeline *pipeline;

#ifdef __SANITIZE_ADDRESS__
/* DPDK 22.11 never frees two small arrays of each table. */
const char *__lsan_default_suppressions(void);
const char *__lsan_default_suppressions(void)
{
    return "leak:rte_swx_pipeline_table_config\n";
}
#endif

bool pipeline_loaded(struct nf_error *error)
{
    return pipeline || nf_refuse(error, "the switch has no pipeline");
}

static const char *text_at(const json_t *array, size_t index)
{
    const char *text = json_string_value(json_array_get(array, index));
    return text ? text : "";
}

static const char *text_of(const json_t *object, const char *key)
{
    return json_string_value(json_object_get(object, key));
}

static const char **texts(const json_t *array)
{
    const char **all = zeroed(json_array_size(array), sizeof *all);
    for (size_t i = 0; i < json_array_size(array); i++)
        all[i] = text_at(array, i);
    return all;
}

static int add_struct(struct rte_swx_pipeline *fresh, const char *name, json_t *fields)
{
    const size_t count = json_array_size(fields);
    struct rte_swx_field_params *each = zeroed(count, sizeof *each);
    for (size_t i = 0; i < count; i++) {
        const json_t *field = json_array_get(fields, i);
        each[i] = (struct rte_swx_field_params){text_at(field, 0), json_integer_value(json_array_get(field, 1))};
    }
    const bool varies = json_array_size(json_array_get(fields, count - 1)) > 2;
    const int code = rte_swx_pipeline_struct_type_register(fresh, name, each, count, varies);
    free(each);
    return code;
}

static int add_header(struct rte_swx_pipeline *fresh, const char *name, json_t *type)
{
    return rte_swx_pipeline_packet_header_register(fresh, name, json_string_value(type));
}

static int add_register(struct rte_swx_pipeline *fresh, const char *name, json_t *size)
{
    return rte_swx_pipeline_regarray_config(fresh, name, json_integer_value(size), 0);
}

static bool fits_an_action(const char *instruction)
{
    static const char *const barred[] = {"rx ", "jmp ", "table ", "extract ", "lookahead "};
    for (size_t i = 0; i < RTE_DIM(barred); i++)
        if (!strncmp(instruction, barred[i], strlen(barred[i])))
            return false;
    return true;
}

/* SWX does not say which instruction it refused, so each is tried alone, as an action. */
static void blame(struct rte_swx_pipeline *fresh, const char *arguments, json_t *instructions, struct nf_error *error)
{
    for (size_t i = 0; i < json_array_size(instructions); i++) {
        const char *text = text_at(instructions, i), *label = strstr(text, " : ");
        const char *bare = label ? label + 3 : text;
        char name[32], target[RTE_SWX_NAME_SIZE] = "END", end[RTE_SWX_NAME_SIZE + 16];
        sscanf(bare, "jmp%*[^ ] %63s", target);
        snprintf(name, sizeof name, "trial %zu", i);
        snprintf(end, sizeof end, "%s : return", target);
        if (fits_an_action(bare) &&
            rte_swx_pipeline_action_config(fresh, name, arguments, (const char *[]){bare, end}, 2)) {
            nf_refuse(error, "SWX refused the instruction '%.200s'", text);
            return;
        }
    }
}

static bool add_instructions(struct rte_swx_pipeline *fresh, const char *action, json_t *holder, struct nf_error *error)
{
    json_t *instructions = json_object_get(holder, "instructions");
    const char **all = texts(instructions), *arguments = text_of(holder, "args");
    const size_t count = json_array_size(instructions);
    const int code = action ? rte_swx_pipeline_action_config(fresh, action, arguments, all, count)
                            : rte_swx_pipeline_instructions_config(fresh, all, count);
    free(all);
    if (code) {
        nf_refuse(error, "SWX refused the labels, tables, headers or last instruction of %.64s",
                  action ? action : "the pipeline");
        blame(fresh, arguments, instructions, error);
    }
    return !code;
}

static bool add_table(struct rte_swx_pipeline *fresh, const char *name, json_t *layout, struct nf_error *error)
{
    if (!table_add(layout, error))
        return false;
    json_t *actions = json_object_get(layout, "actions");
    /* SWX only needs to know which struct holds the key, so one field does. */
    struct rte_swx_match_field_params field = {text_of(layout, "field"), RTE_SWX_TABLE_MATCH_WILDCARD};
    struct rte_swx_pipeline_table_params params = {.fields = field.name ? &field : NULL,
                                                   .n_fields = field.name != NULL,
                                                   .action_names = texts(actions),
                                                   .n_actions = json_array_size(actions),
                                                   .default_action_name = text_at(actions, 0),
                                                   .default_action_args = text_of(layout, "default_arguments")};
    char number[16];
    snprintf(number, sizeof number, "%u", table_count - 1);
    const int code = rte_swx_pipeline_table_config(fresh, name, &params, "rows", number, 1);
    free(params.action_names);
    return !code || nf_refuse(error, "SWX refused the table '%.64s'", name);
}

static bool add_each(struct rte_swx_pipeline *fresh, json_t *description, const char *kind,
                     int (*add)(struct rte_swx_pipeline *, const char *, json_t *), struct nf_error *error)
{
    const char *name;
    json_t *each;
    json_object_foreach (json_object_get(description, kind), name, each)
        if (add(fresh, name, each))
            return nf_refuse(error, "SWX refused '%.64s' among the %s", name, kind);
    return true;
}

static bool build(struct rte_swx_pipeline *fresh, json_t *description, struct nf_error *error)
{
    if (!traffic_connect(fresh) ||
        rte_swx_pipeline_table_type_register(fresh, "rows", RTE_SWX_TABLE_MATCH_WILDCARD, &table_ops))
        return nf_refuse(error, "SWX refused the ports or the type of table");
    if (!add_each(fresh, description, "structs", add_struct, error) ||
        !add_each(fresh, description, "headers", add_header, error) ||
        !add_each(fresh, description, "registers", add_register, error) || !externs_register(fresh, description, error))
        return false;
    if (rte_swx_pipeline_packet_metadata_register(fresh, text_of(description, "metadata")))
        return nf_refuse(error, "SWX refused the metadata");
    const char *name;
    json_t *each;
    json_object_foreach (json_object_get(description, "actions"), name, each)
        if (!add_instructions(fresh, name, each, error))
            return false;
    json_object_foreach (json_object_get(description, "tables"), name, each)
        if (!add_table(fresh, name, each, error))
            return false;
    if (!add_instructions(fresh, NULL, description, error))
        return false;
    const int code = rte_swx_pipeline_build(fresh);
    if (code)
        return nf_refuse(error, "SWX could not build the pipeline: %s", strerror(-code));
    for (unsigned port = 0; port < MIRROR_SESSIONS; port++)
        rte_swx_ctl_pipeline_mirroring_session_set(fresh, port,
                                                   &(struct rte_swx_pipeline_mirroring_session_params){port, 1, 0});
    return true;
}

/* For each action, whether SWX wants each argument in network order. That depends on how the action uses it. */
static json_t *argument_orders(void)
{
    json_t *all = json_array();
    struct rte_swx_ctl_action_info action;
    struct rte_swx_ctl_action_arg_info argument;
    for (uint32_t id = 0; !rte_swx_ctl_action_info_get(pipeline, id, &action); id++) {
        json_t *orders = json_array();
        for (uint32_t i = 0; !rte_swx_ctl_action_arg_info_get(pipeline, id, i, &argument); i++)
            json_array_append_new(orders, json_boolean(argument.is_network_byte_order));
        json_array_append_new(all, orders);
    }
    return all;
}

static void exchange(struct worker *worker, void *argument)
{
    (void)worker;
    struct rte_swx_pipeline **other = argument, *old = pipeline;
    pipeline = *other;
    *other = old;
    notices_clear();
    room_clear();
}

void pipeline_unload(void)
{
    rte_swx_pipeline_free(pipeline);
    pipeline = NULL;
    tables_clear();
}

/* The pipeline that it had is gone, even if the new one is refused. */
json_t *call_load(json_t *request, struct nf_error *error)
{
    json_t *description;
    int doorbell;
    if (!nf_unpack(request, error, "{s:o, s:i}", "pipeline", &description, "doorbell", &doorbell))
        return NULL;
    if (worker_count != 1)
        return nf_refuse(error, "a switch has one worker");
    struct rte_swx_pipeline *other = NULL;
    workers_borrow(exchange, &other);
    rte_swx_pipeline_free(other);
    tables_clear();
    notices_announce_on(doorbell);
    if (getrandom(&hash_seed, sizeof hash_seed, 0) < 0 || rte_swx_pipeline_config(&other, NULL, SOCKET_ID_ANY))
        return nf_refuse(error, "SWX could not begin a pipeline");
    if (!build(other, description, error)) {
        rte_swx_pipeline_free(other);
        tables_clear();
        return NULL;
    }
    workers_borrow(exchange, &other);
    return argument_orders();
}

json_t *call_lookups(json_t *request, struct nf_error *error)
{
    (void)request, (void)error;
    json_t *all = json_object();
    struct rte_swx_ctl_pipeline_info info;
    if (rte_swx_ctl_pipeline_info_get(pipeline, &info))
        return all;
    struct rte_swx_table_stats stats = {.n_pkts_action = zeroed(info.n_actions, sizeof(uint64_t))};
    struct rte_swx_ctl_table_info table;
    for (uint32_t id = 0; !rte_swx_ctl_table_info_get(pipeline, id, &table); id++)
        if (!rte_swx_ctl_pipeline_table_stats_read(pipeline, table.name, &stats))
            json_object_set_new(all, table.name,
                                json_pack("[I, I]", (json_int_t)stats.n_pkts_hit, (json_int_t)stats.n_pkts_miss));
    free(stats.n_pkts_action);
    return all;
}

json_t *call_counts(json_t *request, struct nf_error *error)
{
    (void)request, (void)error;
    return json_pack("{s:I, s:I, s:f, s:I, s:o, s:o, s:i, s:o}", "received", (json_int_t)workers->received, "sent",
                     (json_int_t)workers->sent, "busy", (double)workers->busy_cycles / (double)rte_get_tsc_hz(), "time",
                     (json_int_t)(clock_now() / 1000), "lost", traffic_losses(), "ports", ports_described(),
                     "free_buffers", (int)rte_mempool_avail_count(buffer_pool), "room", room_described());
}
