sources += files('bursts.c', 'entries.c', 'finding.c', 'index.c', 'records.c', 'table.c', 'walks.c')
