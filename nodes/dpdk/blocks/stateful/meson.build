sources += files('connection.c', 'filter.c', 'firewall.c', 'leases.c', 'mappings.c', 'nat.c', 'policy.c', 'ports.c')
fuzzers += ['stateful']
