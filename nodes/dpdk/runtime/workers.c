#include "workers.h"

#include <poll.h>
#include <semaphore.h>
#include <signal.h>
#include <sys/eventfd.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include <numa.h>
#include <rte_ethdev.h>
#include <rte_rcu_qsbr.h>

#include "host.h"

#define MICROSECOND (NF_SECOND / 1000000)
/* About what a sleep and a wake-up cost together. */
#define SPIN (30 * MICROSECOND)
#define SHORTEST_SLEEP (20 * MICROSECOND)

struct worker workers[MAX_WORKERS];
unsigned worker_count;
_Atomic bool intake_paused;

static struct rte_rcu_qsbr *readers;
static _Atomic bool stopping;
static unsigned running;
static uint64_t longest_poll_gap;
static sem_t errand_done;

uint64_t clock_now(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * NF_SECOND + (uint64_t)now.tv_nsec;
}

void wake(struct worker *worker)
{
    atomic_thread_fence(memory_order_seq_cst);
    if (worker->asleep && atomic_exchange(&worker->asleep, false))
        eventfd_write(worker->doorbell, 1);
}

bool worker_poll(struct worker *worker)
{
    bool worked = false;
    for (const struct inlet *inlet = worker->inlets; inlet < worker->inlets + worker->inlet_count; inlet++) {
        struct rte_mbuf *buffers[NF_BURST];
        const unsigned count = rte_eth_rx_burst(inlet->port, inlet->queue, buffers, NF_BURST);
        if (count)
            worker_receive(worker, buffers, count, inlet->port);
        worked |= count > 0;
    }
    return worked;
}

static bool take_turn(struct worker *worker)
{
    const uint64_t start = rte_rdtsc();
    bool worked = worker_continue(worker);
    worked |= !intake_paused && worker_poll(worker);
    if (worked)
        add_to_own(&worker->busy_cycles, rte_rdtsc() - start);
    if (worker->errand) {
        atomic_exchange(&worker->errand, NULL)(worker, worker->errand_argument);
        sem_post(&errand_done);
        worked = true;
    }
    rte_rcu_qsbr_quiescent(readers, worker->index);
    return worked;
}

/* Wait for the doorbell or an interrupt. What has neither is polled, the less often the longer it has been idle. */
static bool doze(struct worker *worker, uint64_t idle)
{
    struct pollfd watched[1 + MAX_INLETS] = {{.fd = worker->doorbell, .events = POLLIN}};
    bool armed[MAX_INLETS], polls = false;
    const unsigned count = worker->inlet_count;
    for (unsigned i = 0; i < count; i++) {
        const struct inlet *inlet = &worker->inlets[i];
        int fd = inlet->interrupts ? rte_eth_dev_rx_intr_ctl_q_get_fd(inlet->port, inlet->queue) : inlet->socket;
        watched[1 + i] = (struct pollfd){.fd = fd, .events = POLLIN};
        armed[i] = inlet->interrupts && fd >= 0 && !rte_eth_dev_rx_intr_enable(inlet->port, inlet->queue);
        polls |= fd < 0;
    }

    worker->asleep = true;
    const bool worked = take_turn(worker);
    if (!worked && !stopping) {
        const uint64_t gap = RTE_MIN(RTE_MAX(idle / 8, SHORTEST_SLEEP), longest_poll_gap);
        const uint64_t wait = polls || worker->busy_links ? gap : NF_SECOND;
        rte_rcu_qsbr_thread_offline(readers, worker->index);
        ppoll(watched, 1 + count, &(struct timespec){(time_t)(wait / NF_SECOND), (long)(wait % NF_SECOND)}, NULL);
        rte_rcu_qsbr_thread_online(readers, worker->index);
    }
    worker->asleep = false;

    eventfd_t ignored;
    if (watched[0].revents)
        eventfd_read(worker->doorbell, &ignored);
    for (unsigned i = 0; i < count; i++) {
        /* A socket whose interface went down has an error, and would wake the worker until that is read. */
        if (watched[1 + i].revents & POLLERR)
            getsockopt(watched[1 + i].fd, SOL_SOCKET, SO_ERROR, &(int){0}, &(socklen_t){sizeof(int)});
        if (!armed[i])
            continue;
        rte_eth_dev_rx_intr_disable(worker->inlets[i].port, worker->inlets[i].queue);
        if (watched[1 + i].revents)
            eventfd_read(watched[1 + i].fd, &ignored);
    }
    return worked;
}

static void *work(void *argument)
{
    struct worker *worker = argument;
    rte_thread_register();
    if (worker->inlet_count)
        pthread_sigmask(SIG_SETMASK, &(sigset_t){0}, NULL);
    prctl(PR_SET_TIMERSLACK, MICROSECOND);
    rte_rcu_qsbr_thread_register(readers, worker->index);
    rte_rcu_qsbr_thread_online(readers, worker->index);
    worker->tid = gettid();

    for (uint64_t idle_since = 0; !stopping;) {
        if (take_turn(worker)) {
            idle_since = 0;
            continue;
        }
        const uint64_t now = clock_now();
        if (!idle_since)
            idle_since = now;
        else if (longest_poll_gap && now - idle_since > SPIN && doze(worker, now - idle_since))
            idle_since = 0;
    }

    rte_rcu_qsbr_thread_offline(readers, worker->index);
    return NULL;
}

bool workers_may_sleep(void)
{
    return longest_poll_gap;
}

void workers_synchronise(void)
{
    if (!readers)
        return;
    const uint64_t token = rte_rcu_qsbr_start(readers);
    while (!rte_rcu_qsbr_check(readers, token, false))
        usleep(10);
}

void workers_borrow(void (*errand)(struct worker *, void *), void *argument)
{
    workers[0].errand_argument = argument;
    workers[0].errand = errand;
    wake(&workers[0]);
    while (sem_wait(&errand_done))
        continue;
}

bool workers_create(json_t *cores, struct nf_error *error)
{
    if (!json_array_size(cores) || json_array_size(cores) > MAX_WORKERS)
        return nf_refuse(error, "a node has 1 to %d workers", MAX_WORKERS);
    for (json_t *core; (core = json_array_get(cores, worker_count)); worker_count++) {
        struct worker *worker = &workers[worker_count];
        char name[RTE_RING_NAMESIZE];
        snprintf(name, sizeof name, "worker-%u", worker_count);
        worker->index = worker_count;
        worker->core = json_is_integer(core) ? (int)json_integer_value(core) : -1;
        worker->numa = worker->core < 0 || numa_available() < 0 ? -1 : numa_node_of_cpu(worker->core);
        /* With no hugepages, DPDK has one heap. */
        worker->heap = rte_eal_has_hugepages() ? worker->numa : SOCKET_ID_ANY;
        worker->doorbell = eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC);
        worker->ring = rte_ring_create(name, MOST_QUEUED, worker->heap, RING_F_SC_DEQ | RING_F_EXACT_SZ);
        if (!worker->ring || worker->doorbell < 0)
            return nf_refuse(error, "there is no memory for worker %u", worker_count);
    }
    return true;
}

bool workers_start(uint64_t longest_sleep, struct nf_error *error)
{
    longest_poll_gap = longest_sleep;
    sem_init(&errand_done, 0, 0);
    struct rte_rcu_qsbr *fresh = must(aligned_alloc(RTE_CACHE_LINE_SIZE, rte_rcu_qsbr_get_memsize(worker_count)));
    rte_rcu_qsbr_init(fresh, worker_count);
    readers = fresh;
    for (; running < worker_count; running++) {
        struct worker *worker = &workers[running];
        pthread_attr_t attributes;
        pthread_attr_init(&attributes);
        if (worker->core >= 0) {
            cpu_set_t cores = {0};
            CPU_SET(worker->core, &cores);
            pthread_attr_setaffinity_np(&attributes, sizeof cores, &cores);
        }
        int code = pthread_create(&worker->thread, &attributes, work, worker);
        pthread_attr_destroy(&attributes);
        if (code)
            return nf_refuse(error, "no worker can start on core %d: %s", worker->core, strerror(code));
        pthread_setname_np(worker->thread, "nfweave-worker");
        while (!worker->tid)
            usleep(50);
    }
    return true;
}

void workers_stop(void)
{
    stopping = true;
    for (unsigned i = 0; i < running; i++) {
        wake(&workers[i]);
        pthread_join(workers[i].thread, NULL);
    }
}
