/* The node's own calls of the control protocol. */
#ifndef NF_CALLS_H
#define NF_CALLS_H

#include "host.h"

nf_call call_load, call_attach, call_deploy, call_place, call_destruct, call_configure, call_classify, call_slow;
nf_call call_flows, call_changed, call_mark, call_migrate, call_find;
nf_call call_stats, call_report, call_alerts, call_replay;
nf_call call_lease_ports, call_port_seats, call_port_news, call_port_swap, call_port_close;
nf_call call_port_tell, call_port_mappings, call_port_hint;

void leases_clear(void);

#endif
