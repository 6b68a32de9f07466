/* What makes the host a node. */
#include "calls.h"
#include "chains.h"
#include "holds.h"
#include "links.h"
#include "registry.h"
#include "services.h"

static const struct named_call calls[] = {
    {"start", call_start},
    {"hello", call_hello},
    {"load", call_load},
    {"deploy", call_deploy},
    {"place", call_place},
    {"configure", call_configure},
    {"attach", call_attach},
    {"destruct", call_destruct},
    {"classify", call_classify},
    {"flows", call_flows},
    {"changed", call_changed},
    {"mark", call_mark},
    {"migrate", call_migrate},
    {"hold", call_hold},
    {"lift", call_lift},
    {"passage", call_passage},
    {"find", call_find},
    {"stats", call_stats},
    {"report", call_report},
    {"alerts", call_alerts},
    {"lease_ports", call_lease_ports},
    {"port_seats", call_port_seats},
    {"port_news", call_port_news},
    {"port_swap", call_port_swap},
    {"port_tell", call_port_tell},
    {"port_mappings", call_port_mappings},
    {"port_hint", call_port_hint},
    {"port_close", call_port_close},
    {"replay", call_replay},
    {"ping", call_ping},
    {"slow", call_slow},
    {NULL},
};

static void stop(void)
{
    classifier_clear();
    chains_clear();
    leases_clear();
    hold_clear();
    instances_clear();
    workers_stop();
    links_clear();
    for (struct worker *worker = workers; worker < workers + worker_count; worker++)
        for (struct job *job; (job = worker->spare_jobs); free(job))
            worker->spare_jobs = job->next;
}

const struct host host = {.calls = calls, .blocks = blocks_described, .age = instances_age, .stop = stop};
