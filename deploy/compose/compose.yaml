# A playground, with well-known passwords and every port on 127.0.0.1: docker compose up --build
#
#   truelag http://127.0.0.1:10306    Grafana http://127.0.0.1:3000
#   Prometheus http://127.0.0.1:9090  Alertmanager http://127.0.0.1:9093
name: truelag

x-mysql: &mysql
  image: mysql:8.4
  environment:
    MYSQL_ROOT_PASSWORD: change-me
    MYSQL_INITDB_SKIP_TZINFO: "yes" # loading the zones would be an errant transaction on the replica
  healthcheck:
    # Over TCP, which stays closed until the init scripts have run.
    test: [CMD, mysqladmin, ping, --host=127.0.0.1, --silent]
    interval: 2s
    retries: 60

services:
  source:
    <<: *mysql
    command: [--server-id=1, --gtid-mode=ON, --enforce-gtid-consistency]
    volumes:
      - ../grants/mysql.sql:/docker-entrypoint-initdb.d/1.sql:ro
      - ./source.sql:/docker-entrypoint-initdb.d/2.sql:ro

  replica:
    <<: *mysql
    command: [--server-id=2, --gtid-mode=ON, --enforce-gtid-consistency, --read-only, --relay-log=relay]
    volumes:
      - ./replica.sql:/docker-entrypoint-initdb.d/1.sql:ro
    depends_on:
      source: {condition: service_healthy}

  warehouse:
    <<: *mysql
    command: [--server-id=3, --gtid-mode=ON, --enforce-gtid-consistency]
    volumes:
      - ./warehouse.sql:/docker-entrypoint-initdb.d/1.sql:ro

  truelag:
    build: {context: ../.., dockerfile: deploy/Dockerfile}
    environment:
      TRUELAG_PASSWORD: change-me
    read_only: true
    cap_drop: [ALL]
    volumes:
      - ./truelag.yaml:/etc/truelag/truelag.yaml:ro
      - state:/var/lib/truelag
    ports: ["127.0.0.1:10306:10306"]
    depends_on:
      replica: {condition: service_healthy}
      warehouse: {condition: service_healthy}

  prometheus:
    image: prom/prometheus:v3.5.0
    command: [--config.file=/truelag/deploy/prometheus.yaml, --storage.tsdb.path=/prometheus]
    volumes:
      - ../prometheus.yaml:/truelag/deploy/prometheus.yaml:ro
      - ../../mixins/generated:/truelag/mixins/generated:ro
    ports: ["127.0.0.1:9090:9090"]

  alertmanager:
    image: prom/alertmanager:v0.28.1
    volumes:
      - ../../mixins/generated/alertmanager.yaml:/etc/alertmanager/alertmanager.yml:ro
    ports: ["127.0.0.1:9093:9093"]

  grafana:
    image: grafana/grafana:11.6.0
    environment:
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /truelag/dashboards/truelag-fleet.json
    volumes:
      - ./grafana-datasource.yaml:/etc/grafana/provisioning/datasources/truelag.yaml:ro
      - ./grafana-dashboards.yaml:/etc/grafana/provisioning/dashboards/truelag.yaml:ro
      - ../../mixins/generated/dashboards:/truelag/dashboards:ro
    ports: ["127.0.0.1:3000:3000"]

volumes:
  state:
