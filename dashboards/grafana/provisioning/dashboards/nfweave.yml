apiVersion: 1
providers:
  - name: nfweave
    type: file
    options: {path: /etc/grafana/dashboards}
