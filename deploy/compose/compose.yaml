# This stack is only for trying rowcast. Its passwords are fixed, and only MySQL asks for one,
# so every port is published on loopback alone.
name: rowcast

services:
  mysql:
    image: mysql:8.4
    command:
      - --gtid-mode=ON
      - --enforce-gtid-consistency=ON
      - --binlog-row-metadata=FULL
    environment:
      MYSQL_ROOT_PASSWORD: root-password
    ports:
      - 127.0.0.1:3306:3306
    volumes:
      - ./shop.sql:/docker-entrypoint-initdb.d/shop.sql:ro
      - mysql:/var/lib/mysql
    healthcheck:
      # The check uses TCP, because MySQL opens its TCP port only after shop.sql has run.
      test: [CMD, mysqladmin, ping, --host=127.0.0.1, --user=cdc, --password=cdc-password]
      interval: 5s
      start_period: 3m

  kafka:
    image: apache/kafka:4.4.0
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:9093
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      # A broker tells its clients where to connect, and the host and the containers need different answers.
      KAFKA_LISTENERS: HOST://:9092,CONTROLLER://:9093,INTERNAL://:9094
      KAFKA_ADVERTISED_LISTENERS: HOST://127.0.0.1:9092,INTERNAL://kafka:9094
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: HOST:PLAINTEXT,CONTROLLER:PLAINTEXT,INTERNAL:PLAINTEXT
      KAFKA_INTER_BROKER_LISTENER_NAME: INTERNAL
      # The defaults for groups and transactions need three brokers.
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: 1
      KAFKA_GROUP_INITIAL_REBALANCE_DELAY_MS: 0
      KAFKA_LOG_DIRS: /var/lib/kafka/data
    ports:
      - 127.0.0.1:9092:9092
    volumes:
      - kafka:/var/lib/kafka/data
    healthcheck:
      test: [CMD, /opt/kafka/bin/kafka-topics.sh, --bootstrap-server, "kafka:9094", --list]
      interval: 15s
      start_period: 3m

  registry:
    image: confluentinc/cp-schema-registry:8.0.0
    depends_on:
      kafka: { condition: service_healthy }
    environment:
      SCHEMA_REGISTRY_HOST_NAME: registry
      SCHEMA_REGISTRY_LISTENERS: http://0.0.0.0:8081
      SCHEMA_REGISTRY_KAFKASTORE_BOOTSTRAP_SERVERS: kafka:9094
      SCHEMA_REGISTRY_KAFKASTORE_TOPIC_REPLICATION_FACTOR: 1
    ports:
      - 127.0.0.1:8081:8081
    healthcheck:
      test: [CMD, bash, -c, ": </dev/tcp/127.0.0.1/8081"]
      interval: 5s
      start_period: 3m

  rowcast:
    image: rowcast
    # The image is not published, so it is always built here.
    pull_policy: build
    build:
      context: ../..
      dockerfile: deploy/Dockerfile
    command: [worker, /etc/rowcast/worker.properties]
    depends_on:
      mysql: { condition: service_healthy }
      kafka: { condition: service_healthy }
      registry: { condition: service_healthy }
    environment:
      MYSQL_PASSWORD: cdc-password
    ports:
      - 127.0.0.1:8083:8083
    volumes:
      - ./worker.properties:/etc/rowcast/worker.properties:ro
    restart: on-failure
    # rowcast takes at most 15 s to stop.
    stop_grace_period: 20s
    cap_drop: [ALL]

  # A PUT creates the connector or leaves it as it is, so this service can run at every start.
  register:
    image: curlimages/curl:8.14.1
    depends_on: [rowcast]
    command: >-
      --silent --show-error --fail-with-body --retry 30 --retry-delay 2 --retry-all-errors
      --request PUT --json @/shop.json http://rowcast:8083/connectors/shop/config
    volumes:
      - ./shop.json:/shop.json:ro

  prometheus:
    image: prom/prometheus:v3.5.0
    ports:
      - 127.0.0.1:9090:9090
    volumes:
      - ./prometheus.yml:/etc/prometheus/prometheus.yml:ro
      - ../prometheus/alerts.yml:/etc/prometheus/alerts.yml:ro

  grafana:
    image: grafana/grafana:12.1.0
    depends_on: [prometheus]
    environment:
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/rowcast.json
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_ANALYTICS_CHECK_FOR_UPDATES: "false"
      GF_ANALYTICS_CHECK_FOR_PLUGIN_UPDATES: "false"
      GF_PLUGINS_PREINSTALL_DISABLED: "true"
    ports:
      - 127.0.0.1:3000:3000
    volumes:
      - ./grafana-datasource.yml:/etc/grafana/provisioning/datasources/rowcast.yml:ro
      - ./grafana-dashboards.yml:/etc/grafana/provisioning/dashboards/rowcast.yml:ro
      - ../grafana/dashboard.json:/etc/grafana/dashboards/rowcast.json:ro

volumes:
  mysql:
  kafka:
