shared = files('control.c', 'ports.c', 'settings.c', 'workers.c')
sources += files(
    'alerts.c', 'capture.c', 'chains.c', 'executor.c', 'instances.c', 'jobs.c', 'lanes.c', 'links.c', 'node.c', 'nsh.c',
    'programs.c', 'records.c', 'registry.c', 'roles.c', 'services.c', 'stats.c', 'turns.c',
    'edges.c', 'yielding.c',
)
sources += files('finding.c')
sources += files('leases.c')
fuzzers += ['nsh', 'prefixes']
sources += files('holds.c')
sources += files('placements.c', 'slowing.c')
