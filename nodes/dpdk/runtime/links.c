#include "links.h"

#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <rte_bus_vdev.h>
#include <rte_ethdev.h>

#include "calls.h"
#include "executor.h"
#include "nsh.h"
#include "workers.h"

/* A ticket is a burst's number, which is never 0, and a packet's place in it. */
#define PLACE_BITS 6
#define BURSTS (1U << (16 - PLACE_BITS))
/* Of memif's 1,024. Staying within them, neither end ever finds the ring full. */
#define MOST_SLOTS 960
#define SLOT_BYTES 2000
#define PATIENCE (2 * NF_SECOND)
#define PROBE_BYTES 14

struct flight {
    struct job *job;
    uint64_t needing; /* the packets that may not go on without the other process */
    uint64_t sent;
    unsigned slots;
};

/* Only its worker touches the fields from `next` on. */
struct link {
    char device[RTE_ETH_NAME_MAX_LEN];
    uint16_t port;
    struct worker *worker;

    struct link *next; /* among the worker's busy ones */
    bool busy;
    unsigned oldest, newest, slots;
    struct flight flights[BURSTS];
};

static json_t *links;

/* When a peer dies, DPDK's memif driver marks the port down and unmaps its rings at once, from the interrupt thread,
 * though a worker may be in the middle of them. It has no hook but this for waiting until none is. */
int munmap(void *address, size_t length)
{
    if (rte_thread_is_intr())
        workers_synchronise();
    return (int)syscall(SYS_munmap, address, length);
}

static unsigned after(unsigned number)
{
    return number % (BURSTS - 1) + 1;
}

static bool is_up(const struct link *link)
{
    struct rte_eth_link state;
    return !rte_eth_link_get_nowait(link->port, &state) && state.link_status;
}

static unsigned slots_for(const struct nf_burst *burst, uint64_t crossing)
{
    unsigned slots = 1;
    NF_EACH_BIT (i, crossing)
        slots += 1 + burst->packets[i].length / SLOT_BYTES;
    return slots;
}

static void send_burst(struct link *link, struct job *job, uint64_t crossing, struct rte_mbuf *probe)
{
    struct rte_mbuf *buffers[NF_BURST + 1];
    struct nsh nsh = {.path = job->program->steps[job->step].path};
    unsigned count = 0;
    NF_EACH_BIT (i, crossing) {
        struct nf_packet outgoing = job->burst.packets[i];
        job->burst.packets[i].buffer = NULL;
        nsh.branches = outgoing.branches;
        nsh.ticket = (uint16_t)(link->newest << PLACE_BITS | i);
        if (nsh_push(&outgoing, &nsh)) {
            buffers[count++] = outgoing.buffer;
        } else {
            add_to(&node_drops[DROP_TOO_LONG], 1);
            rte_pktmbuf_free(outgoing.buffer);
        }
    }
    nsh = (struct nsh){.path = nsh.path, .probe = true, .ticket = (uint16_t)(link->newest << PLACE_BITS)};
    probe->pkt_len = probe->data_len = PROBE_BYTES;
    memset(rte_pktmbuf_mtod(probe, void *), 0, PROBE_BYTES);
    nsh_push(&(struct nf_packet){.buffer = probe}, &nsh);
    buffers[count++] = probe;
    const unsigned sent = rte_eth_tx_burst(link->port, 0, buffers, count);
    rte_pktmbuf_free_bulk(buffers + sent, count - sent);
}

static void lose(struct job *job, uint64_t mask)
{
    NF_EACH_BIT (i, mask)
        job_drop(job, i, &node_drops[DROP_PROCESS_DOWN]);
    job_remove(job, mask);
}

bool link_send(struct worker *worker, struct job *job)
{
    const struct step *step = &job->program->steps[job->step];
    struct link *link = step->link;
    if (link->worker != worker) {
        hand_over(worker, job, link->worker);
        return true;
    }
    const uint64_t needing = meant_for(&job->burst, step);
    if (!link->slots && (!needing || !is_up(link))) {
        lose(job, needing);
        return false;
    }
    /* The rest of the burst waits for those that cross, and a probe for the one that ends the burst. */
    const uint64_t crossing = job->origin.probe ? 0 : needing;
    const unsigned slots = slots_for(&job->burst, crossing);
    struct rte_mbuf *probe = link->slots + slots <= MOST_SLOTS ? rte_pktmbuf_alloc(buffer_pool) : NULL;
    if (!probe) {
        job_abandon(worker, job, DROP_QUEUE_FULL);
        return true;
    }
    job_hold(job);
    send_burst(link, job, crossing, probe);
    link->flights[link->newest] = (struct flight){job, needing, clock_now(), slots};
    link->newest = after(link->newest);
    link->slots += slots;
    if (!link->busy) {
        link->busy = true;
        link->next = worker->busy_links;
        worker->busy_links = link;
    }
    return true;
}

/* The oldest burst is over. If it was answered, the other process has counted the packets that are not back. */
static void land(struct worker *worker, struct link *link, bool answered)
{
    const struct flight *flight = &link->flights[link->oldest];
    struct job *job = flight->job;
    link->slots -= flight->slots;
    link->oldest = after(link->oldest);
    uint64_t missing = 0;
    for (unsigned i = 0; i < job->burst.count; i++)
        missing |= (uint64_t)!job->burst.packets[i].buffer << i;
    if (job->program->steps[job->step].gate)
        edges_deliver(job, &job->program->steps[job->step]);
    if (answered)
        job_remove(job, missing);
    else
        lose(job, flight->needing);
    job->step++;
    job->octets = 0;
    run(worker, job);
}

/* False if the buffer is not wanted. */
static bool take_back(struct worker *worker, struct link *link, struct rte_mbuf *buffer)
{
    struct nf_packet back = {
        .buffer = buffer, .frame = rte_pktmbuf_mtod(buffer, uint8_t *), .length = buffer->data_len};
    struct nsh nsh;
    if (buffer->nb_segs > 1 || !nsh_pop(&back, &nsh) || !link->slots || nsh.ticket >> PLACE_BITS != link->oldest)
        return false;
    if (nsh.probe) {
        land(worker, link, true);
        return false;
    }
    struct nf_burst *burst = &link->flights[link->oldest].job->burst;
    const unsigned place = nsh.ticket % NF_BURST;
    struct nf_packet *packet = &burst->packets[place];
    if (place >= burst->count || packet->buffer)
        return false;
    const bool resized = packet->length != back.length;
    packet->buffer = buffer;
    packet->frame = back.frame;
    packet->length = back.length;
    packet->branches = nsh.branches;
    packet->runtime.asks = nsh.asks;
    if (resized)
        nf_reshape(packet, 0, 0);
    return true;
}

static bool poll_link(struct worker *worker, struct link *link)
{
    struct rte_mbuf *buffers[NF_BURST];
    const unsigned count = rte_eth_rx_burst(link->port, 0, buffers, NF_BURST);
    for (unsigned i = 0; i < count; i++)
        if (!take_back(worker, link, buffers[i]))
            rte_pktmbuf_free(buffers[i]);
    while (!count && link->slots && (!is_up(link) || clock_now() - link->flights[link->oldest].sent > PATIENCE))
        land(worker, link, false);
    return count;
}

bool links_poll(struct worker *worker)
{
    bool worked = false;
    for (struct link *link = worker->busy_links; link; link = link->next)
        worked |= poll_link(worker, link);
    for (struct link **place = &worker->busy_links, *link; (link = *place);) {
        link->busy = link->slots > 0;
        if (link->busy)
            place = &link->next;
        else
            *place = link->next;
    }
    return worked;
}

struct link *link_named(const char *name, struct nf_error *error)
{
    struct link *link = named(links, name);
    return link ? link : nf_refuse(error, "there is no link '%.100s'", name);
}

json_t *call_attach(json_t *request, struct nf_error *error)
{
    static unsigned made;
    const char *name, *socket;
    if (!nf_unpack(request, error, "{s:s, s:s}", "link", &name, "socket", &socket))
        return NULL;
    if (named(links, name))
        return nf_refuse(error, "there is a link '%.100s' already", name);
    char arguments[256];
    if (strlen(socket) > 107 || strpbrk(socket, ",=["))
        return nf_refuse(error, "'%.120s' cannot be a memif socket", socket);
    snprintf(arguments, sizeof arguments, "role=server,socket-abstract=no,socket=%s", socket);

    struct link *link = zeroed(1, sizeof *link);
    link->oldest = link->newest = 1;
    link->worker = &workers[made % worker_count];
    snprintf(link->device, sizeof link->device, "net_memif_link%u", made++);
    bool good = (!rte_vdev_init(link->device, arguments) && !rte_eth_dev_get_port_by_name(link->device, &link->port)) ||
                nf_refuse(error, "no memif port can be made at %s", socket);
    if (!good || !port_start_alone(link->port, error)) {
        rte_vdev_uninit(link->device);
        free(link);
        return NULL;
    }
    enter_name(&links, name, link);
    return json_object();
}

void links_clear(void)
{
    const char *name;
    json_t *entry;
    json_object_foreach (links, name, entry)
        free(pointer_in(entry));
    json_object_clear(links);
}
