#include "switch.h"

#include "notices.h"
#include "room.h"
#include "runtime/hex.h"

static const struct named_call calls[] = {
    {"start", call_start},     {"hello", call_hello}, {"ping", call_ping},       {"load", call_load},
    {"commit", call_commit},   {"read", call_read},   {"swap", call_swap},       {"fill", call_fill},
    {"run", call_run},         {"loop", call_loop},   {"notices", call_notices}, {"counts", call_counts},
    {"lookups", call_lookups}, {"hold", call_hold},   {"scan", call_scan},       {NULL},
};

static void stop(void)
{
    workers_stop();
    pipeline_unload();
    notices_clear();
    room_clear();
}

const struct host host = {.calls = calls, .private_room = PRIVATE_ROOM, .stop = stop};

void bytes_add(struct bytes *bytes, const void *data, size_t length)
{
    if (!length)
        return;
    if (bytes->length + length > bytes->room) {
        bytes->room = 2 * (bytes->length + length);
        bytes->data = must(realloc(bytes->data, bytes->room));
    }
    memcpy(bytes->data + bytes->length, data, length);
    bytes->length += length;
}

json_t *bytes_to_json(struct bytes *bytes)
{
    json_t *result = to_hex(bytes->data, bytes->length);
    free(bytes->data);
    *bytes = (struct bytes){0};
    return result;
}

bool bytes_from_json(json_t *text, struct bytes *bytes, struct nf_error *error)
{
    const char *letters = json_string_value(text);
    const size_t length = json_string_length(text) / 2;
    if (!letters || strspn(letters, "0123456789abcdef") != 2 * length || letters[2 * length])
        return nf_refuse(error, "bytes must come as hexadecimal");
    *bytes = (struct bytes){zeroed(length, 1), length, length};
    from_hex(text, bytes->data, length);
    return true;
}
