/* The calls that change and read a pipeline's state. All of a commit takes effect between the same two packets. */
#include "classifier.h"
#include "externs.h"

/* A read's cells are all from one moment, so the packets wait for it. */
#define MOST_READ 4096

/* The row for an entry's exact fields: the new one or NULL, and afterwards the one that it replaced. */
struct swap {
    const struct entry *entry;
    struct row *row;
};

struct cells {
    const char *name;
    uint32_t start;
    struct bytes values;
};

struct setting {
    struct meter *meter, to;
};

struct commit {
    struct bytes entries, defaults;          /* as they came */
    struct bytes swaps, cell_runs, settings; /* arrays of the structs above */
};

#define EACH(type, each, array)                                                                                        \
    for (type * (each) = (type *)(array).data; (size_t)((uint8_t *)(each) - (array).data) < (array).length; (each)++)

static int row_order(const struct entry *one, const struct entry *other)
{
    if (one->table != other->table)
        return one->table - other->table;
    return memcmp(one->words, other->words, tables[one->table].exact * sizeof(uint64_t));
}

static int change_order(const void *first, const void *second)
{
    const struct entry *one = *(const struct entry *const *)first, *other = *(const struct entry *const *)second;
    int order = row_order(one, other);
    if (!order)
        order = entry_order(&tables[one->table], one, other);
    return order ? order : (one > other) - (one < other);
}

/* Adds a pointer to each entry to `found`. */
static bool split(const struct bytes *entries, struct bytes *found, struct nf_error *error)
{
    struct rte_swx_ctl_pipeline_info info;
    rte_swx_ctl_pipeline_info_get(pipeline, &info);
    for (size_t at = 0; at < entries->length;) {
        const struct entry *entry = (const struct entry *)(entries->data + at);
        if (entries->length - at < sizeof *entry || entry->table >= table_count ||
            entries->length - at < entry_size(&tables[entry->table]) ||
            (entry->action >= info.n_actions && entry->action != REMOVAL))
            return nf_refuse(error, "an entry is cut short, or names no table or action");
        bytes_add(found, &entry, sizeof(struct entry *));
        at += entry_size(&tables[entry->table]);
    }
    return true;
}

static bool prepare_rows(struct commit *commit, struct nf_error *error)
{
    struct bytes found = {0};
    const bool valid = split(&commit->entries, &found, error);
    const struct entry **changes = (const struct entry **)found.data;
    const size_t count = valid ? found.length / sizeof(struct entry *) : 0;
    if (count)
        qsort(changes, count, sizeof(struct entry *), change_order);
    for (size_t first = 0, end = 0; first < count; first = end) {
        while (end < count && !row_order(changes[first], changes[end]))
            end++;
        struct swap swap = {changes[end - 1]};
        const struct table *table = &tables[swap.entry->table];
        struct classifier *classifier = NULL;
        if (table->wild) {
            const struct row *old = *table_link(table, swap.entry->words);
            classifier = classifier_changed(table, old ? old->classifier : NULL, changes + first, end - first);
        }
        if (table->wild ? classifier != NULL : swap.entry->action != REMOVAL)
            swap.row = row_new(table, swap.entry, classifier);
        bytes_add(&commit->swaps, &swap, sizeof swap);
    }
    free(found.data);
    return valid;
}

static bool prepare_defaults(struct commit *commit, struct bytes *entries, struct nf_error *error)
{
    if (!split(entries, &commit->defaults, error))
        return false;
    EACH (const struct entry *, each, commit->defaults)
        if ((*each)->action == REMOVAL)
            return nf_refuse(error, "a default action cannot be removed");
    return true;
}

static bool cells_exist(const char *name, json_int_t start, json_int_t count, struct nf_error *error)
{
    uint64_t ignored;
    if (start < 0 || count < 0 || start > UINT32_MAX - count ||
        rte_swx_ctl_pipeline_regarray_read(pipeline, name, count ? start + count - 1 : 0, &ignored))
        return nf_refuse(error, "there is no register '%.64s' with %lld cells from %lld", name, count, start);
    return true;
}

static bool prepare_cells(struct commit *commit, json_t *runs, struct nf_error *error)
{
    for (size_t i = 0; i < json_array_size(runs); i++) {
        struct cells run = {0};
        json_int_t start;
        json_t *values;
        if (!nf_unpack(json_array_get(runs, i), error, "[s, I, o]", &run.name, &start, &values) ||
            !bytes_from_json(values, &run.values, error))
            return false;
        run.start = (uint32_t)start;
        bytes_add(&commit->cell_runs, &run, sizeof run);
        if (!cells_exist(run.name, start, (json_int_t)(run.values.length / sizeof(uint64_t)), error))
            return false;
    }
    return true;
}

static bool prepare_meters(struct commit *commit, json_t *meters, struct nf_error *error)
{
    for (size_t i = 0; i < json_array_size(meters); i++) {
        struct setting setting;
        if (!(setting.meter = meter_read(json_array_get(meters, i), &setting.to, error)))
            return false;
        bytes_add(&commit->settings, &setting, sizeof setting);
    }
    return true;
}

static void apply(struct worker *worker, void *argument)
{
    (void)worker;
    struct commit *commit = argument;
    EACH (struct swap, swap, commit->swaps) {
        struct row **link = table_link(&tables[swap->entry->table], swap->entry->words), *old = *link;
        *link = old ? old->next : NULL;
        if (swap->row) {
            swap->row->next = *link;
            *link = swap->row;
        }
        swap->row = old;
    }

    struct rte_swx_table_state *states;
    rte_swx_pipeline_table_state_get(pipeline, &states);
    EACH (const struct entry *, each, commit->defaults) {
        const struct table *table = &tables[(*each)->table];
        states[(*each)->table].default_action_id = (*each)->action;
        if (table->argument_bytes)
            memcpy(states[(*each)->table].default_action_data, arguments_of(table, *each), table->argument_bytes);
    }

    EACH (struct cells, run, commit->cell_runs)
        for (size_t i = 0; i < run->values.length / sizeof(uint64_t); i++)
            rte_swx_ctl_pipeline_regarray_write(pipeline, run->name, run->start + i, word_at(run->values.data + 8 * i));
    EACH (struct setting, setting, commit->settings)
        *setting->meter = setting->to;
}

json_t *call_commit(json_t *request, struct nf_error *error)
{
    json_t *entries, *defaults, *cells, *meters;
    struct commit commit = {0};
    struct bytes default_entries = {0};
    const bool ready = pipeline_loaded(error) &&
                       nf_unpack(request, error, "{s:o, s:o, s:o, s:o}", "entries", &entries, "defaults", &defaults,
                                 "cells", &cells, "meters", &meters) &&
                       bytes_from_json(entries, &commit.entries, error) &&
                       bytes_from_json(defaults, &default_entries, error) && prepare_rows(&commit, error) &&
                       prepare_defaults(&commit, &default_entries, error) && prepare_cells(&commit, cells, error) &&
                       prepare_meters(&commit, meters, error);
    if (ready)
        workers_borrow(apply, &commit);
    EACH (struct swap, swap, commit.swaps)
        row_free(swap->row);
    EACH (struct cells, run, commit.cell_runs)
        free(run->values.data);
    free(default_entries.data);
    free(commit.entries.data);
    free(commit.defaults.data);
    free(commit.swaps.data);
    free(commit.cell_runs.data);
    free(commit.settings.data);
    return ready ? json_object() : NULL;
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
