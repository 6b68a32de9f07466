/* A commit is prepared beside the packets, and put in place between them. */
#include "classifier.h"
#include "externs.h"
#include "registers.h"

/* The row for an entry's exact fields: the new one or NULL, and afterwards the one that it replaced. */
struct exchange {
    const struct entry *entry;
    struct row *row;
};

struct setting {
    struct meter *meter, to;
};

struct commit {
    bool atomic;
    unsigned steps;
    struct bytes entries, defaults;              /* as they came */
    struct bytes exchanges, cell_runs, settings; /* arrays of the structs above */
};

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
        struct exchange exchange = {changes[end - 1]};
        const struct table *table = &tables[exchange.entry->table];
        struct classifier *classifier = NULL;
        if (table->wild) {
            const struct row *old = *table_link(table, exchange.entry->words);
            classifier = classifier_changed(table, old ? old->classifier : NULL, changes + first, end - first);
        }
        if (table->wild ? classifier != NULL : exchange.entry->action != REMOVAL)
            exchange.row = row_new(table, exchange.entry, classifier);
        bytes_add(&commit->exchanges, &exchange, sizeof exchange);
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

/* Where it need not be atomic, packets get a turn now and then. */
static void step(struct commit *commit, struct worker *worker)
{
    if (!commit->atomic && ++commit->steps % STEPS_IN_A_TURN == 0)
        worker_poll(worker);
}

static void apply(struct worker *worker, void *argument)
{
    struct commit *commit = argument;
    EACH (struct exchange, exchange, commit->exchanges) {
        struct row **link = table_link(&tables[exchange->entry->table], exchange->entry->words), *old = *link;
        *link = old ? old->next : NULL;
        if (exchange->row) {
            exchange->row->next = *link;
            *link = exchange->row;
        }
        exchange->row = old;
        tables[exchange->entry->table].last_row = NULL;
        step(commit, worker);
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
        for (size_t i = 0; i < run->values.length / sizeof(uint64_t); i++, step(commit, worker))
            rte_swx_ctl_pipeline_regarray_write(pipeline, run->name, run->start + i, word_at(run->values.data + 8 * i));
    EACH (struct setting, setting, commit->settings) {
        *setting->meter = setting->to;
        step(commit, worker);
    }
}

json_t *call_commit(json_t *request, struct nf_error *error)
{
    json_t *entries, *defaults, *cells, *meters;
    struct commit commit = {.atomic = !json_is_false(json_object_get(request, "atomic"))};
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
    EACH (struct exchange, exchange, commit.exchanges)
        row_free(exchange->row);
    EACH (struct cells, run, commit.cell_runs)
        free(run->values.data);
    free(default_entries.data);
    free(commit.entries.data);
    free(commit.defaults.data);
    free(commit.exchanges.data);
    free(commit.cell_runs.data);
    free(commit.settings.data);
    return ready ? json_object() : NULL;
}
