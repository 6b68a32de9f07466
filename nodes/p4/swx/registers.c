/* The calls that read and write registers in bulk. */
#include "registers.h"

/* The cells of a read, or of one group of a swap, are all from one moment, so the packets wait for them. */
#define MOST_READ 2048

bool cells_exist(const char *name, json_int_t start, json_int_t count, struct nf_error *error)
{
    uint64_t ignored;
    if (start < 0 || count < 0 || start > UINT32_MAX - count ||
        rte_swx_ctl_pipeline_regarray_read(pipeline, name, count ? start + count - 1 : 0, &ignored))
        return nf_refuse(error, "there is no register '%.64s' with %lld cells from %lld", name, count, start);
    return true;
}

/* It fills in the values. */
static void read_cells(struct worker *worker, void *argument)
{
    (void)worker;
    EACH (struct cells, run, *(struct bytes *)argument)
        for (size_t i = 0; i < run->values.length / sizeof(uint64_t); i++)
            rte_swx_ctl_pipeline_regarray_read(pipeline, run->name, run->start + i, (uint64_t *)run->values.data + i);
}

json_t *call_read(json_t *request, struct nf_error *error)
{
    json_t *wanted = json_object_get(request, "runs");
    struct bytes runs = {0};
    bool valid = pipeline_loaded(error);
    for (size_t i = 0, total = 0; valid && i < json_array_size(wanted); i++) {
        const char *name;
        json_int_t start, count;
        valid = nf_unpack(json_array_get(wanted, i), error, "[s, I, I]", &name, &start, &count) &&
                cells_exist(name, start, count, error) &&
                ((total += count) <= MOST_READ || nf_refuse(error, "a read takes at most %d cells", MOST_READ));
        if (valid)
            bytes_add(&runs, &(struct cells){name, start, {zeroed(count, 8), 8 * count}}, sizeof(struct cells));
    }
    if (valid)
        workers_borrow(read_cells, &runs);
    json_t *values = json_array();
    EACH (struct cells, run, runs)
        json_array_append_new(values, bytes_to_json(&run->values));
    free(runs.data);
    if (valid)
        return values;
    json_decref(values);
    return NULL;
}

/* This goes on beside the packets, so it is for cells that none uses. */
json_t *call_fill(json_t *request, struct nf_error *error)
{
    const char *name;
    json_int_t start, count, value;
    if (!pipeline_loaded(error) ||
        !nf_unpack(request, error, "{s:s, s:I, s:I, s:I}", "register", &name, "start", &start, "count", &count, "value",
                   &value) ||
        !cells_exist(name, start, count, error))
        return NULL;
    for (json_int_t i = 0; i < count; i++)
        rte_swx_ctl_pipeline_regarray_write(pipeline, name, start + i, (uint64_t)value);
    return json_object();
}

static void do_nothing(struct worker *worker, void *argument)
{
    (void)worker, (void)argument;
}

/* Gives the places, among the runs' cells, of those that are not zero and whose low 32 bits are at most `span` after
 * `since`. It holds up no packet, and sees what all did that came before the call. */
json_t *call_scan(json_t *request, struct nf_error *error)
{
    json_t *runs;
    json_int_t since, span;
    if (!pipeline_loaded(error) ||
        !nf_unpack(request, error, "{s:o, s:I, s:I}", "runs", &runs, "since", &since, "span", &span))
        return NULL;
    workers_borrow(do_nothing, NULL);
    struct bytes found = {0};
    uint32_t place = 0;
    for (size_t i = 0; i < json_array_size(runs); i++) {
        const char *name;
        json_int_t start, count;
        if (!nf_unpack(json_array_get(runs, i), error, "[s, I, I]", &name, &start, &count) ||
            !cells_exist(name, start, count, error)) {
            free(found.data);
            return NULL;
        }
        for (json_int_t index = start; index < start + count; index++, place++) {
            uint64_t value = 0;
            rte_swx_ctl_pipeline_regarray_read(pipeline, name, index, &value);
            if (value && (uint32_t)(value - (uint64_t)since) <= span)
                bytes_add(&found, &place, sizeof place);
        }
    }
    return json_pack("{s:o}", "places", bytes_to_json(&found));
}

/* One cell of a swap, as it crosses the control socket. */
struct cell_swap {
    uint16_t name, compares;
    uint32_t index;
    uint64_t expected, value;
};

struct swap {
    json_t *names, *sizes;
    struct bytes steps;
    bool *written;
};

static const char *name_of(const struct swap *swap, const struct cell_swap *step)
{
    const char *name = json_string_value(json_array_get(swap->names, step->name));
    return name ? name : "";
}

static bool swap_group(const struct swap *swap, const struct cell_swap *first, const struct cell_swap *end)
{
    for (const struct cell_swap *step = first; step < end; step++) {
        uint64_t value = 0;
        rte_swx_ctl_pipeline_regarray_read(pipeline, name_of(swap, step), step->index, &value);
        if (step->compares && value != step->expected)
            return false;
    }
    for (const struct cell_swap *step = first; step < end; step++)
        rte_swx_ctl_pipeline_regarray_write(pipeline, name_of(swap, step), step->index, step->value);
    return true;
}

static void swap_cells(struct worker *worker, void *argument)
{
    struct swap *swap = argument;
    const struct cell_swap *first = (const struct cell_swap *)swap->steps.data, *polled = first;
    for (size_t group = 0; group < json_array_size(swap->sizes); group++) {
        const struct cell_swap *end = first + json_integer_value(json_array_get(swap->sizes, group));
        swap->written[group] = swap_group(swap, first, end);
        if ((first = end) - polled >= STEPS_IN_A_TURN) {
            worker_poll(worker);
            polled = end;
        }
    }
}

static bool swap_is_valid(const struct swap *swap, struct nf_error *error)
{
    size_t total = 0;
    for (size_t group = 0; group < json_array_size(swap->sizes); group++) {
        const json_int_t size = json_integer_value(json_array_get(swap->sizes, group));
        if (size < 1 || size > MOST_READ)
            return nf_refuse(error, "a group has 1 to %d cells", MOST_READ);
        total += size;
    }
    if (total * sizeof(struct cell_swap) != swap->steps.length)
        return nf_refuse(error, "the groups do not add up to the cells");
    EACH (const struct cell_swap, step, swap->steps)
        if (!cells_exist(name_of(swap, step), step->index, 1, error))
            return false;
    return true;
}

json_t *call_swap(json_t *request, struct nf_error *error)
{
    struct swap swap = {json_object_get(request, "registers"), json_object_get(request, "sizes")};
    json_t *answer = NULL;
    if (pipeline_loaded(error) && bytes_from_json(json_object_get(request, "steps"), &swap.steps, error) &&
        swap_is_valid(&swap, error)) {
        swap.written = zeroed(json_array_size(swap.sizes), sizeof *swap.written);
        workers_borrow(swap_cells, &swap);
        answer = json_array();
        for (size_t group = 0; group < json_array_size(swap.sizes); group++)
            json_array_append_new(answer, json_boolean(swap.written[group]));
    }
    free(swap.written);
    free(swap.steps.data);
    return answer;
}
