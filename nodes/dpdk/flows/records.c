/* Flows as the rows of a page. models/flow_pages.py describes the format. */
#include <stdlib.h>

#include <nfweave/bytes.h>
#include <nfweave/settings.h>

#include "flows/entries.h"

#define ABSENT (-1)
#define FIRST_TEXT (-2)

struct row {
    struct nf_key key;
    uint32_t version;
    uint16_t hash, zero;
};

_Static_assert(sizeof(struct row) == 48 && __BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "a row is copied as it lies");

size_t nf_record_size(const struct nf_flow_type *type)
{
    return sizeof(struct nf_flow) + (type->size + 7) / 8 * 8;
}

static size_t row_width(const struct nf_page *page)
{
    return sizeof(struct row) + json_array_size(page->fields) * sizeof(int64_t);
}

static uint64_t load_number(const uint8_t *at, size_t size)
{
    return size == 1 ? *at : size == 2 ? nf_load16(at) : size == 4 ? nf_load32(at) : *(const uint64_t *)at;
}

static void store_number(uint8_t *at, size_t size, uint64_t number)
{
    if (size == 1)
        *at = (uint8_t)number;
    else if (size == 2)
        nf_store16(at, (uint16_t)number);
    else if (size == 4)
        nf_store32(at, (uint32_t)number);
    else
        memcpy(at, &number, sizeof number);
}

/* An address of one word is IPv4, whatever the flow is. */
static unsigned address_version(const struct nf_field *field, const struct nf_flow *flow)
{
    return field->size == 4 ? 4 : flow->key.version;
}

void nf_page_begin(struct nf_page *page, const struct nf_flow_type *type)
{
    *page = (struct nf_page){.type = type, .fields = json_array(), .texts = json_array(), .cells = json_object()};
    for (const struct nf_field *field = type->fields; field->name; field++)
        json_array_append_new(page->fields, json_string(field->name));
}

/* A value is put into words once for each page. */
static int64_t text_cell(struct nf_page *page, const struct nf_field *field, const struct nf_flow *flow,
                         const uint8_t *at)
{
    char name[2 + sizeof flow->key.src] = {(char)(field - page->type->fields), (char)flow->key.version};
    memcpy(name + 2, at, field->size);
    const json_t *known = json_object_getn(page->cells, name, sizeof name);
    if (known)
        return json_integer_value(known);
    const int64_t cell = FIRST_TEXT - (int64_t)json_array_size(page->texts);
    json_array_append_new(page->texts, field->kind == NF_CHOICE
                                           ? json_string(field->choices[*at])
                                           : nf_address_json((const uint32_t *)at, address_version(field, flow)));
    json_object_setn_new_nocheck(page->cells, name, sizeof name, json_integer(cell));
    return cell;
}

static int64_t cell_of(struct nf_page *page, const struct nf_field *field, const struct nf_flow *flow)
{
    static const uint8_t zeros[16];
    const uint8_t *at = (const uint8_t *)nf_flow_value(flow) + field->offset;
    if (field->optional && !memcmp(at, zeros, field->size))
        return ABSENT;
    if (field->kind == NF_NUMBER)
        return (int64_t)(load_number(at, field->size) & INT64_MAX);
    return field->kind == NF_PORT ? nf_read16(at) : text_cell(page, field, flow, at);
}

void nf_page_add(struct nf_page *page, const struct nf_flow *flow)
{
    const size_t width = row_width(page);
    if (page->count == page->room) {
        page->room = page->room ? 2 * page->room : NF_SLICE;
        if (!(page->made = reallocarray(page->made, page->room, width)))
            abort();
        page->rows = page->made;
    }
    uint8_t *to = page->made + page->count++ * width;
    memcpy(to, &(struct row){flow->key, flow->version, flow->hash}, sizeof(struct row));
    to += sizeof(struct row);
    for (const struct nf_field *field = page->type->fields; field->name; field++, to += sizeof(int64_t))
        memcpy(to, &(int64_t){cell_of(page, field, flow)}, sizeof(int64_t));
}

json_t *nf_page_bytes(const struct nf_page *page)
{
    json_t *names = json_pack("[OO]", page->fields, page->texts);
    const size_t head = json_dumpb(names, NULL, 0, JSON_COMPACT), body = page->count * row_width(page);
    char *bytes = malloc(head + 1 + body);
    if (!bytes)
        abort();
    json_dumpb(names, bytes, head, JSON_COMPACT);
    bytes[head] = '\n';
    if (body)
        memcpy(bytes + head + 1, page->rows, body);
    json_t *whole = json_stringn_nocheck(bytes, head + 1 + body);
    json_decref(names);
    free(bytes);
    return whole;
}

/* Another kind of device may add fields of its own, and leave out those that are optional. */
static void find_columns(struct nf_page *page)
{
    for (size_t i = 0; page->type->fields[i].name; i++)
        for (size_t column = json_array_size(page->fields); column; column--) {
            const char *name = json_string_value(json_array_get(page->fields, column - 1));
            if (name && !strcmp(name, page->type->fields[i].name))
                page->columns[i] = (uint8_t)column;
        }
}

bool nf_page_open(struct nf_page *page, const struct nf_flow_type *type, const json_t *bytes, struct nf_error *error)
{
    const char *start = json_string_value(bytes), *end = start ? memchr(start, '\n', json_string_length(bytes)) : NULL;
    json_t *names = end ? json_loadb(start, (size_t)(end - start), 0, NULL) : NULL;
    *page = (struct nf_page){
        .type = type, .fields = json_incref(json_array_get(names, 0)), .texts = json_incref(json_array_get(names, 1))};
    json_decref(names);
    const size_t size = end ? json_string_length(bytes) - (size_t)(end + 1 - start) : 0;
    size_t own_fields = 0;
    while (type->fields[own_fields].name)
        own_fields++;
    if (!end || !json_is_array(page->fields) || json_array_size(page->fields) > NF_MAX_FIELDS ||
        own_fields > NF_MAX_FIELDS || size % row_width(page))
        return nf_refuse(error, "a page of flows has whole rows, of up to %d fields", NF_MAX_FIELDS);
    page->rows = (const uint8_t *)end + 1;
    page->count = size / row_width(page);
    find_columns(page);
    return true;
}

void nf_page_close(struct nf_page *page)
{
    json_decref(page->fields);
    json_decref(page->texts);
    json_decref(page->cells);
    free(page->made);
}

bool nf_page_key(const struct nf_page *page, size_t index, struct nf_key *key, struct nf_error *error)
{
    memcpy(key, page->rows + index * row_width(page), sizeof *key);
    key->zero = 0;
    for (unsigned word = 1; key->version == 4 && word < 4; word++)
        key->src[word] = key->dst[word] = 0;
    return key->version == 4 || key->version == 6 || nf_refuse(error, "a flow is of neither IPv4 nor IPv6");
}

static bool read_field(const struct nf_page *page, const struct nf_field *field, int64_t cell, struct nf_flow *flow)
{
    uint8_t *at = (uint8_t *)nf_flow_value(flow) + field->offset;
    const char *text = cell < 0 ? json_string_value(json_array_get(page->texts, (size_t)(FIRST_TEXT - cell))) : NULL;
    if (field->kind == NF_CHOICE) {
        for (*at = 0; text && field->choices[*at]; ++*at)
            if (!strcmp(text, field->choices[*at]))
                return true;
        return false;
    }
    if (field->kind == NF_ADDRESS)
        return text && inet_pton(address_version(field, flow) == 4 ? AF_INET : AF_INET6, text, at) == 1;
    store_number(at, field->size, field->kind == NF_PORT ? htons((uint16_t)cell) : (uint64_t)cell);
    return cell >= 0 && (field->size == 8 || !(cell >> 8 * field->size));
}

bool nf_page_record(const struct nf_page *page, size_t index, struct nf_flow *flow, struct nf_error *error)
{
    const uint8_t *from = page->rows + index * row_width(page);
    struct row row;
    memcpy(&row, from, sizeof row);
    memset(flow, 0, nf_record_size(page->type));
    flow->hash = row.hash;
    flow->version = row.version;
    if (!nf_page_key(page, index, &flow->key, error))
        return false;
    const uint8_t *column = page->columns;
    for (const struct nf_field *field = page->type->fields; field->name; field++, column++) {
        int64_t cell = ABSENT;
        if (*column)
            memcpy(&cell, from + sizeof row + (*column - 1U) * sizeof cell, sizeof cell);
        if (cell == ABSENT ? !field->optional : !read_field(page, field, cell, flow))
            return nf_refuse(error, "a flow's record has %s `%s`", cell == ABSENT ? "no" : "a wrong", field->name);
    }
    return true;
}
