# For `promtool test rules`. One sample a minute: all is well for 5 minutes, and then nothing is.
rule_files: [../../dashboards/prometheus/alerts.yml]
tests:
  - interval: 1m
    input_series:
      - {series: 'up{job="nfweave", instance="a"}', values: 1x5 0x30}
      - {series: 'nfweave_books_readable{job="nfweave", instance="b"}', values: 1x5 0x30}
      - {series: 'nfweave_lease_held{job="nfweave", instance="b"}', values: 1x5 0x30}
      - {series: 'nfweave_reconciler_backlog_age_seconds{job="nfweave", instance="b"}', values: 3x5 60+60x30}
      - {series: 'nfweave_chains{job="nfweave", instance="b", state="failed"}', values: 4x5 6x30}
      - {series: 'nfweave_chains{job="nfweave", instance="b", state="degraded"}', values: 0x5 1x30}
      - {series: 'nfweave_parts_down{job="nfweave", instance="b", kind="link"}', values: 0x5 1x30}
      - {series: 'nfweave_parts_down{job="nfweave", instance="c", kind="link"}', values: 0x5 1x30}
      - {series: 'nfweave_store_cut_off{job="nfweave", instance="b", who="devices"}', values: 0x5 3x30}
      - {series: 'nfweave_ceiling_ratio{job="nfweave", instance="b"}', values: 0.8x36}
      - {series: 'nfweave_link_reserved_ratio{job="nfweave", instance="b", link="x-y"}', values: 0.7x5 0.76x30}
      - {series: 'nfweave_replication_lag_seconds{job="nfweave", instance="b"}', values: 0.1x5 20x30}
      - {series: 'nfweave_scaling_events{job="nfweave", instance="b", kind="scaling.stuck"}', values: 0x5 1x30}
      - {series: 'nfweave_defences{job="nfweave", instance="b", kind="limit", state="active"}', values: 0x5 1x30}
      - {series: 'nfweave_http_requests_total{job="nfweave", status="200"}', values: 0+900x36}
      - {series: 'nfweave_http_requests_total{job="nfweave", status="503"}', values: 0x5 100+100x30}
    promql_expr_test:
      - {expr: ALERTS, eval_time: 5m, exp_samples: []}
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 30m
        exp_samples:
          - {labels: '{alertname="NfweaveReplicaDown"}', value: 1}
          - {labels: '{alertname="NfweaveBooksUnreadable"}', value: 1}
          - {labels: '{alertname="NfweaveNoLeaseHolder"}', value: 1}
          - {labels: '{alertname="NfweaveReconcilerBehind"}', value: 1}
          - {labels: '{alertname="NfweaveChainsFailing"}', value: 1}
          - {labels: '{alertname="NfweaveChainsDegraded"}', value: 1}
          - {labels: '{alertname="NfweaveBackupsBehind"}', value: 1}
          - {labels: '{alertname="NfweavePartsDown"}', value: 1}
          - {labels: '{alertname="NfweaveStoreAway"}', value: 1}
          - {labels: '{alertname="NfweaveLinkNearlyFull"}', value: 1}
          - {labels: '{alertname="NfweaveScalingStuck"}', value: 1}
          - {labels: '{alertname="NfweaveSynFlood"}', value: 1}
          - {labels: '{alertname="NfweaveServerErrors"}', value: 1}
    alert_rule_test:
      - eval_time: 30m
        alertname: NfweaveLinkNearlyFull
        exp_alerts:
          - exp_labels: {job: nfweave, link: x-y, severity: warning}
            exp_annotations: {summary: x-y has 95% of its bookable capacity reserved.}
