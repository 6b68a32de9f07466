/* The node, or the switch. Its arguments are DPDK's. Its standard input is the control socket, and it ends with that.
 */
#include <signal.h>
#include <unistd.h>

#include <rte_eal.h>

#include "host.h"

int main(int argc, char **argv)
{
    signal(SIGPIPE, SIG_IGN);
    /* A tap port raises a signal for each packet. Only workers take those, as they are the ones that wait. */
    sigset_t all_real_time;
    sigemptyset(&all_real_time);
    for (int number = SIGRTMIN; number <= SIGRTMAX; number++)
        sigaddset(&all_real_time, number);
    pthread_sigmask(SIG_BLOCK, &all_real_time, NULL);
    if (rte_eal_init(argc, argv) < 0)
        return EXIT_FAILURE;

    control_serve(STDIN_FILENO);

    host.stop();
    ports_close();
    return rte_eal_cleanup() ? EXIT_FAILURE : EXIT_SUCCESS;
}
