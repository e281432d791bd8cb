# compose/make-env.sh writes the passwords, the keys and the audit rate into .env. docs/operations.md has the commands.
name: knowsvc

x-environment: &environment
  KNOWSVC_MODEL: ${KNOWSVC_MODEL:-}
  KNOWSVC_CONFIG: /etc/knowsvc/knowsvc.toml
  KNOWSVC_ADAPTERS: ${KNOWSVC_ADAPTERS:-}
  KNOWSVC_AUDIT_RATE: ${KNOWSVC_AUDIT_RATE:-}
  KNOWSVC_API_KEYS: ${KNOWSVC_API_KEYS:?run compose/make-env.sh}
  KNOWSVC_REVIEWER_KEYS: ${KNOWSVC_REVIEWER_KEYS:?run compose/make-env.sh}
  KNOWSVC_ADMIN_KEYS: ${KNOWSVC_ADMIN_KEY:?run compose/make-env.sh}
  # For the commands that are run inside a container.
  KNOWSVC_API_KEY: ${KNOWSVC_ADMIN_KEY}
  KNOWSVC_DATABASE_URL: postgresql://knowsvc:${POSTGRES_PASSWORD:?run compose/make-env.sh}@postgres/knowsvc
  HF_TOKEN: ${HF_TOKEN:-}

x-volumes: &volumes
  - home:/data
  - models:/models
  # Profiles and named keys.
  - {type: bind, source: "${KNOWSVC_CONFIG:-./compose/knowsvc.toml}", target: /etc/knowsvc/knowsvc.toml, read_only: true}

x-server: &server
  environment: *environment
  # The named keys' secrets, and any further settings.
  env_file: [{path: compose/keys.env, required: false}]
  ports: ["127.0.0.1:8000:8000"]
  volumes: *volumes
  depends_on:
    postgres: {condition: service_healthy}
  healthcheck:
    test: [CMD, python3, -c, "import urllib.request; urllib.request.urlopen('http://127.0.0.1:8000/ready')"]
    start_period: 30m
  stop_grace_period: 40s
  restart: unless-stopped

services:
  server:
    <<: *server
    build: .

  server-gpu:
    <<: *server
    profiles: [gpu]
    build:
      context: .
      args: {BASE: "vllm/vllm-openai:v0.35.0"}
    shm_size: 8gb
    networks:
      default:
        aliases: [server]
    deploy:
      resources:
        reservations:
          devices: [{driver: nvidia, count: all, capabilities: [gpu]}]

  trainer:
    profiles: [trainer]
    build: .
    environment:
      <<: *environment
      KNOWSVC_URL: http://server:8000
    volumes: *volumes
    entrypoint: [knowsvc-train]
    command: [continuous]
    restart: unless-stopped

  postgres:
    image: postgres:17
    environment:
      POSTGRES_USER: knowsvc
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD}
    volumes: [postgres:/var/lib/postgresql/data]
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, knowsvc]
      interval: 5s
    restart: unless-stopped

  prometheus:
    image: prom/prometheus:v3.5.0
    ports: ["127.0.0.1:9090:9090"]
    volumes:
      - ./compose/prometheus.yml:/etc/prometheus/prometheus.yml:ro
      - ./charts/knowsvc/files/rules.yaml:/etc/prometheus/rules.yaml:ro
      - prometheus:/prometheus
    restart: unless-stopped

  alertmanager:
    image: prom/alertmanager:v0.28.1
    command: [--config.file=/etc/alertmanager/alertmanager.yml, --storage.path=/alertmanager, --cluster.listen-address=]
    ports: ["127.0.0.1:9093:9093"]
    volumes:
      # It says how an alert reaches a person.
      - type: bind
        source: ${ALERTMANAGER_CONFIG:-./compose/alertmanager.yml}
        target: /etc/alertmanager/alertmanager.yml
        read_only: true
      - alertmanager:/alertmanager
    restart: unless-stopped

  grafana:
    image: grafana/grafana:12.1.0
    ports: ["127.0.0.1:3000:3000"]
    environment:
      GF_SECURITY_ADMIN_PASSWORD: ${GRAFANA_PASSWORD:?run compose/make-env.sh}
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/knowsvc/dashboard.json
      GF_ANALYTICS_REPORTING_ENABLED: "false"
    volumes:
      - ./compose/grafana-datasource.yml:/etc/grafana/provisioning/datasources/knowsvc.yml:ro
      - ./compose/grafana-dashboards.yml:/etc/grafana/provisioning/dashboards/knowsvc.yml:ro
      - ./charts/knowsvc/files/dashboard.json:/etc/knowsvc/dashboard.json:ro
      - grafana:/var/lib/grafana
    restart: unless-stopped

volumes: {home: {}, models: {}, postgres: {}, prometheus: {}, alertmanager: {}, grafana: {}}
