#include "ports.h"

#include <linux/if_packet.h>
#include <net/if.h>
#include <rte_ethdev.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include "host.h"

#define DESCRIPTORS 1024
#define POOL_CACHE 256
/* For NSH and a VLAN tag on the way in, and a tunnel's trailer on the way out. */
#define SPARE_ROOM 192
#define SEND_PATIENCE (NF_SECOND / 10000)

struct port {
    uint16_t queues, exit;
    int socket;                         /* see packet_socket */
    uint64_t overflowed;                /* its ring */
    pthread_mutex_t locks[MAX_WORKERS]; /* for a send queue that workers share */
};

struct rte_mempool *buffer_pool;
unsigned port_count;
static struct port ports[RTE_MAX_ETHPORTS];
static unsigned node_mtu;

static bool failed(int code, uint16_t id, const char *what, struct nf_error *error)
{
    char name[RTE_ETH_NAME_MAX_LEN] = "";
    rte_eth_dev_get_name_by_port(id, name);
    return nf_refuse(error, "the port %s could not %s: %s", name, what, rte_strerror(abs(code)));
}

static uint16_t queues_for(uint16_t id, unsigned wanted)
{
    struct rte_eth_dev_info info;
    if (rte_eth_dev_info_get(id, &info))
        return 1;
    if (!wanted)
        wanted = info.reta_size ? worker_count : 1;
    return (uint16_t)RTE_MAX(1U,
                             RTE_MIN(RTE_MIN(wanted, worker_count), RTE_MIN(info.max_rx_queues, info.max_tx_queues)));
}

static bool start(uint16_t id, uint16_t queues, bool interrupts, struct nf_error *error)
{
    struct rte_eth_dev_info info;
    int code = rte_eth_dev_info_get(id, &info);
    if (code)
        return failed(code, id, "be read", error);
    struct rte_eth_conf config = {.intr_conf.rxq = interrupts};
    config.rxmode.mtu = RTE_MIN(node_mtu, info.max_rx_pktlen - RTE_ETHER_HDR_LEN - RTE_ETHER_CRC_LEN);
    config.rx_adv_conf.rss_conf.rss_hf =
        (RTE_ETH_RSS_IP | RTE_ETH_RSS_TCP | RTE_ETH_RSS_UDP) & info.flow_type_rss_offloads;
    if (queues > 1 && config.rx_adv_conf.rss_conf.rss_hf)
        config.rxmode.mq_mode = RTE_ETH_MQ_RX_RSS;
    else
        config.rx_adv_conf.rss_conf.rss_hf = 0;

    uint16_t in = DESCRIPTORS, out = DESCRIPTORS;
    if ((code = rte_eth_dev_configure(id, queues, queues, &config)) ||
        (code = rte_eth_dev_adjust_nb_rx_tx_desc(id, &in, &out)))
        return failed(code, id, "be configured", error);
    for (uint16_t queue = 0; queue < queues; queue++)
        if ((code = rte_eth_rx_queue_setup(id, queue, in, rte_eth_dev_socket_id(id), NULL, buffer_pool)) ||
            (code = rte_eth_tx_queue_setup(id, queue, out, rte_eth_dev_socket_id(id), NULL)))
            return failed(code, id, "make its queues", error);
    /* Some virtual devices take their MTU only this way. carries_mtu() judges a refusal. */
    rte_eth_dev_set_mtu(id, (uint16_t)node_mtu);
    if ((code = rte_eth_dev_start(id)))
        return failed(code, id, "start", error);
    rte_eth_promiscuous_enable(id);
    return true;
}

bool port_start_alone(uint16_t id, struct nf_error *error)
{
    return start(id, 1, false, error);
}

/* The worker with the fewest queues, of those on the port's NUMA node if any is. */
static struct worker *worker_near(uint16_t id)
{
    const int numa = rte_eth_dev_socket_id(id);
    struct worker *best = workers;
    for (struct worker *each = workers; each < workers + worker_count; each++) {
        int nearer = (each->numa == numa) - (best->numa == numa);
        if (nearer > 0 || (!nearer && each->inlet_count < best->inlet_count))
            best = each;
    }
    return best;
}

static bool driven_by(const struct rte_eth_dev_info *info, const char *driver)
{
    return !strcmp(info->driver_name, driver);
}

/* A port with too small an MTU drops full-size packets, and nobody would see why. */
static bool carries_mtu(uint16_t id, struct nf_error *error)
{
    struct rte_eth_dev_info info;
    uint16_t mtu;
    /* The memif and AF_PACKET drivers state a limit that they do not keep. The latter's is its interface's. */
    if (rte_eth_dev_info_get(id, &info) || rte_eth_dev_get_mtu(id, &mtu) || driven_by(&info, "net_memif"))
        return true;
    unsigned carried = mtu;
    if (driven_by(&info, "net_af_packet")) {
        struct ifreq request = {0};
        const int fd = socket(AF_UNIX, SOCK_DGRAM, 0);
        if (if_indextoname(info.if_index, request.ifr_name) && !ioctl(fd, SIOCGIFMTU, &request))
            carried = (unsigned)request.ifr_mtu;
        close(fd);
    }
    char name[RTE_ETH_NAME_MAX_LEN] = "";
    rte_eth_dev_get_name_by_port(id, name);
    return carried >= node_mtu ||
           nf_refuse(error, "the port %s has an MTU of %u, and %u was asked for; raise the one or lower the other",
                     name, carried, node_mtu);
}

/* DPDK's AF_PACKET driver has no interrupts and does not tell its socket, so that is looked for. */
static int packet_socket(uint16_t id)
{
    struct rte_eth_dev_info info;
    if (ports[id].queues > 1 || rte_eth_dev_info_get(id, &info) || !driven_by(&info, "net_af_packet"))
        return -1;
    for (int fd = 0; fd < FD_SETSIZE; fd++) {
        struct sockaddr_ll bound = {0};
        socklen_t size = sizeof bound;
        if (!getsockname(fd, (struct sockaddr *)&bound, &size) && bound.sll_family == AF_PACKET &&
            bound.sll_ifindex == (int)info.if_index)
            return fd;
    }
    return -1;
}

static bool open_port(uint16_t id, bool paired, struct nf_error *error)
{
    struct port *port = &ports[id];
    port->exit = paired ? id ^ 1 : id;
    const bool interrupts = start(id, port->queues, true, error);
    if ((!interrupts && !start(id, port->queues, false, error)) || !carries_mtu(id, error))
        return false;
    port->socket = packet_socket(id);
    for (uint16_t queue = 0; queue < port->queues; queue++) {
        struct worker *worker = worker_near(id);
        if (worker->inlet_count == MAX_INLETS)
            return nf_refuse(error, "a worker polls at most %d queues", MAX_INLETS);
        pthread_mutex_init(&port->locks[queue], NULL);
        worker->inlets[worker->inlet_count++] =
            (struct inlet){id, queue, interrupts && rte_eth_dev_rx_intr_ctl_q_get_fd(id, queue) >= 0, port->socket};
    }
    return true;
}

/* DPDK keeps each buffer within a page, for DMA. On small pages every frame would then begin at the same offset, and
 * a whole burst would share one set of the L1 cache. No device needs that where addresses are virtual. */
static struct rte_mempool *create_pool(unsigned buffers, uint16_t room)
{
    if (rte_eal_has_hugepages() || rte_eal_iova_mode() != RTE_IOVA_VA)
        return rte_pktmbuf_pool_create("buffers", buffers, POOL_CACHE, host.private_room, room, workers[0].heap);
    struct rte_pktmbuf_pool_private sizes = {.mbuf_data_room_size = room, .mbuf_priv_size = host.private_room};
    const unsigned size = sizeof(struct rte_mbuf) + host.private_room + room;
    return rte_mempool_create("buffers", buffers, size, POOL_CACHE, sizeof sizes, rte_pktmbuf_pool_init, &sizes,
                              rte_pktmbuf_init, NULL, workers[0].heap, RTE_MEMPOOL_F_NO_IOVA_CONTIG);
}

bool ports_open(const struct port_options *options, struct nf_error *error)
{
    node_mtu = options->mtu;
    port_count = rte_eth_dev_count_avail();
    if (options->paired && port_count % 2)
        return nf_refuse(error, "%u ports do not make pairs", port_count);

    /* Enough for every queue to be full at once, with a link's worth to spare. */
    unsigned buffers = worker_count * (MOST_QUEUED + 2 * POOL_CACHE) + DESCRIPTORS + options->buffers;
    for (unsigned id = 0; id < port_count; id++) {
        ports[id].queues = queues_for(id, options->queues);
        buffers += ports[id].queues * 2 * DESCRIPTORS;
    }
    const unsigned room = RTE_MAX(RTE_MBUF_DEFAULT_DATAROOM + 0U, options->mtu + SPARE_ROOM) + RTE_PKTMBUF_HEADROOM;
    buffer_pool = create_pool(buffers, (uint16_t)room);
    if (!buffer_pool)
        return nf_refuse(error, "there is no memory for %u packet buffers", buffers);
    for (unsigned id = 0; id < port_count; id++)
        if (!open_port(id, options->paired, error))
            return false;
    return true;
}

void ports_close(void)
{
    uint16_t id;
    RTE_ETH_FOREACH_DEV (id) {
        rte_eth_dev_stop(id);
        rte_eth_dev_close(id);
    }
}

/* DPDK's AF_PACKET driver does not count what the kernel had no room for. Each read starts the kernel's count again. */
static uint64_t overflowed(struct port *port)
{
    struct tpacket_stats since = {0};
    if (port->socket >= 0)
        getsockopt(port->socket, SOL_PACKET, PACKET_STATISTICS, &since, &(socklen_t){sizeof since});
    return port->overflowed += since.tp_drops;
}

json_t *ports_described(void)
{
    json_t *all = json_array();
    for (unsigned id = 0; id < port_count; id++) {
        char name[RTE_ETH_NAME_MAX_LEN] = "";
        struct rte_eth_stats stats = {0};
        rte_eth_dev_get_name_by_port(id, name);
        rte_eth_stats_get(id, &stats);
        stats.imissed += overflowed(&ports[id]);
        json_array_append_new(all, json_pack("{s:s, s:i, s:i, s:I}", "name", name, "numa", rte_eth_dev_socket_id(id),
                                             "queues", ports[id].queues, "missed", (json_int_t)stats.imissed));
    }
    return all;
}

unsigned port_send(const struct worker *worker, uint16_t came_by, struct rte_mbuf *buffers[], unsigned count)
{
    const uint16_t id = ports[came_by].exit;
    struct port *port = &ports[id];
    const uint16_t queue = worker->index % port->queues;
    const bool shared = port->queues < worker_count;
    if (shared)
        pthread_mutex_lock(&port->locks[queue]);
    unsigned sent = rte_eth_tx_burst(id, queue, buffers, count);
    if (sent < count)
        for (uint64_t began = clock_now(); sent < count && clock_now() - began < SEND_PATIENCE; sched_yield())
            sent += rte_eth_tx_burst(id, queue, buffers + sent, count - sent);
    if (shared)
        pthread_mutex_unlock(&port->locks[queue]);
    if (sent < count)
        rte_pktmbuf_free_bulk(buffers + sent, count - sent);
    return sent;
}
