#include <poll.h>
#include <stdio.h>
#include <unistd.h>

#include <rte_cycles.h>

#include "host.h"

#define LEAST_MTU 576
#define MOST_MTU 9216

static bool started;

json_t *call_start(json_t *request, struct nf_error *error)
{
    json_t *cores;
    int mtu, queues, buffers, paired, longest_sleep;
    if (!nf_unpack(request, error, "{s:o, s:i, s:i, s:i, s:b, s:i}", "cores", &cores, "mtu", &mtu, "queues", &queues,
                   "buffers", &buffers, "paired", &paired, "longest_sleep_us", &longest_sleep))
        return NULL;
    if (worker_count)
        return nf_refuse(error, "a node starts once");
    if (mtu < LEAST_MTU || mtu > MOST_MTU || queues < 0 || buffers < 0 || longest_sleep < 0)
        return nf_refuse(error, "the MTU lies from %d to %d, and no number is negative", LEAST_MTU, MOST_MTU);
    const struct port_options options = {(unsigned)mtu, (unsigned)queues, (unsigned)buffers, paired};
    started = workers_create(cores, error) && ports_open(&options, error) &&
              workers_start((uint64_t)longest_sleep * 1000, error);
    return started ? call_hello(request, error) : NULL;
}

json_t *call_hello(json_t *request, struct nf_error *error)
{
    (void)request, (void)error;
    json_t *each_worker = json_array();
    for (const struct worker *worker = workers; worker < workers + worker_count; worker++)
        json_array_append_new(each_worker, json_pack("{s:o?, s:i, s:i}", "core",
                                                     worker->core < 0 ? NULL : json_integer(worker->core), "numa",
                                                     worker->numa, "queues", worker->inlet_count));
    return json_pack("{s:o, s:o, s:o*, s:I}", "workers", each_worker, "ports", ports_described(), "blocks",
                     host.blocks ? host.blocks() : NULL, "hz", (json_int_t)rte_get_tsc_hz());
}

/* It is answered once every worker has been seen to move, or to sleep. */
json_t *call_ping(json_t *request, struct nf_error *error)
{
    (void)request, (void)error;
    workers_synchronise();
    return json_object();
}

static json_t *dispatch(json_t *request, struct nf_error *error)
{
    const char *name;
    if (!nf_unpack(request, error, "{s:s}", "call", &name))
        return NULL;
    for (const struct named_call *call = host.calls; call->name; call++)
        if (!strcmp(name, call->name) && (started || call->answer == call_start))
            return call->answer(request, error);
    return nf_refuse(error, "there is no call '%.100s'%s", name, started ? "" : " before `start`");
}

/* Bytes follow a message's line. In the line, `attached` has the size of each piece, and in memory the piece. */
static bool read_attached(json_t *request, FILE *in)
{
    json_t *attached = json_object_get(request, "attached");
    bool whole = true;
    for (size_t i = 0; whole && i < json_array_size(attached); i++) {
        const size_t size = (size_t)json_integer_value(json_array_get(attached, i));
        char *piece = must(malloc(size + 1));
        whole =
            fread(piece, 1, size, in) == size && !json_array_set_new(attached, i, json_stringn_nocheck(piece, size));
        free(piece);
    }
    return whole;
}

static json_t *take_attached(json_t *result)
{
    json_t *attached = json_object_get(result, "attached"), *pieces = json_copy(attached);
    for (size_t i = 0; i < json_array_size(pieces); i++)
        json_array_set_new(attached, i, json_integer((json_int_t)json_string_length(json_array_get(pieces, i))));
    return pieces;
}

static void answer(const char *line, FILE *in, FILE *out)
{
    struct nf_error error = {"the call failed"};
    json_error_t complaint;
    json_t *request = json_loads(line, 0, &complaint), *result = NULL;
    if (!request)
        nf_refuse(&error, "%s", complaint.text);
    else if (read_attached(request, in))
        result = dispatch(request, &error);
    json_t *pieces = take_attached(result);
    /* The text may have been cut within a character, so it follows as bytes. */
    if (result)
        json_dumpf(result, out, JSON_COMPACT);
    else
        for (const char *letter = (fputc('!', out), error.text); *letter; letter++)
            fputc(*letter == '\n' ? ' ' : *letter, out);
    fputc('\n', out);
    for (size_t i = 0; i < json_array_size(pieces); i++)
        fwrite(json_string_value(json_array_get(pieces, i)), 1, json_string_length(json_array_get(pieces, i)), out);
    fflush(out);
    json_decref(pieces);
    json_decref(result);
    json_decref(request);
}

void control_serve(int socket)
{
    /* A call is sent only once the last is answered, so none lies unseen in the stream's buffer. */
    FILE *in = must(fdopen(socket, "r")), *out = must(fdopen(dup(socket), "w"));
    char *line = NULL;
    size_t room = 0;
    for (uint64_t aged = clock_now();;) {
        const int ready = poll(&(struct pollfd){.fd = socket, .events = POLLIN}, 1, 1000);
        if (ready > 0 && getline(&line, &room, in) <= 0)
            break;
        if (ready > 0)
            answer(line, in, out);
        if (host.age && port_count && clock_now() - aged >= NF_SECOND)
            host.age(aged = clock_now());
    }
    free(line);
    fclose(in);
    fclose(out);
}
