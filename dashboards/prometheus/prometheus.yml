global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files: [alerts.yml]

scrape_configs:
  - job_name: nfweave
    authorization:
      credentials_file: /run/nfweave/token  # an operator's; read again at each scrape
    static_configs:
      - targets: ["nfweave:8000"]
