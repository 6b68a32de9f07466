#include "capture.h"

#include <sched.h>
#include <unistd.h>

#include <pcap/pcap.h>
#include <rte_mbuf.h>

#include "calls.h"
#include "host.h"
#include "services.h"
#include "workers.h"

#define LONGEST_FRAME 65000
#define TAIL_ROOM 128
#define SNAP_LENGTH 262144
#define BUSY_WAIT (NF_SECOND / 1000)

struct frame {
    uint32_t length;
    uint8_t bytes[];
};

struct replay {
    struct capture capture;
    pcap_t *input;
    pcap_dumper_t *output;
    bool nanoseconds;
    json_int_t rounds, burst_size;
    json_int_t read, written, bursts;
    uint64_t wall_time, cpu_time;

    unsigned count;
    uint64_t stamp;
    struct rte_mbuf *buffers[NF_BURST];
    uint32_t uncaptured[NF_BURST];
};

static struct rte_mempool *long_buffers;

void capture_await(struct worker *worker, const struct capture *capture)
{
    for (uint64_t since = 0; capture->jobs;) {
        if (worker_continue(worker))
            since = 0;
        else if (!since)
            since = clock_now();
        else if (clock_now() - since > BUSY_WAIT)
            usleep(50);
        else if (workers_may_sleep())
            sched_yield();
    }
}

static void write_out(struct replay *replay, const struct rte_mbuf *buffer, uint32_t uncaptured)
{
    const uint64_t fraction = replay->stamp % NF_SECOND;
    const struct pcap_pkthdr header = {
        .ts = {(time_t)(replay->stamp / NF_SECOND), (suseconds_t)(replay->nanoseconds ? fraction : fraction / 1000)},
        .caplen = buffer->data_len,
        .len = buffer->data_len + uncaptured};
    pcap_dump((u_char *)replay->output, &header, rte_pktmbuf_mtod(buffer, const u_char *));
}

static void flush(struct worker *worker, struct replay *replay)
{
    if (!replay->count)
        return;
    /* A node with ports has flows that age by the machine's clock. */
    const uint64_t now = replay->rounds || port_count ? clock_now() : replay->stamp;
    receive(worker, replay->buffers, replay->count, (struct origin){.capture = &replay->capture}, now);
    for (unsigned i = 0; i < replay->count; i++) {
        struct rte_mbuf *buffer = replay->capture.leaving[i];
        if (buffer && replay->output)
            write_out(replay, buffer, replay->uncaptured[i]);
        replay->written += buffer != NULL;
        replay->capture.leaving[i] = NULL;
        rte_pktmbuf_free(buffer);
    }
    replay->count = 0;
    replay->bursts++;
    if (port_count) {
        worker_poll(worker);
        worker_continue(worker);
    }
}

static void offer(struct worker *worker, struct replay *replay, const uint8_t *bytes, uint32_t length, uint32_t whole)
{
    const bool fits = length + RTE_PKTMBUF_HEADROOM + TAIL_ROOM <= rte_pktmbuf_data_room_size(buffer_pool);
    struct rte_mbuf *buffer = length > LONGEST_FRAME ? NULL : rte_pktmbuf_alloc(fits ? buffer_pool : long_buffers);
    replay->read++;
    if (!buffer) {
        add_to(&worker->received, 1);
        add_to(&node_drops[length > LONGEST_FRAME ? DROP_TOO_LONG : DROP_QUEUE_FULL], 1);
        return;
    }
    buffer->pkt_len = buffer->data_len = (uint16_t)length;
    memcpy(rte_pktmbuf_mtod(buffer, void *), bytes, length);
    replay->uncaptured[replay->count] = whole > length ? whole - length : 0;
    replay->buffers[replay->count++] = buffer;
    if (replay->count == replay->burst_size)
        flush(worker, replay);
}

static void play_once(struct worker *worker, void *argument)
{
    struct replay *replay = argument;
    struct pcap_pkthdr *header;
    const u_char *bytes;
    while (pcap_next_ex(replay->input, &header, &bytes) == 1) {
        const uint64_t stamp = (uint64_t)header->ts.tv_sec * NF_SECOND + (uint64_t)header->ts.tv_usec;
        if (stamp != replay->stamp)
            flush(worker, replay);
        replay->stamp = stamp;
        offer(worker, replay, bytes, header->caplen, header->len);
    }
    flush(worker, replay);
}

static uint64_t cpu_now(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return (uint64_t)now.tv_sec * NF_SECOND + (uint64_t)now.tv_nsec;
}

static void play_rounds(struct worker *worker, void *argument)
{
    struct replay *replay = argument;
    struct frame **frames = NULL;
    struct pcap_pkthdr *header;
    const u_char *bytes;
    size_t count = 0;
    for (; pcap_next_ex(replay->input, &header, &bytes) == 1; count++) {
        if (!(count & (count - 1)))
            frames = must(reallocarray(frames, 2 * count + 1, sizeof(struct frame *)));
        frames[count] = must(malloc(sizeof(struct frame) + header->caplen));
        frames[count]->length = header->caplen;
        memcpy(frames[count]->bytes, bytes, header->caplen);
    }
    const uint64_t wall = clock_now(), cpu = cpu_now();
    for (json_int_t round = 0; round < replay->rounds; round++)
        for (size_t i = 0; i < count; i++)
            offer(worker, replay, frames[i]->bytes, frames[i]->length, 0);
    flush(worker, replay);
    replay->wall_time = clock_now() - wall;
    replay->cpu_time = cpu_now() - cpu;
    for (size_t i = 0; i < count; i++)
        free(frames[i]);
    free(frames);
}

static pcap_t *open_input(const char *path, struct nf_error *error)
{
    char complaint[PCAP_ERRBUF_SIZE];
    pcap_t *input = pcap_open_offline_with_tstamp_precision(path, PCAP_TSTAMP_PRECISION_NANO, complaint);
    if (!input)
        return nf_refuse(error, "the capture cannot be read: %s", complaint);
    if (pcap_datalink(input) == DLT_EN10MB)
        return input;
    nf_refuse(error, "the capture's link type is %s, and not Ethernet",
              pcap_datalink_val_to_description_or_dlt(pcap_datalink(input)));
    pcap_close(input);
    return NULL;
}

/* Read it through, so that a damaged one changes no state, and the output's timestamps are as fine as it needs. */
static bool survey(struct replay *replay, const char *path, struct nf_error *error)
{
    pcap_t *input = open_input(path, error);
    if (!input)
        return false;
    struct pcap_pkthdr *header;
    const u_char *bytes;
    size_t count = 0;
    int status;
    for (; (status = pcap_next_ex(input, &header, &bytes)) == 1; count++)
        replay->nanoseconds |= header->ts.tv_usec % 1000 != 0;
    if (status == PCAP_ERROR)
        nf_refuse(error, "the capture cannot be read past packet %zu: %s", count, pcap_geterr(input));
    pcap_close(input);
    return status != PCAP_ERROR;
}

static bool open_output(struct replay *replay, const char *path, struct nf_error *error)
{
    const unsigned precision = replay->nanoseconds ? PCAP_TSTAMP_PRECISION_NANO : PCAP_TSTAMP_PRECISION_MICRO;
    pcap_t *format = must(pcap_open_dead_with_tstamp_precision(DLT_EN10MB, SNAP_LENGTH, precision));
    if (!(replay->output = pcap_dump_open(format, path)))
        nf_refuse(error, "the output cannot be written: %s", pcap_geterr(format));
    pcap_close(format);
    return replay->output;
}

static bool close_output(struct replay *replay, struct nf_error *error)
{
    const bool failed = pcap_dump_flush(replay->output) || ferror(pcap_dump_file(replay->output));
    if (failed)
        nf_refuse(error, "the output cannot be written: %s", strerror(errno));
    pcap_dump_close(replay->output);
    return !failed;
}

json_t *call_replay(json_t *request, struct nf_error *error)
{
    struct replay replay = {.burst_size = NF_BURST};
    const char *input, *output = json_string_value(json_object_get(request, "output"));
    if (!nf_unpack(request, error, "{s:s, s?I, s?I}", "input", &input, "rounds", &replay.rounds, "burst",
                   &replay.burst_size))
        return NULL;
    if (replay.rounds < 0 || replay.burst_size < 1 || replay.burst_size > NF_BURST)
        return nf_refuse(error, "rounds cannot be negative, and a burst has 1 to %d packets", NF_BURST);
    if (!long_buffers)
        long_buffers = rte_pktmbuf_pool_create("long", NF_BURST, 0, 0, UINT16_MAX, SOCKET_ID_ANY);
    if (!long_buffers)
        return nf_refuse(error, "there is no memory for a capture's long frames");
    if (!survey(&replay, input, error) || !(replay.input = open_input(input, error)))
        return NULL;
    bool good = !output || open_output(&replay, output, error);
    if (good) {
        workers_borrow(replay.rounds ? play_rounds : play_once, &replay);
        good = !output || close_output(&replay, error);
    }
    pcap_close(replay.input);
    if (!good)
        return NULL;
    return json_pack("{s:I, s:I, s:I, s:I, s:f, s:f}", "read", replay.read, "replies",
                     (json_int_t)replay.capture.replies, "written", replay.written, "bursts", replay.bursts, "seconds",
                     (double)replay.wall_time / NF_SECOND, "cpu_seconds", (double)replay.cpu_time / NF_SECOND);
}
