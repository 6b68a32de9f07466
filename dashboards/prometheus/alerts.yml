# Every replica reports the same books, so figures from the books are taken with `max`.
groups:
  - name: nfweave
    rules:
      - alert: NfweaveReplicaDown
        expr: up{job="nfweave"} == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} cannot be scraped: it or its database is down, or the token is refused."
      - alert: NfweaveBooksUnreadable
        expr: nfweave_books_readable == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} cannot reach its database, or is overloaded."
      - alert: NfweaveNoLeaseHolder
        expr: max by (job) (nfweave_lease_held) == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: No replica controls the devices, so nothing is applied or repaired.
      - alert: NfweaveReconcilerBehind
        expr: max by (job) (nfweave_reconciler_backlog_age_seconds) > 120
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "An accepted change has waited {{ $value | humanizeDuration }} for the devices."
      - alert: NfweaveChainsFailing
        # A failed chain stays until its owner deletes it, so only a rise is news.
        expr: >-
          max by (job) (nfweave_chains{state="failed"})
          - min by (job) (min_over_time(nfweave_chains{state="failed"}[1h])) > 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "Chains that have failed in the last hour, and carry no traffic: {{ $value }}."
      - alert: NfweaveChainsDegraded
        expr: max by (job) (nfweave_chains{state="degraded"}) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Chains that run below their SLA: {{ $value }}."
      - alert: NfweaveBackupsBehind
        expr: max by (job) (nfweave_replication_lag_seconds) > 5
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "A failover would lose the flows of the last {{ $value | humanizeDuration }}."
      - alert: NfweavePartsDown
        expr: max by (job, kind) (nfweave_parts_down) > 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.kind | title }}s that are down: {{ $value }}."
      - alert: NfweaveStoreAway
        expr: max by (job, who) (nfweave_store_cut_off) > 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "The {{ $labels.who }} cannot use the shared state. New NAT flows fail once leases run out."
      - alert: NfweaveLinkNearlyFull
        expr: max by (job, link) (nfweave_link_reserved_ratio / on (job, instance) group_left nfweave_ceiling_ratio) > 0.9
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.link }} has {{ $value | humanizePercentage }} of its bookable capacity reserved."
      - alert: NfweaveScalingStuck
        expr: max by (job) (nfweave_scaling_events{kind="scaling.stuck"}) > 0
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: An instance is overloaded and cannot be relieved. The event scaling.stuck says why.
      - alert: NfweaveSynFlood
        expr: max by (job) (nfweave_defences{kind="limit", state="active"}) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Chains whose SYNs are limited, as a flood goes on: {{ $value }}."
      - alert: NfweaveServerErrors
        expr: >-
          sum by (job) (rate(nfweave_http_requests_total{status=~"5.."}[5m]))
          / sum by (job) (rate(nfweave_http_requests_total[5m])) > 0.01
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value | humanizePercentage }} of requests end in a server error."
