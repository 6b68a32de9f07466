/* The calls that run frames from the control plane: once each, or round and round against the clock. */
#include "notices.h"
#include "room.h"

#define REAL_TIME UINT64_MAX

/* It comes before each frame's bytes, both ways. */
struct frame {
    uint64_t tag; /* coming: its time. Going: the number of the frame that caused it */
    uint32_t port, length;
};

struct batch {
    struct outlet outlet;
    struct bytes input, output;
    bool transmits, starved;
    bool stops, stopped; /* after the first frame that goes to the control plane, or sends it a digest */
    uint64_t packets, done, sent, nanoseconds;
};

static bool read_frames(json_t *request, struct batch *batch, struct nf_error *error)
{
    if (!pipeline_loaded(error) || !bytes_from_json(json_object_get(request, "frames"), &batch->input, error))
        return false;
    const unsigned longest = rte_pktmbuf_data_room_size(buffer_pool) - RTE_PKTMBUF_HEADROOM;
    for (size_t at = 0; at < batch->input.length; batch->packets++) {
        struct frame frame = {.length = UINT32_MAX};
        if (batch->input.length - at >= sizeof frame)
            memcpy(&frame, batch->input.data + at, sizeof frame);
        at += sizeof frame + frame.length;
        if (at > batch->input.length || frame.length > longest || frame.port >= SWITCH_PORTS) {
            free(batch->input.data);
            return nf_refuse(error, "a frame has at most %u bytes, and a port below %d", longest, SWITCH_PORTS);
        }
    }
    return true;
}

static uint64_t processor_time(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return (uint64_t)now.tv_sec * NF_SECOND + (uint64_t)now.tv_nsec;
}

static void play(struct worker *worker, void *argument)
{
    struct batch *batch = argument;
    const uint64_t began = processor_time();
    for (size_t at = 0; batch->done < batch->packets && !batch->stopped; worker_poll(worker)) {
        struct rte_mbuf *buffers[NF_BURST];
        struct arrival arrivals[NF_BURST];
        const unsigned count = RTE_MIN(batch->packets - batch->done, (uint64_t)(batch->stops ? 1 : NF_BURST));
        if ((batch->starved = rte_pktmbuf_alloc_bulk(buffer_pool, buffers, count)))
            break;
        const uint64_t now = clock_now() / 1000;
        for (unsigned i = 0; i < count; i++) {
            struct frame frame;
            memcpy(&frame, batch->input.data + at, sizeof frame);
            memcpy(rte_pktmbuf_mtod(buffers[i], void *), batch->input.data + at + sizeof frame, frame.length);
            buffers[i]->pkt_len = buffers[i]->data_len = (uint16_t)frame.length;
            arrivals[i] = (struct arrival){buffers[i], frame.tag == REAL_TIME ? now : frame.tag, frame.port};
            if ((at += sizeof frame + frame.length) == batch->input.length)
                at = 0;
        }
        if (batch->transmits)
            traffic_pass(arrivals, room_divert(arrivals, count), &to_ports);
        else
            traffic_pass(arrivals, count, &batch->outlet);
        batch->done += count;
        batch->stopped |= batch->stops && notices_wait();
    }
    batch->nanoseconds = processor_time() - began;
}

static bool perform(struct batch *batch, struct nf_error *error)
{
    workers_borrow(play, batch);
    free(batch->input.data);
    if (!batch->starved)
        return true;
    free(batch->output.data);
    return nf_refuse(error, "the switch ran out of packet buffers");
}

static void collect(struct outlet *outlet, const struct departure all[], unsigned count)
{
    struct batch *batch = (struct batch *)outlet;
    for (const struct departure *each = all; each < all + count; each++) {
        const struct frame frame = {batch->done + each->cause, each->port, each->buffer->data_len};
        batch->stopped |= batch->stops && each->port == CONTROL_PORT;
        bytes_add(&batch->output, &frame, sizeof frame);
        bytes_add(&batch->output, rte_pktmbuf_mtod(each->buffer, void *), frame.length);
        rte_pktmbuf_free(each->buffer);
    }
}

json_t *call_run(json_t *request, struct nf_error *error)
{
    struct batch batch = {.outlet = {collect, true},
                          .transmits = json_is_true(json_object_get(request, "transmit")),
                          .stops = json_is_true(json_object_get(request, "stop"))};
    if (!read_frames(request, &batch, error) || !perform(&batch, error))
        return NULL;
    return json_pack("{s:o, s:I}", "frames", bytes_to_json(&batch.output), "done", (json_int_t)batch.done);
}

static void discard(struct outlet *outlet, const struct departure all[], unsigned count)
{
    ((struct batch *)outlet)->sent += count;
    for (unsigned i = 0; i < count; i++)
        rte_pktmbuf_free(all[i].buffer);
}

json_t *call_loop(json_t *request, struct nf_error *error)
{
    struct batch batch = {.outlet = {discard}};
    json_int_t packets;
    if (!nf_unpack(request, error, "{s:I}", "packets", &packets) || !read_frames(request, &batch, error))
        return NULL;
    batch.packets = batch.packets && packets > 0 ? (uint64_t)packets : 0;
    if (!perform(&batch, error))
        return NULL;
    return json_pack("{s:I, s:f, s:I}", "packets", (json_int_t)batch.done, "seconds",
                     (double)batch.nanoseconds / NF_SECOND, "sent", (json_int_t)batch.sent);
}
