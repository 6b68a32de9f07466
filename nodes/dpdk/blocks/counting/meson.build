sources += files('balancer.c', 'elephants.c', 'monitor.c', 'police.c', 'syn_flood.c', 'synapses.c')
fuzzers += ['counting']
