# The P4 switch has these too.
shared = files('control.c', 'ports.c', 'settings.c', 'workers.c')
sources += files(
    'alerts.c', 'capture.c', 'chains.c', 'edges.c', 'executor.c', 'finding.c', 'holds.c', 'instances.c', 'jobs.c',
    'lanes.c', 'leases.c', 'links.c', 'node.c', 'nsh.c', 'placements.c', 'programs.c', 'records.c', 'registry.c',
    'roles.c', 'services.c', 'slowing.c', 'stats.c', 'turns.c', 'yielding.c',
)
fuzzers += ['nsh', 'prefixes']
