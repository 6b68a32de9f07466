# The service on PostgreSQL, with Redis, Prometheus and Grafana. docs/reference/deploying.md says how to start it.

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
    NFWEAVE_STORE_PASSWORD: &store-password ${STORE_PASSWORD:?set it in .env}
    NFWEAVE_WIRING: ${WIRING:-}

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

  # Shared state, at tcp:store:6379, and for agents at port 6380. It saves nothing: devices give it their state again.
  store:
    <<: *confined
    image: redis:7.2-bookworm
    user: redis
    read_only: true
    environment:
      STORE_PASSWORD: *store-password
    # The password goes in as a hash on standard input, so it is in no argument and may hold any character.
    entrypoint:
      - sh
      - -c
      - |
        exec redis-server - "$$@" <<END
        user default on #$$(printf %s "$$STORE_PASSWORD" | sha256sum | cut -c-64) ~nfweave:* +@all -@dangerous +info
        END
      - store
    command: [--save, "", --maxmemory, 1gb]
    networks: [state]
    ports: ["127.0.0.1:6380:6379"]
    healthcheck:
      test: [CMD-SHELL, 'REDISCLI_AUTH="$$STORE_PASSWORD" redis-cli ping | grep -q PONG']
      interval: 5s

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
    networks: [database, state, default]
    ports: ["127.0.0.1:8000:8000"]
    stop_grace_period: 30s
    depends_on:
      postgres: {condition: service_healthy}
      store: {condition: service_healthy}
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
  state: {}

volumes: {postgres: {}, token: {}, cache: {}, prometheus: {}, grafana: {}}
