#include "traffic.h"

#include "notices.h"
#include "room.h"
#include "window.h"

/* How many instructions run before the next look at whether the burst is through. */
#define STRIDE 32
#define MOST_DEPARTURES (2 * NF_BURST)

struct traffic traffic;

static struct departure departures[MOST_DEPARTURES];
static unsigned departure_count;
static nf_counter too_long, no_buffer, no_port, port_full;
/* What SWX keeps for an output port is a pointer into this, which gives its number. */
static uint8_t port_numbers[SWITCH_PORTS];

static void flush(void)
{
    traffic.outlet->take(traffic.outlet, departures, departure_count);
    departure_count = 0;
}

static inline void depart(struct rte_mbuf *buffer, uint16_t port, uint16_t cause)
{
    departures[departure_count++] = (struct departure){buffer, port, cause};
    if (departure_count == MOST_DEPARTURES)
        flush();
}

static int admit(void *port, struct rte_swx_pkt *packet)
{
    (void)port;
    /* While one recirculates, a newcomer could get ahead of those that wait for it. */
    if (traffic.admitted == traffic.count || traffic.holder)
        return 0;
    struct rte_mbuf *buffer = traffic.arrivals[traffic.admitted].buffer;
    buffer->hash.usr = traffic.admitted++;
    *packet = (struct rte_swx_pkt){buffer, (uint8_t *)buffer->buf_addr - PRIVATE_ROOM, PRIVATE_ROOM + buffer->data_off,
                                   buffer->data_len};
    return 1;
}

/* Make the buffer hold the packet, which is there already unless it is a copy or has outgrown the headroom. */
static inline bool settle(struct rte_mbuf *buffer, const struct rte_swx_pkt *packet)
{
    if (unlikely(packet->length > buffer->buf_len - (unsigned)RTE_PKTMBUF_HEADROOM)) {
        add_to_own(&too_long, 1);
        rte_pktmbuf_free(buffer);
        return false;
    }
    if (likely(buffer == packet->handle && packet->offset >= PRIVATE_ROOM))
        buffer->data_off = (uint16_t)(packet->offset - PRIVATE_ROOM);
    else
        memmove(rte_pktmbuf_mtod(buffer, void *), packet->pkt + packet->offset, packet->length);
    buffer->pkt_len = buffer->data_len = (uint16_t)packet->length;
    return true;
}

static uint16_t cause_of(const struct rte_swx_pkt *packet)
{
    return (uint16_t)((const struct rte_mbuf *)packet->handle)->hash.usr;
}

void traffic_copy(uint16_t port, const struct rte_swx_pkt *packet)
{
    if (port == DROP_PORT)
        return;
    struct rte_mbuf *copy = rte_pktmbuf_alloc(buffer_pool);
    if (!copy)
        add_to_own(&no_buffer, 1);
    else if (settle(copy, packet))
        depart(copy, port, cause_of(packet));
}

static void send_copy(void *port, struct rte_swx_pkt *packet)
{
    traffic_copy((uint8_t *)port - port_numbers, packet);
}

static void send_clone(void *port, struct rte_swx_pkt *packet, uint32_t truncation)
{
    (void)truncation;
    send_copy(port, packet);
}

static void send_packet(void *port, struct rte_swx_pkt *packet)
{
    NF_EACH_BIT (other, traffic.copies)
        send_copy(port_numbers + other, packet);
    traffic.copies = 0;
    traffic.holder = NULL;
    traffic.finished++;
    const uint16_t number = (uint8_t *)port - port_numbers;
    packet->length += window.grown;
    if (unlikely(window.spoilt))
        add_to_own(&too_long, 1);
    if (number == DROP_PORT || unlikely(window.spoilt))
        rte_pktmbuf_free(packet->handle);
    else if (settle(packet->handle, packet))
        depart(packet->handle, number, cause_of(packet));
}

void traffic_pass(const struct arrival arrivals[], unsigned count, struct outlet *outlet)
{
    traffic = (struct traffic){outlet, arrivals, count};
    while (traffic.finished < count)
        rte_swx_pipeline_run(pipeline, STRIDE);
    flush();
}

static void transmit(struct outlet *outlet, const struct departure all[], unsigned count)
{
    (void)outlet;
    _Static_assert(RTE_MAX_ETHPORTS <= 64, "a bit for each port");
    uint64_t used = 0;
    for (const struct departure *each = all; each < all + count; each++) {
        if (each->port < port_count) {
            used |= bit(each->port);
            continue;
        }
        if (each->port == CONTROL_PORT)
            notice_add(NOTICE_PACKET, rte_pktmbuf_mtod(each->buffer, uint8_t *), each->buffer->data_len, false);
        else
            add_to_own(&no_port, 1);
        rte_pktmbuf_free(each->buffer);
    }
    NF_EACH_BIT (port, used) {
        struct rte_mbuf *buffers[MOST_DEPARTURES];
        unsigned found = 0;
        for (unsigned i = 0; i < count; i++)
            if (all[i].port == port)
                buffers[found++] = all[i].buffer;
        const unsigned sent = port_send(workers, port, buffers, found);
        add_to_own(&workers->sent, sent);
        add_to_own(&port_full, found - sent);
    }
}

struct outlet to_ports = {transmit};

void worker_receive(struct worker *worker, struct rte_mbuf *buffers[], unsigned count, uint16_t port)
{
    add_to_own(&worker->received, count);
    if (!pipeline) {
        rte_pktmbuf_free_bulk(buffers, count);
        return;
    }
    struct arrival arrivals[NF_BURST];
    const uint64_t now = clock_now() / 1000;
    unsigned whole = 0;
    for (unsigned i = 0; i < count; i++) {
        if (likely(buffers[i]->nb_segs == 1)) {
            arrivals[whole++] = (struct arrival){buffers[i], now, port};
        } else {
            add_to_own(&too_long, 1);
            rte_pktmbuf_free(buffers[i]);
        }
    }
    traffic_pass(arrivals, room_divert(arrivals, whole), &to_ports);
}

bool worker_continue(struct worker *worker)
{
    (void)worker;
    return room_release();
}

static void *keep(void *port)
{
    return port;
}

static void leave(void *port)
{
    (void)port;
}

static void count_in(void *port, struct rte_swx_port_in_stats *stats)
{
    (void)port, (void)stats;
}

static void count_out(void *port, struct rte_swx_port_out_stats *stats)
{
    (void)port, (void)stats;
}

/* SWX polls its inputs in turn, an instruction for each, so all ports share one. `f.arrival` tells them apart. */
bool traffic_connect(struct rte_swx_pipeline *fresh)
{
    struct rte_swx_port_in_ops in = {keep, leave, admit, count_in};
    struct rte_swx_port_out_ops out = {keep, leave, send_packet, send_copy, send_clone, NULL, count_out};
    int failed =
        rte_swx_pipeline_port_in_type_register(fresh, "burst", &in) ||
        rte_swx_pipeline_port_out_type_register(fresh, "burst", &out) ||
        rte_swx_pipeline_port_in_config(fresh, 0, "burst", port_numbers) ||
        rte_swx_pipeline_mirroring_config(fresh, &(struct rte_swx_pipeline_mirroring_params){64, SWITCH_PORTS});
    for (unsigned port = 0; port < SWITCH_PORTS; port++)
        failed |= rte_swx_pipeline_port_out_config(fresh, port, "burst", port_numbers + port);
    return !failed;
}

json_t *traffic_losses(void)
{
    return json_pack("{s:I, s:I, s:I, s:I}", "too_long", (json_int_t)too_long, "no_buffer", (json_int_t)no_buffer,
                     "no_port", (json_int_t)no_port, "port_full", (json_int_t)port_full);
}
