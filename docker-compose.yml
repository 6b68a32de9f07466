# The service on PostgreSQL, with Prometheus and Grafana. docs/operations.md says how to start it.

x-confined: &confined
  restart: unless-stopped
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-nfweave: &nfweave
  <<: *confined
  build: .
  read_only: true
  tmpfs: [/tmp]
  environment:
    NFWEAVE_DB: postgresql://nfweave@postgres/nfweave
    # Apart from the address, so that it may hold any character.
    PGPASSWORD: &database-password ${POSTGRES_PASSWORD:?set it in .env}

services:
  postgres:
    <<: *confined
    image: postgres:15-bookworm
    user: postgres
    environment:
      POSTGRES_USER: nfweave
      POSTGRES_PASSWORD: *database-password
    volumes: ["postgres:/var/lib/postgresql/data"]
    networks: [database]
    healthcheck:
      # Over TCP, which is closed until the first start has made the database.
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, nfweave]
      interval: 5s
      start_period: 1m

  # Issues Prometheus's token, once. The service then finds an operator, and prints no token into its log.
  metrics-token:
    <<: *nfweave
    restart: "no"
    entrypoint: [sh, -c]
    command:
      - umask 027; test -s /run/nfweave/token || nfweave token --operator --label prometheus > /run/nfweave/token
    volumes: ["token:/run/nfweave"]
    networks: [database]
    healthcheck: {disable: true}
    depends_on:
      postgres: {condition: service_healthy}

  nfweave:  # its health check is the image's
    <<: *nfweave
    init: true
    command: [serve, "/scenarios/${SCENARIO:-starter.yaml}", --host, 0.0.0.0]
    volumes: ["${SCENARIOS:-./scenarios}:/scenarios:ro", "cache:/var/lib/nfweave"]
    networks: [database, default]
    ports: ["127.0.0.1:8000:8000"]
    stop_grace_period: 30s
    depends_on:
      postgres: {condition: service_healthy}
      metrics-token: {condition: service_completed_successfully}

  prometheus:
    <<: *confined
    image: prom/prometheus:v3.5.0
    user: nobody
    group_add: ["10001"]  # to read the token
    volumes: ["./dashboards/prometheus:/etc/prometheus:ro", "token:/run/nfweave:ro", "prometheus:/prometheus"]
    ports: ["127.0.0.1:9090:9090"]
    healthcheck:
      test: [CMD, wget, -q, --spider, "http://127.0.0.1:9090/-/ready"]
      interval: 10s
      start_period: 1m
    depends_on:
      metrics-token: {condition: service_completed_successfully}

  grafana:
    <<: *confined
    image: grafana/grafana:12.1.0
    user: "472"
    environment:
      GF_SECURITY_ADMIN_PASSWORD: ${GRAFANA_PASSWORD:?set it in .env}
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/nfweave.json
      GF_ANALYTICS_REPORTING_ENABLED: "false"
    volumes:
      - ./dashboards/grafana/provisioning/datasources:/etc/grafana/provisioning/datasources:ro
      - ./dashboards/grafana/provisioning/dashboards:/etc/grafana/provisioning/dashboards:ro
      - ./dashboards/grafana/dashboards:/etc/grafana/dashboards:ro
      - grafana:/var/lib/grafana
    ports: ["127.0.0.1:3000:3000"]
    healthcheck:
      test: [CMD, wget, -q, --spider, "http://127.0.0.1:3000/api/health"]
      interval: 10s
      start_period: 1m
    depends_on:
      prometheus: {condition: service_healthy}

networks:
  database: {internal: true}

volumes: {postgres: {}, token: {}, cache: {}, prometheus: {}, grafana: {}}
