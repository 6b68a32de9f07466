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

static void answer(const char *line, FILE *out)
{
    struct nf_error error = {"the call failed"};
    json_error_t complaint;
    json_t *request = json_loads(line, 0, &complaint);
    json_t *result = request ? dispatch(request, &error) : nf_refuse(&error, "%s", complaint.text);
    /* The text may have been cut within a character, so it follows as bytes. */
    if (result)
        json_dumpf(result, out, JSON_COMPACT);
    else
        for (const char *letter = (fputc('!', out), error.text); *letter; letter++)
            fputc(*letter == '\n' ? ' ' : *letter, out);
    fputc('\n', out);
    fflush(out);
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
            answer(line, out);
        if (host.age && port_count && clock_now() - aged >= NF_SECOND)
            host.age(aged = clock_now());
    }
    free(line);
    fclose(in);
    fclose(out);
}
